"""Branches and returns, and the instructions that compare and choose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..arguments import as_pairs, as_tuple
from ..enums import FastMathFlags, FloatPredicate, IntPredicate, Opcode
from ..types import Type
from .base import Instruction, V

__all__ = [
    "Br",
    "FCmp",
    "Freeze",
    "ICmp",
    "IndirectBr",
    "Phi",
    "Ret",
    "Select",
    "Switch",
    "Unreachable",
]


class Ret(Instruction[V], frozen=True):
    """A return, with no `value` from a void function."""

    opcode = Opcode.RET
    _operand_fields = ("value",)

    value: V | None = None


class Br(Instruction[V], frozen=True):
    """A jump to `target` or, if there is a `condition` and it is false, to `otherwise`."""

    opcode = Opcode.BR
    _operand_fields = ("target", "condition", "otherwise")

    target: V
    condition: V | None = None
    otherwise: V | None = None


class Switch(Instruction[V], frozen=True):
    """A jump to the block that `cases` pair with `value`."""

    opcode = Opcode.SWITCH
    _operand_fields = ("value", "default", "cases")

    value: V
    default: V
    cases: Sequence[tuple[V, V]] | Mapping[Any, V] = ()

    def _normalise(self) -> None:
        self._convert("cases", as_pairs)


class IndirectBr(Instruction[V], frozen=True):
    """A jump to the address of one of `destinations`."""

    opcode = Opcode.INDIRECTBR
    _operand_fields = ("address", "destinations")

    address: V
    destinations: Sequence[V] = ()

    def _normalise(self) -> None:
        self._convert("destinations", as_tuple)


class Unreachable(Instruction[V], frozen=True):
    """A place that control never reaches."""

    opcode = Opcode.UNREACHABLE


class ICmp(Instruction[V], frozen=True):
    """A comparison of integers or pointers."""

    opcode = Opcode.ICMP
    _operand_fields = ("lhs", "rhs")

    predicate: IntPredicate | str
    lhs: V
    rhs: V
    samesign: bool = False

    def _normalise(self) -> None:
        self._convert("predicate", IntPredicate)


class FCmp(Instruction[V], frozen=True):
    """A comparison of floats."""

    opcode = Opcode.FCMP
    _operand_fields = ("lhs", "rhs")

    predicate: FloatPredicate | str
    lhs: V
    rhs: V
    fast_math: FastMathFlags = ()

    def _normalise(self) -> None:
        self._convert("predicate", FloatPredicate)


class Phi(Instruction[V], frozen=True):
    """The value that `incoming` pairs with the block from which control came."""

    opcode = Opcode.PHI
    _operand_fields = ("incoming",)

    type: Type
    incoming: Sequence[tuple[V, V]] = ()
    fast_math: FastMathFlags = ()

    def _normalise(self) -> None:
        self._convert("incoming", as_pairs)


class Select(Instruction[V], frozen=True):
    """One of two values."""

    opcode = Opcode.SELECT
    _operand_fields = ("condition", "if_true", "if_false")

    condition: V
    if_true: V
    if_false: V
    fast_math: FastMathFlags = ()


class Freeze(Instruction[V], frozen=True):
    """`operand`, or some fixed value if it is poison or undef."""

    opcode = Opcode.FREEZE
    _operand_fields = ("operand",)

    operand: V
