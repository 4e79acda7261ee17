"""Terms of SMT-LIB's bit-vector logic, which fold when their operands are numbers.

So one definition of each instruction serves twice: over variables it gives a formula for the
solver, and over numbers it gives the result, with no solver installed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import reduce

BOOLEAN = 0
"""The width of a term that is true or false."""


class Term:
    """A variable, a number, or an operator with its operands."""

    __slots__ = ("number", "operands", "operator", "width")

    def __init__(
        self, operator: str, width: int, operands: tuple[Term, ...] = (), number: int | None = None
    ) -> None:
        self.operator, self.width, self.operands = operator, width, operands
        self.number = number
        """The unsigned value, if it is known."""

    def apply(self, operator: str, other: Term | int, width: int | None = None) -> Term:
        """Return a binary operator's result, which is as wide as its operands by default."""
        other = number(other, self.width) if isinstance(other, int) else other
        width = self.width if width is None else width
        if self.number is None or other.number is None:
            return Term(operator, width, (self, other))
        return number(_FOLDS[operator](self.number, other.number, self.width), width)

    def __add__(self, other: Term | int) -> Term:
        return self.apply("bvadd", other)

    def __sub__(self, other: Term | int) -> Term:
        return self.apply("bvsub", other)

    def __mul__(self, other: Term | int) -> Term:
        return self.apply("bvmul", other)

    def __xor__(self, other: Term | int) -> Term:
        return self.apply("bvxor", other)

    def __and__(self, other: Term) -> Term:
        if self.width != BOOLEAN:
            return self.apply("bvand", other)
        if self is FALSE or other is TRUE:
            return self
        return other if self is TRUE or other is FALSE else Term("and", BOOLEAN, (self, other))

    def __or__(self, other: Term) -> Term:
        if self.width != BOOLEAN:
            return self.apply("bvor", other)
        if self is TRUE or other is FALSE or other is self:
            return self
        return other if self is FALSE or other is TRUE else Term("or", BOOLEAN, (self, other))

    def __invert__(self) -> Term:
        if self.number is not None:
            return number(~self.number, self.width) if self.width else truth(not self.number)
        return Term("bvnot" if self.width else "not", self.width, (self,))

    def equals(self, other: Term | int) -> Term:
        """Whether the two are equal."""
        return TRUE if other is self else self.apply("=", other, BOOLEAN)

    def is_less(self, other: Term | int, signed: bool = False) -> Term:
        """Whether this is the lesser of the two."""
        return self.apply("bvslt" if signed else "bvult", other, BOOLEAN)

    def is_negative(self) -> Term:
        """Whether the highest bit is set."""
        return self.is_less(0, signed=True)

    def bits(self, lowest: int, count: int) -> Term:
        """Return `count` bits, from `lowest` upwards."""
        if self.number is not None:
            return number(self.number >> lowest, count)
        if count == self.width:
            return self
        return Term(f"(_ extract {lowest + count - 1} {lowest})", count, (self,))

    def extended(self, width: int, signed: bool = False) -> Term:
        """Return the same number with `width` bits."""
        if self.number is not None:
            return number(as_signed(self.number, self.width) if signed else self.number, width)
        return Term(
            f"(_ {'sign' if signed else 'zero'}_extend {width - self.width})", width, (self,)
        )

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth in Python")


FALSE = Term("", BOOLEAN, number=0)
TRUE = Term("", BOOLEAN, number=1)


def truth(value: bool) -> Term:
    """Return the only term for true, or for false."""
    return TRUE if value else FALSE


def number(value: int, width: int) -> Term:
    """Return the lowest `width` bits of `value`."""
    return Term("", width, number=value & (1 << width) - 1) if width else truth(bool(value))


def variable(name: str, width: int) -> Term:
    """Return an unknown. Those of one name are the same."""
    return Term(name, width)


def choose(condition: Term, if_true: Term, if_false: Term) -> Term:
    """Return one of two terms."""
    if condition is TRUE or if_true is if_false:
        return if_true
    if condition is FALSE:
        return if_false
    return Term("ite", if_true.width, (condition, if_true, if_false))


def as_bit(condition: Term) -> Term:
    """Return a truth as an `i1`."""
    return choose(condition, number(1, 1), number(0, 1))


def any_of(conditions: Iterable[Term]) -> Term:
    """Whether one of the conditions holds."""
    return reduce(Term.__or__, conditions, FALSE)


def concatenate(parts: Iterable[Term]) -> Term:
    """Join bits, of which the first are the most significant."""
    operands = tuple(parts)
    width, value = sum(part.width for part in operands), 0
    for part in operands:
        if part.number is None:
            return Term("concat", width, operands) if len(operands) > 1 else part
        value = value << part.width | part.number
    return number(value, width)


def as_signed(value: int, width: int) -> int:
    """Read unsigned bits as two's complement."""
    return value - (value >> width - 1 << width)


def in_order(root: Term) -> Iterator[Term]:
    """Yield each term within `root` once, after its operands."""
    done: set[Term] = set()
    pending = [root]
    while pending:
        term = pending[-1]
        if term in done:
            pending.pop()
        elif missing := [operand for operand in term.operands if operand not in done]:
            pending += missing
        else:
            done.add(term)
            yield term


def _signed_quotient(a: int, b: int, width: int) -> int:
    a, b = as_signed(a, width), as_signed(b, width)
    magnitude = abs(a) // abs(b) if b else -1
    return magnitude if (a < 0) == (b < 0) else -magnitude


# As in SMT-LIB, each gives some result for all operands.
_FOLDS: dict[str, Callable[[int, int, int], int]] = {
    "bvadd": lambda a, b, _: a + b,
    "bvsub": lambda a, b, _: a - b,
    "bvmul": lambda a, b, _: a * b,
    "bvand": lambda a, b, _: a & b,
    "bvor": lambda a, b, _: a | b,
    "bvxor": lambda a, b, _: a ^ b,
    "bvudiv": lambda a, b, _: a // b if b else -1,
    "bvurem": lambda a, b, _: a % b if b else a,
    "bvsdiv": _signed_quotient,
    "bvsrem": lambda a, b, width: a - b * _signed_quotient(a, b, width),
    "bvshl": lambda a, b, width: a << min(b, width),
    "bvlshr": lambda a, b, width: a >> min(b, width),
    "bvashr": lambda a, b, width: as_signed(a, width) >> min(b, width),
    "bvult": lambda a, b, _: a < b,
    "bvslt": lambda a, b, width: as_signed(a, width) < as_signed(b, width),
    "=": lambda a, b, _: a == b,
}
