"""Branches and returns, and choosing among values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from .. import _core
from ..data import Null, Type
from ..data.arguments import as_pairs, as_tuple
from ..data.enums import FastMathFlags
from ..errors import OperandError
from ..ir import (
    Block,
    IndirectBrInstruction,
    Instruction,
    Operand,
    PhiInstruction,
    SwitchInstruction,
)
from .position import Positioned, is_pointer

Case = TypeVar("Case", bound=Operand)


class _Omitted:
    """A default that means what None does, except that it is never taken for a null pointer."""

    def __repr__(self) -> str:
        return "None"


OMITTED: Any = _Omitted()


class Control(Positioned):
    """The part of `Builder` for branches and returns, and choosing among values."""

    def ret(self, value: Operand = OMITTED, *, name: str = "") -> Instruction:
        """Return `value`, or nothing. Where the result is a pointer, an explicit None is null."""
        if value is OMITTED:
            value = None
        elif value is None and is_pointer(result := self.function.function_type.result):
            value = Null(result)
        return self._ended(_core.build_ret(self._cursor, value, name))

    def ret_void(self, *, name: str = "") -> Instruction:
        """Return from a function that has no result."""
        return self._ended(_core.build_ret(self._cursor, None, name))

    def br(self, block: Block, *, name: str = "") -> Instruction:
        """Go to `block`."""
        return self._ended(_core.build_br(self._cursor, block, None, None, name))

    def cond_br(
        self, condition: Operand, then: Block, otherwise: Block, *, name: str = ""
    ) -> Instruction:
        """Go to `then` if the `i1` is true, and else to `otherwise`."""
        if condition is None:
            raise OperandError("cond_br needs a condition, not None")
        return self._ended(_core.build_br(self._cursor, then, condition, otherwise, name))

    def switch(
        self,
        value: Operand,
        default: Block,
        cases: Mapping[Case, Block] | Iterable[tuple[Operand, Block]] = (),
        *,
        name: str = "",
    ) -> SwitchInstruction:
        """Go to the block that `cases` give for `value`, or to `default`."""
        return self._ended(
            _core.build_switch(self._cursor, value, default, as_pairs(cases, "cases"), name)
        )

    def indirectbr(
        self, address: Operand, destinations: Iterable[Block] = (), *, name: str = ""
    ) -> IndirectBrInstruction:
        """Go to a `BlockAddress`, which must be that of one of `destinations`."""
        return self._ended(
            _core.build_indirectbr(
                self._cursor, address, as_tuple(destinations, "destinations"), name
            )
        )

    def unreachable(self, *, name: str = "") -> Instruction:
        """Tell LLVM that control never gets here."""
        return self._ended(_core.build_unreachable(self._cursor, name))

    def phi(
        self,
        type: Type,
        incoming: Iterable[tuple[Operand, Block]] = (),
        *,
        fast_math: FastMathFlags = False,
        name: str = "",
    ) -> PhiInstruction:
        """Give the value that is paired with the block from which control came."""
        return _core.build_phi(self._cursor, type, as_pairs(incoming, "incoming"), fast_math, name)

    def select(
        self,
        condition: Operand,
        if_true: Operand,
        if_false: Operand,
        *,
        fast_math: FastMathFlags = False,
        name: str = "",
    ) -> Instruction:
        """Choose one of two values, without branching."""
        return _core.build_select(self._cursor, condition, if_true, if_false, fast_math, name)

    def freeze(self, value: Operand, *, name: str = "") -> Instruction:
        """Give `value`, or some fixed value if it is poison or undef."""
        return _core.build_freeze(self._cursor, value, name)
