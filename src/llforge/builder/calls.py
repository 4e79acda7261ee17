"""Calls."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core
from ..data import FunctionType, Type
from ..data.arguments import as_tuple
from ..data.attributes import AttributeLike, as_attributes
from ..data.enums import FastMathFlags
from ..data.instructions.calls import Bundles, as_attribute_sets, as_bundles
from ..ir import Block, CallInstruction, Instruction, Operand
from .position import Positioned


class Calls(Positioned):
    """The part of `Builder` for calls."""

    def call(
        self,
        callee: Operand,
        args: Iterable[Operand] = (),
        *,
        type: FunctionType | None = None,
        calling_convention: str | int | None = None,
        attributes: Iterable[AttributeLike] = (),
        result_attributes: Iterable[AttributeLike] = (),
        arg_attributes: Iterable[Iterable[AttributeLike]] = (),
        bundles: Bundles[Operand] = (),
        tail: str | bool | None = None,
        fast_math: FastMathFlags = False,
        name: str = "",
    ) -> CallInstruction:
        """Call a function, inline assembly or, given its `type`, a pointer.

        An external function of another module is declared in this one. The calling convention is
        the callee's unless given. `arg_attributes` holds those of each argument in turn, and
        `bundles` the operands of each bundle by its tag.
        """
        return _core.build_call(
            self._cursor,
            callee,
            as_tuple(args, "args"),
            type,
            calling_convention,
            *call_settings(attributes, result_attributes, arg_attributes, bundles),
            "tail" if tail is True else tail or None,
            fast_math,
            name,
        )

    def invoke(
        self,
        callee: Operand,
        args: Iterable[Operand],
        normal: Block,
        unwind: Block,
        *,
        type: FunctionType | None = None,
        calling_convention: str | int | None = None,
        attributes: Iterable[AttributeLike] = (),
        result_attributes: Iterable[AttributeLike] = (),
        arg_attributes: Iterable[Iterable[AttributeLike]] = (),
        bundles: Bundles[Operand] = (),
        name: str = "",
    ) -> CallInstruction:
        """Call as `call` does, then go to `normal`, or to `unwind` after an exception."""
        return self._ended(
            _core.build_invoke(
                self._cursor,
                callee,
                as_tuple(args, "args"),
                normal,
                unwind,
                type,
                calling_convention,
                *call_settings(attributes, result_attributes, arg_attributes, bundles),
                name,
            )
        )

    def callbr(
        self,
        callee: Operand,
        args: Iterable[Operand],
        normal: Block,
        indirect: Iterable[Block],
        *,
        type: FunctionType | None = None,
        calling_convention: str | int | None = None,
        attributes: Iterable[AttributeLike] = (),
        result_attributes: Iterable[AttributeLike] = (),
        arg_attributes: Iterable[Iterable[AttributeLike]] = (),
        bundles: Bundles[Operand] = (),
        name: str = "",
    ) -> CallInstruction:
        """Call inline assembly that falls through to `normal` or jumps to one of `indirect`."""
        return self._ended(
            _core.build_callbr(
                self._cursor,
                callee,
                as_tuple(args, "args"),
                normal,
                as_tuple(indirect, "indirect"),
                type,
                calling_convention,
                *call_settings(attributes, result_attributes, arg_attributes, bundles),
                name,
            )
        )

    def va_arg(self, va_list: Operand, type: Type, *, name: str = "") -> Instruction:
        """Take the next variadic argument."""
        return _core.build_va_arg(self._cursor, va_list, type, name)


def call_settings(
    attributes: Iterable[AttributeLike],
    result_attributes: Iterable[AttributeLike],
    arg_attributes: Iterable[Iterable[AttributeLike]],
    bundles: Bundles[Operand],
) -> tuple[object, object, object, object]:
    """Return a call's attributes and bundles as the core takes them."""
    if not (attributes or result_attributes or arg_attributes or bundles):
        return (), (), (), ()
    return (
        as_attributes(attributes),
        as_attributes(result_attributes),
        as_attribute_sets(arg_attributes),
        as_bundles(bundles),
    )
