"""Calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ..arguments import as_pairs, as_tuple
from ..attributes import AttributeLike, as_attributes
from ..calling_conventions import CallingConvention, as_calling_convention
from ..enums import FastMathFlags, Opcode, TailCall
from ..types import FunctionType, Type
from .base import Instruction, V

__all__ = ["Call", "CallBase", "CallBr", "Invoke", "VAArg"]


Bundles: TypeAlias = Sequence[tuple[str, Sequence[V]]] | Mapping[str, Sequence[V]]


def as_bundles(bundles: Bundles[V]) -> tuple[tuple[str, tuple[V, ...]], ...]:
    """Return operand bundles as a tuple of (tag, operands) pairs."""
    return tuple((tag, as_tuple(operands)) for tag, operands in as_pairs(bundles, "bundles"))


def as_attribute_sets(sets: Iterable[Iterable[AttributeLike]]) -> tuple[Any, ...]:
    """Return the attributes of each argument in turn."""
    return tuple(map(as_attributes, as_tuple(sets, "arg_attributes")))


class CallBase(Instruction[V], frozen=True):
    """The base of `Call`, `Invoke` and `CallBr`.

    `type` and `calling_convention` default to the callee's own. `arg_attributes` holds those of
    each argument in turn, and may stop early.
    """

    callee: V
    args: Sequence[V]

    def _normalise(self) -> None:
        self._convert("args", as_tuple)
        self._convert("calling_convention", as_calling_convention)
        self._convert("attributes", as_attributes)
        self._convert("result_attributes", as_attributes)
        self._convert("arg_attributes", as_attribute_sets)
        self._convert("bundles", as_bundles)


class Call(CallBase[V], frozen=True):
    """A call."""

    opcode = Opcode.CALL
    _operand_fields = ("callee", "args", "bundles")

    type: FunctionType | None = None
    calling_convention: CallingConvention | str | int | None = None
    attributes: Sequence[AttributeLike] = ()
    result_attributes: Sequence[AttributeLike] = ()
    arg_attributes: Sequence[Sequence[AttributeLike]] = ()
    bundles: Bundles[V] = ()
    tail: TailCall | str | None = None
    fast_math: FastMathFlags = ()

    def _normalise(self) -> None:
        super()._normalise()
        self._convert("tail", TailCall)


class Invoke(CallBase[V], frozen=True):
    """A call that goes on in `normal`, or in `unwind` after an exception."""

    opcode = Opcode.INVOKE
    _operand_fields = ("callee", "args", "normal", "unwind", "bundles")

    normal: V
    unwind: V
    type: FunctionType | None = None
    calling_convention: CallingConvention | str | int | None = None
    attributes: Sequence[AttributeLike] = ()
    result_attributes: Sequence[AttributeLike] = ()
    arg_attributes: Sequence[Sequence[AttributeLike]] = ()
    bundles: Bundles[V] = ()


class CallBr(CallBase[V], frozen=True):
    """A call of inline assembly that goes on in `normal`, or jumps to one of `indirect`."""

    opcode = Opcode.CALLBR
    _operand_fields = ("callee", "args", "normal", "indirect", "bundles")

    normal: V
    indirect: Sequence[V]
    type: FunctionType | None = None
    calling_convention: CallingConvention | str | int | None = None
    attributes: Sequence[AttributeLike] = ()
    result_attributes: Sequence[AttributeLike] = ()
    arg_attributes: Sequence[Sequence[AttributeLike]] = ()
    bundles: Bundles[V] = ()

    def _normalise(self) -> None:
        super()._normalise()
        self._convert("indirect", as_tuple)


class VAArg(Instruction[V], frozen=True):
    """The next variadic argument."""

    opcode = Opcode.VA_ARG
    _operand_fields = ("va_list",)

    va_list: V
    type: Type
