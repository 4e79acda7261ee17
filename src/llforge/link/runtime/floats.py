"""Conversions of floats, arithmetic on `fp128`, and integer powers.

They follow the rounding mode, and do not raise the flags that `fetestexcept` reads.
"""

from __future__ import annotations

from functools import partial
from itertools import permutations

from ...data import IntType, const, f128, i32, i64
from ...ir import Module
from .definitions import Bits, Helper, define
from .float_formats import DOWNWARD, QUAD, Format, Number, formats_of, rounding_mode

_INTEGERS = {"si": 32, "di": 64, "ti": 128}
# What each comparison gives when an operand is a NaN.
_UNORDERED = {"eq": 1, "ne": 1, "lt": 1, "le": 1, "gt": -1, "ge": -1}


def helpers(machine: str) -> dict[str, Helper]:
    """Return the helpers by name."""
    formats = formats_of(machine)
    table: dict[str, Helper] = {
        "__addtf3": partial(_add, False),
        "__subtf3": partial(_add, True),
        "__multf3": _multiply,
        "__divtf3": _divide,
        "__unordtf2": partial(_compare, None),
        **{f"__{kind}tf2": partial(_compare, result) for kind, result in _UNORDERED.items()},
    }
    for (source, old), (goal, new) in permutations(formats.items(), 2):
        verb = "extend" if new.width > old.width else "trunc"
        table[f"__{verb}{source}{goal}2"] = partial(_convert, old, new)
    for mode, format in formats.items():
        if format.width > 16:
            table[f"__powi{mode}2"] = partial(_power, format)
        for integer, width in _INTEGERS.items():
            table[f"__fix{mode}{integer}"] = partial(_to_integer, format, width)
            table[f"__fixuns{mode}{integer}"] = partial(_to_integer, format, width)
            table[f"__float{integer}{mode}"] = partial(_from_integer, format, width, True)
            table[f"__floatun{integer}{mode}"] = partial(_from_integer, format, width, False)
    # The older names, which WebAssembly's objects may still use.
    table["__gnu_h2f_ieee"] = table["__extendhfsf2"]
    table["__gnu_f2h_ieee"] = table["__truncsfhf2"]
    return table


def _convert(old: Format, new: Format, module: Module, name: str) -> None:
    b, [arg] = define(module, name, new.type, [old.type])
    x = old.unpack(b, arg)
    with b.if_((x.is_nan | x.is_infinite).value):
        payload = x.magnitude << (128 - old.fraction_bits) >> (128 - new.fraction_bits)
        b.return_(new.pack(x.is_negative, x.is_nan.choose(payload | new.quiet_nan, new.infinity)))
    b.return_(new.pack(x.is_negative, new.round(x.is_negative, x.significand, x.exponent)))


def _to_integer(format: Format, width: int, module: Module, name: str) -> None:
    """A number that does not fit has no defined result."""
    b, [arg] = define(module, name, IntType(width), [format.type])
    x = format.unpack(b, arg)
    whole = x.significand << x.exponent.at_least(0).at_most(127)
    whole >>= (-x.exponent).at_least(0).at_most(127)
    b.ret(whole.to(width).negated_if(x.is_negative).value)


def _from_integer(format: Format, width: int, is_signed: bool, module: Module, name: str) -> None:
    b, [arg] = define(module, name, format.type, [IntType(width)])
    x = Bits(b, arg)
    is_negative = x.compare("slt", 0) & is_signed
    magnitude = format.round(is_negative, x.negated_if(is_negative).to(128), Bits.of(b, 32, 0))
    b.ret(format.pack(is_negative, magnitude))


def _operands(module: Module, name: str) -> tuple[Number, Number]:
    """Begin an operation on two `fp128`, and return a NaN among them."""
    b, args = define(module, name, f128, [f128, f128])
    x, y = (QUAD.unpack(b, arg) for arg in args)
    for each in x, y:
        with b.if_(each.is_nan.value):
            b.return_(QUAD.pack(each.is_negative, each.magnitude | QUAD.quiet_nan))
    return x, y


def _return_if(condition: Bits, is_negative: Bits, magnitude: int) -> None:
    b = condition.b
    with b.if_(condition.value):
        b.return_(QUAD.pack(is_negative, Bits.of(b, 128, magnitude)))


def _return_rounded(is_negative: Bits, significand: Bits, exponent: Bits) -> None:
    is_negative.b.return_(QUAD.pack(is_negative, QUAD.round(is_negative, significand, exponent)))


def _add(subtracts: bool, module: Module, name: str) -> None:
    x, y = _operands(module, name)
    y = y._replace(is_negative=y.is_negative ^ subtracts)
    is_ordered = x.magnitude.compare("uge", y.magnitude)
    large = Number(*map(is_ordered.choose, x, y))
    small = Number(*map(is_ordered.choose, y, x))
    opposed = x.is_negative ^ y.is_negative
    _return_if(small.is_infinite & opposed, large.is_negative, QUAD.quiet_nan)
    _return_if(large.is_infinite, large.is_negative, QUAD.infinity)

    # Of the guard bits, the last stands for all that is shifted out.
    guard, distance = 8, (large.exponent - small.exponent).at_most(127)
    whole = small.significand << guard
    aligned = whole >> distance
    aligned |= (aligned << distance).compare("ne", whole)
    total = (large.significand << guard) + aligned.negated_if(opposed)
    cancels = opposed & total.equals(0)
    is_negative = cancels.choose(rounding_mode(total.b).equals(DOWNWARD), large.is_negative)
    _return_rounded(is_negative, total, large.exponent - guard)


def _multiply(module: Module, name: str) -> None:
    x, y = _operands(module, name)
    is_negative, has_infinity = x.is_negative ^ y.is_negative, x.is_infinite | y.is_infinite
    has_zero = x.magnitude.equals(0) | y.magnitude.equals(0)
    _return_if(has_infinity & has_zero, is_negative, QUAD.quiet_nan)
    _return_if(has_infinity, is_negative, QUAD.infinity)
    (first, first_exponent), (second, second_exponent) = x.normalised(128), y.normalised(128)
    high, low = (first.to(256) * second).halves()
    _return_rounded(is_negative, high | low.any(), first_exponent + second_exponent + 128)


def _divide(module: Module, name: str) -> None:
    x, y = _operands(module, name)
    is_negative, by_zero = x.is_negative ^ y.is_negative, y.magnitude.equals(0)
    is_invalid = x.is_infinite & y.is_infinite | x.magnitude.equals(0) & by_zero
    _return_if(is_invalid, is_negative, QUAD.quiet_nan)
    _return_if(x.is_infinite | by_zero, is_negative, QUAD.infinity)
    _return_if(y.is_infinite, is_negative, 0)
    (remainder, exponent), (divisor, divisor_exponent) = x.normalised(113), y.normalised(113)
    quotient, steps, digit_bits = Bits.of(remainder.b, 128, 0), 8, 15
    for _ in range(steps):
        remainder <<= digit_bits
        digit = remainder // divisor
        quotient, remainder = (quotient << digit_bits) + digit, remainder - digit * divisor
    exponent = exponent - divisor_exponent - steps * digit_bits
    _return_rounded(is_negative, quotient | remainder.any(), exponent)


def _compare(if_unordered: int | None, module: Module, name: str) -> None:
    """Give the sign of the difference. With no `if_unordered`, tell only whether they are that."""
    result = i32 if module.triple.startswith("wasm") else i64  # GCC reads the whole register.
    b, args = define(module, name, result, [f128, f128])
    x, y = (QUAD.unpack(b, arg) for arg in args)
    is_unordered = x.is_nan | y.is_nan
    if if_unordered is None:
        b.ret(is_unordered.to(result.bits).value)
        return
    left, right = (each.magnitude.negated_if(each.is_negative) for each in (x, y))
    sign = left.compare("sgt", right).to(result.bits) - left.compare("slt", right)
    b.ret((~is_unordered).choose(sign, if_unordered).value)


def _power(format: Format, module: Module, name: str) -> None:
    type = format.type
    b, (base, exponent) = define(module, name, type, [type, i32])
    is_negative = Bits(b, exponent).compare("slt", 0)
    square, product = b.variable(type, base), b.variable(type, const(type, 1.0))
    left = b.variable(i32, Bits(b, exponent).negated_if(is_negative).value)
    with b.loop():
        count, factor = Bits(b, b.load(i32, left)), b.load(type, square)
        with b.if_((count & 1).any().value):
            b.store(b.fmul(b.load(type, product), factor), product)
        with b.if_(count.compare("ult", 2).value):
            b.break_()
        b.store((count >> 1).value, left)
        b.store(b.fmul(factor, factor), square)
    with b.if_(is_negative.value):
        b.return_(b.fdiv(1.0, b.load(type, product)))
    b.return_(b.load(type, product))
