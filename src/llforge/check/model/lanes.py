"""The model's values: a list of integers, each of which may be poison on its own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ... import data
from ...data import FloatType, IntType, PointerType, Type, VectorType
from ..values import count_scalars, scalars_of
from .terms import FALSE, TRUE, Term, choose, number

_MOST_LANES = 4096
_MOST_BITS = 4096
_MOST_BITS_IN_ALL = 1 << 16


class Unmodelled(Exception):
    """The function has something whose meaning the model lacks."""

    def __init__(self, what: str, topic: str = "") -> None:
        why = f"and the model has no {topic}" if topic else "which is not modelled"
        super().__init__(f"has {what}, {why}")


class Lane(NamedTuple):
    """One integer of a scalar, vector or aggregate. Its `bits` mean nothing if it is `poison`."""

    bits: Term
    poison: Term = FALSE

    def poisoned_if(self, condition: Term) -> Lane:
        """Return the lane with one more reason to be poison."""
        return Lane(self.bits, self.poison | condition)


Lanes = Sequence[Lane]


def poison_lane(width: int) -> Lane:
    """Return a lane that is always poison."""
    return Lane(number(0, width), TRUE)


def choose_lanes(condition: Term, if_true: Lanes, if_false: Lanes) -> list[Lane]:
    """Return one of two values. Poison in the other does no harm."""
    return [
        Lane(choose(condition, a.bits, b.bits), choose(condition, a.poison, b.poison))
        for a, b in zip(if_true, if_false, strict=True)
    ]


@lru_cache(maxsize=256)
def widths_of(type: Type) -> tuple[int, ...]:
    """Return the width of each lane of a type, which must hold only integers."""
    if count_scalars(type) > _MOST_LANES:
        raise Unmodelled(f"the type {type}", f"values of more than {_MOST_LANES} lanes")
    widths = []
    for scalar in scalars_of(type):
        match scalar:
            case IntType(bits) if bits <= _MOST_BITS:
                widths.append(bits)
            case IntType():
                raise Unmodelled(f"the type {type}", f"integers of more than {_MOST_BITS} bits")
            case FloatType():
                raise Unmodelled(f"the floating-point type {type}", "floats")
            case PointerType():
                raise Unmodelled(f"the type {type}", "pointers or memory")
            case VectorType():
                raise Unmodelled(f"the type {type}", "scalable vectors")
            case _:
                raise Unmodelled(f"the type {type}")
    if sum(widths) > _MOST_BITS_IN_ALL:
        raise Unmodelled(f"the type {type}", f"values of more than {_MOST_BITS_IN_ALL} bits")
    return tuple(widths)


def constant_lanes(constant: object) -> list[Lane]:
    """Return the value of a constant."""
    if not isinstance(constant, data.Constant):
        raise Unmodelled("the address of a global", "pointers or memory")
    widths = widths_of(constant.type)
    match constant:
        case data.ConstantInt():
            return [Lane(number(constant.unsigned, widths[0]))]
        case data.Null():
            return [Lane(number(0, width)) for width in widths]
        case data.Poison():
            return [*map(poison_lane, widths)]
        case data.ConstantData() | data.ConstantAggregate():
            return [lane for element in constant.elements for lane in constant_lanes(element)]
        case data.ConstantSplat():
            return constant_lanes(constant.element) * len(widths)
        case data.Undef():
            raise Unmodelled("an undef value")
    raise Unmodelled("a constant expression")
