"""Defining a helper, and writing its integer arithmetic with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

from ...builder import Builder
from ...data import FunctionType, IntType, Type, const
from ...ir import Module, Value

Helper: TypeAlias = Callable[[Module, str], None]
"""Adds the definition of a symbol to an empty module."""


def define(
    module: Module, name: str, result: Type, params: Sequence[Type] = ()
) -> tuple[Builder, list[Value]]:
    """Add a function that the output does not export. Return its builder and its arguments."""
    function = module.add_function(name, FunctionType(result, params))
    function.visibility = "hidden"
    return Builder(function.append_block("entry")), list(function.args)


def call(b: Builder, name: str, result: Type, args: Sequence[Value]) -> Value:
    """Call a function that another file defines."""
    type = FunctionType(result, [arg.type for arg in args])
    return b.call(b.module.get(name) or b.module.add_function(name, type), args)


class Bits:
    """An integer in IR, unsigned unless a method says otherwise. Each operator builds one step.

    The right operand is cut or extended with zeros to the width of the left one.
    """

    def __init__(self, b: Builder, value: Value) -> None:
        self.b, self.value = b, value
        self.width = cast("IntType", value.type).bits

    @classmethod
    def of(cls, b: Builder, width: int, number: int) -> Bits:
        """Return a constant."""
        return cls(b, b.freeze(const(IntType(width), number % 2**width)))

    def _operand(self, other: Bits | int) -> Value | int:
        return other % 2**self.width if isinstance(other, int) else other.to(self.width).value

    def _apply(self, build: Callable[..., Value], other: Bits | int) -> Bits:
        return Bits(self.b, build(self.value, self._operand(other)))

    def __add__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.add, other)

    def __sub__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.sub, other)

    def __mul__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.mul, other)

    def __floordiv__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.udiv, other)

    def __and__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.and_, other)

    def __or__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.or_, other)

    def __xor__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.xor, other)

    def __lshift__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.shl, other)

    def __rshift__(self, other: Bits | int) -> Bits:
        return self._apply(self.b.lshr, other)

    def __neg__(self) -> Bits:
        return Bits(self.b, self.b.neg(self.value))

    def __invert__(self) -> Bits:
        return self ^ -1

    def signed_shift(self, count: Bits | int) -> Bits:
        """Shift right, and fill with the sign."""
        return self._apply(self.b.ashr, count)

    def compare(self, predicate: str, other: Bits | int) -> Bits:
        """Return one bit."""
        return Bits(self.b, self.b.icmp(predicate, self.value, self._operand(other)))

    def equals(self, other: Bits | int) -> Bits:
        """Return one bit."""
        return self.compare("eq", other)

    def any(self) -> Bits:
        """Return whether any bit is set."""
        return self.compare("ne", 0)

    def choose(self, if_set: Bits, if_clear: Bits | int) -> Bits:
        """Select by this one bit. The operand that is not chosen may be poison."""
        return Bits(self.b, self.b.select(self.value, if_set.value, if_set._operand(if_clear)))

    def at_least(self, limit: int) -> Bits:
        """Return the signed maximum."""
        return self.compare("sgt", limit).choose(self, limit)

    def at_most(self, limit: int) -> Bits:
        """Return the signed minimum."""
        return self.compare("slt", limit).choose(self, limit)

    def negated_if(self, condition: Bits) -> Bits:
        """Negate where the one bit of `condition` is set."""
        return condition.choose(-self, self)

    def leading_zeros(self) -> Bits:
        """Count them, in 32 bits."""
        return Bits(self.b, self.b.intrinsic("ctlz", [self.value, False])).to(32)

    def to(self, width: int, signed: bool = False) -> Bits:
        """Cut or extend."""
        if width == self.width:
            return self
        extend = self.b.sext if signed else self.b.zext
        build: Callable[..., Value] = self.b.trunc if width < self.width else extend
        return Bits(self.b, build(self.value, IntType(width)))

    def halves(self) -> tuple[Bits, Bits]:
        """Return the high and the low half."""
        half = self.width // 2
        return (self >> half).to(half), self.to(half)

    def joined(self, low: Bits) -> Bits:
        """Undo `halves`."""
        return self.to(2 * self.width) << self.width | low
