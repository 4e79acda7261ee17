"""What LangRef says of each instruction on integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...data import (
    Add,
    And,
    AShr,
    BinaryOperation,
    ICmp,
    LShr,
    Mul,
    Or,
    SDiv,
    SExt,
    Shl,
    SRem,
    Sub,
    Trunc,
    Type,
    UDiv,
    URem,
    Xor,
    ZExt,
)
from ..values import count_scalars, members_of
from .lanes import Lane, Lanes, choose_lanes, poison_lane
from .terms import FALSE, Term, any_of, as_bit, concatenate

INTEGER_OPERATIONS = (Add, Sub, Mul, Shl, LShr, AShr, And, Or, Xor, UDiv, SDiv, URem, SRem)


def least_signed(width: int) -> int:
    """Return the most negative number of a width."""
    return -1 << width - 1


def overflows(operation: str, a: Term, b: Term, signed: bool) -> Term:
    """Whether "add", "sub" or "mul" has a result that does not fit."""
    width = 2 * a.width if operation == "mul" else a.width + 1
    exact = a.extended(width, signed).apply(f"bv{operation}", b.extended(width, signed))
    return ~fits(exact, a.width, signed)


def fits(value: Term, width: int, signed: bool) -> Term:
    """Whether `width` bits can hold the value."""
    return value.bits(0, width).extended(value.width, signed).equals(value)


def shift_overflows(a: Term, b: Term, signed: bool) -> Term:
    """Whether a shift to the left loses bits that matter."""
    return ~a.apply("bvshl", b).apply("bvashr" if signed else "bvlshr", b).equals(a)


def shift_is_too_far(amount: Term) -> Term:
    """Whether the amount is the width or more."""
    return ~amount.is_less(amount.width)


def binary(instruction: BinaryOperation[Any], lhs: Lane, rhs: Lane) -> Lane:
    """Return the result of one of `INTEGER_OPERATIONS`. SMT-LIB names them as LLVM does."""
    a, b, opcode = lhs.bits, rhs.bits, str(instruction.opcode)
    result, poison = a.apply(f"bv{opcode}", b), [lhs.poison, rhs.poison]
    match instruction:
        case Add() | Sub() | Mul():
            poison += [overflows(opcode, a, b, signed) for signed in _no_wrap(instruction)]
        case Shl():
            poison += [shift_overflows(a, b, signed) for signed in _no_wrap(instruction)]
        case LShr(exact=True) | AShr(exact=True):
            poison.append(~result.apply("bvshl", b).equals(a))
        case UDiv(exact=True):
            poison.append(~a.apply("bvurem", b).equals(0))
        case SDiv(exact=True):
            poison.append(~a.apply("bvsrem", b).equals(0))
        case Or(disjoint=True):
            poison.append(~(a & b).equals(0))
    if isinstance(instruction, Shl | LShr | AShr):
        poison.append(shift_is_too_far(b))
    return Lane(result, any_of(poison))


def _no_wrap(instruction: Add[Any] | Sub[Any] | Mul[Any] | Shl[Any] | Trunc[Any]) -> list[bool]:
    """Return for each of its flags `nsw` and `nuw` whether that is the signed one."""
    return [True] * instruction.nsw + [False] * instruction.nuw


def is_undefined(instruction: BinaryOperation[Any], lhs: Lane, rhs: Lane) -> Term:
    """Whether a division is undefined behaviour. Poison counts as the worst number it could be."""
    if not isinstance(instruction, UDiv | URem | SDiv | SRem):
        return FALSE
    by_zero = rhs.poison | rhs.bits.equals(0)
    if isinstance(instruction, UDiv | URem):
        return by_zero
    is_least = lhs.poison | lhs.bits.equals(least_signed(lhs.bits.width))
    return by_zero | is_least & rhs.bits.equals(-1)


def compare_integers(instruction: ICmp[Any], lhs: Lane, rhs: Lane) -> Lane:
    """Return the result of `icmp`."""
    a, b, predicate = lhs.bits, rhs.bits, str(instruction.predicate)
    relation, signed = predicate[-2:], predicate[0] == "s"
    if relation in ("eq", "ne"):
        holds = a.equals(b)
    else:
        holds = a.is_less(b, signed) if relation in ("lt", "ge") else b.is_less(a, signed)
    result = Lane(
        as_bit(~holds if relation in ("ne", "ge", "le") else holds), lhs.poison | rhs.poison
    )
    return result.poisoned_if((a ^ b).is_negative()) if instruction.samesign else result


def resize(instruction: Trunc[Any] | ZExt[Any] | SExt[Any], lane: Lane, width: int) -> Lane:
    """Return the result of a cast to another width."""
    value = lane.bits
    if isinstance(instruction, Trunc):
        lost = any_of(~fits(value, width, signed) for signed in _no_wrap(instruction))
        return Lane(value.bits(0, width), lane.poison | lost)
    if isinstance(instruction, ZExt) and instruction.nneg:
        lane = lane.poisoned_if(value.is_negative())
    return Lane(value.extended(width, isinstance(instruction, SExt)), lane.poison)


def bitcast(lanes: Lanes, width: int, is_big_endian: bool) -> Lanes:
    """Cut the same bits into lanes of `width`. Each is poison if any of its bits come from such."""
    lowest_first = lanes[::-1] if is_big_endian else lanes
    whole, old = concatenate(lane.bits for lane in lowest_first[::-1]), lanes[0].bits.width
    result = []
    for start in range(0, whole.width, width):
        sources = lowest_first[start // old : (start + width - 1) // old + 1]
        result.append(Lane(whole.bits(start, width), any_of(lane.poison for lane in sources)))
    return result[::-1] if is_big_endian else result


def select(conditions: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Return the result of `select`, whose condition is one for all lanes or one for each."""
    each = list(conditions) * len(if_true) if len(conditions) == 1 else conditions
    return [
        choose_lanes(condition.bits.equals(1), [a], [b])[0].poisoned_if(condition.poison)
        for condition, a, b in zip(each, if_true, if_false, strict=True)
    ]


def _picks(index: Lane, count: int) -> list[Term]:
    """Return for each lane whether the index names it. A narrow one cannot name them all."""
    return [FALSE if n >> index.bits.width else index.bits.equals(n) for n in range(count)]


def extract_element(vector: Lanes, index: Lane) -> Lanes:
    """Return one lane, or poison if there is no such lane."""
    result = [poison_lane(vector[0].bits.width)]
    for is_picked, lane in zip(_picks(index, len(vector)), vector, strict=True):
        result = choose_lanes(is_picked, [lane], result)
    return [result[0].poisoned_if(index.poison)]


def insert_element(vector: Lanes, element: Lane, index: Lane) -> Lanes:
    """Return the vector with one lane replaced, or all poison if there is no such lane."""
    picks = _picks(index, len(vector))
    is_bad = index.poison | ~any_of(picks)
    return [
        choose_lanes(is_picked, [element], [lane])[0].poisoned_if(is_bad)
        for is_picked, lane in zip(picks, vector, strict=True)
    ]


def shuffle(lanes: Lanes, mask: Sequence[int | None]) -> Lanes:
    """Return the lanes that the mask picks."""
    return [poison_lane(lanes[0].bits.width) if n is None else lanes[n] for n in mask]


def member_lanes(aggregate: Type, indices: Sequence[int]) -> slice:
    """Return which of an aggregate's lanes belong to a member."""
    start = 0
    for index in indices:
        members = members_of(aggregate) or ()
        start += sum(map(count_scalars, members[:index]))
        aggregate = members[index]
    return slice(start, start + count_scalars(aggregate))
