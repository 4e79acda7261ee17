"""What LangRef says of each intrinsic on integers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce

from .lanes import Lane, Lanes
from .operations import least_signed, overflows, shift_is_too_far, shift_overflows
from .terms import Term, any_of, as_bit, choose, concatenate, number

Intrinsic = Callable[[Sequence[Lanes], Sequence[int]], Lanes]
"""From the arguments, and the widths of the result's lanes, to the result."""


def find_intrinsic(name: str) -> Intrinsic | None:
    """Return the meaning of a function such as `llvm.abs.v4i8`, if it is known."""
    if name in ("llvm.assume", "llvm.donothing"):
        return lambda args, widths: []
    overloaded = re.fullmatch(r"llvm\.(.+?)(\.(v\d+)?i\d+)+", name)
    return INTRINSICS.get(overloaded[1]) if overloaded else None


def _each_lane(function: Callable[..., Term | Lane]) -> Intrinsic:
    """Apply `function` to the bits of each lane. Poison in any operand makes the result poison."""

    def apply(args: Sequence[Lanes], widths: Sequence[int]) -> Lanes:
        results = []
        for index in range(len(args[0])):
            lanes = [arg[index % len(arg)] for arg in args]  # A flag is one for all lanes.
            result = function(*(lane.bits for lane in lanes))
            result = result if isinstance(result, Lane) else Lane(result)
            results.append(result.poisoned_if(any_of(lane.poison for lane in lanes)))
        return results

    return apply


def _pieces(value: Term, width: int) -> list[Term]:
    return [value.bits(start, width) for start in range(0, value.width, width)]


def _absolute(a: Term, least_is_poison: Term) -> Lane:
    poison = least_is_poison.equals(1) & a.equals(least_signed(a.width))
    return Lane(choose(a.is_negative(), number(0, a.width) - a, a), poison)


def _minimum(signed: bool, a: Term, b: Term) -> Term:
    return choose(a.is_less(b, signed), a, b)


def _maximum(signed: bool, a: Term, b: Term) -> Term:
    return choose(a.is_less(b, signed), b, a)


def _three_way(signed: bool, args: Sequence[Lanes], widths: Sequence[int]) -> Lanes:
    less, equal, greater = (number(sign, widths[0]) for sign in (-1, 0, 1))

    def order(a: Term, b: Term) -> Term:
        return choose(a.is_less(b, signed), less, choose(a.equals(b), equal, greater))

    return _each_lane(order)(args, widths)


def _count_ones(a: Term) -> Term:
    # Narrow sums in a balanced tree are much easier for the solver.
    counts = _pieces(a, 1)
    while len(counts) > 1:
        first, second, *counts = counts
        width = max(first.width, second.width) + 1
        counts.append(first.extended(width) + second.extended(width))
    return counts[0].extended(a.width)


def _count_zeros(leading: bool, a: Term, zero_is_poison: Term) -> Lane:
    bits = _pieces(a, 1)[::-1] if leading else _pieces(a, 1)
    result = number(a.width, a.width)
    for count in reversed(range(a.width)):
        result = choose(bits[count].equals(1), number(count, a.width), result)
    return Lane(result, zero_is_poison.equals(1) & a.equals(0))


def _funnel_shift(left: bool, high: Term, low: Term, amount: Term) -> Term:
    width, both = high.width, concatenate([high, low])
    amount = amount.apply("bvurem", width).extended(2 * width)
    return both.apply("bvshl" if left else "bvlshr", amount).bits(width if left else 0, width)


def _carryless_product(a: Term, b: Term) -> Term:
    zero = number(0, a.width)
    rows = [choose(bit.equals(1), a.apply("bvshl", n), zero) for n, bit in enumerate(_pieces(b, 1))]
    return reduce(Term.__xor__, rows)


def _with_overflow(
    operation: str, signed: bool, args: Sequence[Lanes], widths: Sequence[int]
) -> Lanes:
    results = _each_lane(lambda a, b: a.apply(f"bv{operation}", b))
    flags = _each_lane(lambda a, b: as_bit(overflows(operation, a, b, signed)))
    return [*results(args, widths), *flags(args, widths)]


def _saturating(operation: str, signed: bool, a: Term, b: Term) -> Lane:
    if signed:  # Whatever overflows does so on the side of its first operand's sign.
        least = number(least_signed(a.width), a.width)
        limit = choose(a.is_negative(), least, ~least)
    else:
        limit = number(0 if operation == "sub" else -1, a.width)
    wrapped = a.apply(f"bv{operation}", b)
    if operation == "shl":
        return Lane(choose(shift_overflows(a, b, signed), limit, wrapped), shift_is_too_far(b))
    return Lane(choose(overflows(operation, a, b, signed), limit, wrapped))


def _reduction(
    combine: Callable[[Term, Term], Term], args: Sequence[Lanes], widths: Sequence[int]
) -> Lanes:
    bits, poison = zip(*args[0], strict=True)
    return [Lane(reduce(combine, bits), any_of(poison))]


def _subvector(index: Lanes, count: int) -> slice:
    """The verifier has checked that the index is a constant, and in range."""
    start = index[0].bits.number or 0
    return slice(start, start + count)


def _insert_vector(args: Sequence[Lanes], widths: Sequence[int]) -> Lanes:
    vector, part, index = map(list, args)
    vector[_subvector(index, len(part))] = part
    return vector


def _interleave(args: Sequence[Lanes], widths: Sequence[int]) -> Lanes:
    return [lane for group in zip(*args, strict=True) for lane in group]


def _deinterleave(factor: int, args: Sequence[Lanes], widths: Sequence[int]) -> Lanes:
    return [lane for start in range(factor) for lane in args[0][start::factor]]


_SIGNS = {"s": True, "u": False}
_EXTREMES: dict[str, Callable[[Term, Term], Term]] = {
    f"{sign}{name}": partial(function, signed)
    for sign, signed in _SIGNS.items()
    for name, function in (("min", _minimum), ("max", _maximum))
}
_REDUCTIONS: dict[str, Callable[[Term, Term], Term]] = {
    "add": Term.__add__,
    "mul": Term.__mul__,
    "and": Term.__and__,
    "or": Term.__or__,
    "xor": Term.__xor__,
    **_EXTREMES,
}

INTRINSICS: dict[str, Intrinsic] = {
    "abs": _each_lane(_absolute),
    "ctpop": _each_lane(_count_ones),
    "ctlz": _each_lane(partial(_count_zeros, True)),
    "cttz": _each_lane(partial(_count_zeros, False)),
    "bswap": _each_lane(lambda a: concatenate(_pieces(a, 8))),
    "bitreverse": _each_lane(lambda a: concatenate(_pieces(a, 1))),
    "fshl": _each_lane(partial(_funnel_shift, True)),
    "fshr": _each_lane(partial(_funnel_shift, False)),
    "clmul": _each_lane(_carryless_product),
    "expect": lambda args, widths: args[0],
    "vector.reverse": lambda args, widths: args[0][::-1],
    "vector.extract": lambda args, widths: args[0][_subvector(args[1], len(widths))],
    "vector.insert": _insert_vector,
    **{f"vector.interleave{factor}": _interleave for factor in range(2, 9)},
    **{f"vector.deinterleave{factor}": partial(_deinterleave, factor) for factor in range(2, 9)},
    **{f"vector.reduce.{name}": partial(_reduction, each) for name, each in _REDUCTIONS.items()},
    **{name: _each_lane(function) for name, function in _EXTREMES.items()},
    **{f"{sign}cmp": partial(_three_way, signed) for sign, signed in _SIGNS.items()},
    **{
        f"{sign}{operation}.with.overflow": partial(_with_overflow, operation, signed)
        for sign, signed in _SIGNS.items()
        for operation in ("add", "sub", "mul")
    },
    **{
        f"{sign}{operation}.sat": _each_lane(partial(_saturating, operation, signed))
        for sign, signed in _SIGNS.items()
        for operation in ("add", "sub", "shl")
    },
}
