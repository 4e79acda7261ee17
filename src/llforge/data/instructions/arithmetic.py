"""Unary, binary and bitwise operations."""

from __future__ import annotations

from ...errors import OperandError
from ..enums import FastMathFlags, Opcode
from .base import Instruction, V

__all__ = [
    "AShr",
    "Add",
    "And",
    "BinaryOperation",
    "FAdd",
    "FDiv",
    "FMul",
    "FNeg",
    "FRem",
    "FSub",
    "LShr",
    "Mul",
    "Neg",
    "Not",
    "Or",
    "SDiv",
    "SRem",
    "Shl",
    "Shorthand",
    "Sub",
    "UDiv",
    "URem",
    "Xor",
]


class BinaryOperation(Instruction[V], frozen=True):
    """The base of the 18 operations on two operands of one type."""

    _operand_fields = ("lhs", "rhs")

    lhs: V
    rhs: V


class _Wrapping(BinaryOperation[V], frozen=True):
    nsw: bool = False
    nuw: bool = False


class _Exact(BinaryOperation[V], frozen=True):
    exact: bool = False


class _Float(BinaryOperation[V], frozen=True):
    fast_math: FastMathFlags = ()


class Add(_Wrapping[V], frozen=True):
    """The sum of integers."""

    opcode = Opcode.ADD


class Sub(_Wrapping[V], frozen=True):
    """The difference of integers."""

    opcode = Opcode.SUB


class Mul(_Wrapping[V], frozen=True):
    """The product of integers."""

    opcode = Opcode.MUL


class Shl(_Wrapping[V], frozen=True):
    """A shift to the left."""

    opcode = Opcode.SHL


class UDiv(_Exact[V], frozen=True):
    """The unsigned quotient."""

    opcode = Opcode.UDIV


class SDiv(_Exact[V], frozen=True):
    """The signed quotient, rounded towards zero."""

    opcode = Opcode.SDIV


class LShr(_Exact[V], frozen=True):
    """A shift to the right that brings in zeros."""

    opcode = Opcode.LSHR


class AShr(_Exact[V], frozen=True):
    """A shift to the right that keeps the sign."""

    opcode = Opcode.ASHR


class URem(BinaryOperation[V], frozen=True):
    """The unsigned remainder."""

    opcode = Opcode.UREM


class SRem(BinaryOperation[V], frozen=True):
    """The signed remainder, with the sign of `lhs`."""

    opcode = Opcode.SREM


class And(BinaryOperation[V], frozen=True):
    """Bitwise and."""

    opcode = Opcode.AND


class Xor(BinaryOperation[V], frozen=True):
    """Bitwise exclusive or."""

    opcode = Opcode.XOR


class Or(BinaryOperation[V], frozen=True):
    """Bitwise or."""

    opcode = Opcode.OR

    disjoint: bool = False


class FAdd(_Float[V], frozen=True):
    """The sum of floats."""

    opcode = Opcode.FADD


class FSub(_Float[V], frozen=True):
    """The difference of floats."""

    opcode = Opcode.FSUB


class FMul(_Float[V], frozen=True):
    """The product of floats."""

    opcode = Opcode.FMUL


class FDiv(_Float[V], frozen=True):
    """The quotient of floats."""

    opcode = Opcode.FDIV


class FRem(_Float[V], frozen=True):
    """The remainder of floats, as C's `fmod`."""

    opcode = Opcode.FREM


class FNeg(Instruction[V], frozen=True):
    """A float with its sign flipped."""

    opcode = Opcode.FNEG
    _operand_fields = ("operand",)

    operand: V
    fast_math: FastMathFlags = ()


class Shorthand(Instruction[V], frozen=True):
    """The base of spellings that can be built, but read back as what they stand for."""

    _operand_fields = ("operand",)

    operand: V

    def expand(self) -> Instruction[V | int]:
        """Return the instruction that this stands for."""
        raise OperandError(f"{self!r} stands for nothing; use Neg or Not")


class Neg(Shorthand[V], frozen=True):
    """Shorthand for `Sub(0, operand)`."""

    nsw: bool = False
    nuw: bool = False

    def expand(self) -> Instruction[V | int]:
        """Return the subtraction."""
        return Sub(0, self.operand, self.nsw, self.nuw, name=self.name, metadata=self.metadata)


class Not(Shorthand[V], frozen=True):
    """Shorthand for `Xor(operand, -1)`."""

    def expand(self) -> Instruction[V | int]:
        """Return the exclusive or."""
        return Xor(self.operand, -1, name=self.name, metadata=self.metadata)
