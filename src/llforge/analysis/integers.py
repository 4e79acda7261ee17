"""What is known of an integer: its bits and its range."""

from __future__ import annotations

from .. import _core
from ..data import ConstantInt
from ..data.base import Data
from ..errors import OperandError, describe
from ..ir import Argument, Function, Instruction, Operand

__all__ = ["KnownBits", "ValueRange", "known_bits", "value_range"]


class KnownBits(Data, frozen=True):
    """Masks of the bits that are known to be 0 and to be 1. `str` gives them as in `??00`."""

    width: int
    zeros: int
    ones: int

    @property
    def constant(self) -> int | None:
        """The unsigned value, if all bits are known."""
        return self.ones if (self.zeros | self.ones).bit_count() == self.width else None

    @property
    def trailing_zeros(self) -> int:
        """How many of the lowest bits are 0. For a pointer, this gives its alignment."""
        return (~self.zeros & self.zeros + 1).bit_length() - 1

    def __str__(self) -> str:
        zeros, ones = (f"{mask:0{self.width}b}" for mask in (self.zeros, self.ones))
        pairs = zip(zeros, ones, strict=True)
        return "".join("0" if zero == "1" else "1" if one == "1" else "?" for zero, one in pairs)

    def __repr__(self) -> str:
        return f"<KnownBits {self}>"


class ValueRange(Data, frozen=True):
    """The values that an integer can have, read as `signed` and as `unsigned`.

    Both are empty where the code cannot be reached or the value is always poison.
    """

    width: int
    signed: range
    unsigned: range


def known_bits(value: Operand, at: Instruction | None = None) -> KnownBits:
    """Return the known bits of an integer or a pointer; for a vector, those of all its elements.

    `at` is an instruction where the value is used: the branches and assumptions on the way to it
    then count too. The result holds unless the value is poison, and for the IR as it is now.
    """
    if isinstance(value, ConstantInt):
        width = value.type.bits
        return KnownBits(width, ~value.unsigned & (1 << width) - 1, value.unsigned)
    return KnownBits(*_core.known_bits(_function_of(value, at), value, at))


def value_range(value: Operand, at: Instruction | None = None) -> ValueRange:
    """Return the range of an integer, from its bits, branches and loops. See `known_bits`."""
    if isinstance(value, ConstantInt):
        signed, unsigned = (range(each, each + 1) for each in (value.signed, value.unsigned))
        return ValueRange(value.type.bits, signed, unsigned)
    width, *bounds = _core.value_range(_function_of(value, at), value, at)
    signed, unsigned = (range(b[0], b[1] + 1) if b and all(bounds) else range(0) for b in bounds)
    return ValueRange(width, signed, unsigned)


def _function_of(value: object, at: object) -> Function:
    for each in (value, at):
        if isinstance(each, Instruction | Argument):
            return each.function
    raise OperandError(
        f"expected an instruction or an argument, not {describe(value)}; other values need `at`"
    )
