"""Arithmetic on `i128` that a processor lacks."""

from __future__ import annotations

from functools import partial

from ...data import FunctionType, InlineAsm, IntType, StructType, i32, i64, i128, ptr
from ...ir import Module
from .definitions import Bits, Helper, define

_LOW_32 = 2**32 - 1


def helpers() -> dict[str, Helper]:
    """Return the helpers by name."""
    return {
        "__ashlti3": _shift,
        "__ashrti3": _shift,
        "__lshrti3": _shift,
        "__multi3": _multiply,
        "__mulosi4": partial(_multiply_checked, 32),
        "__mulodi4": partial(_multiply_checked, 64),
        "__muloti4": partial(_multiply_checked, 128),
        "__udivti3": _divide_unsigned,
        **dict.fromkeys(["__umodti3", "__udivmodti4"], partial(_divide, False)),
        **dict.fromkeys(["__divti3", "__modti3", "__divmodti4"], partial(_divide, True)),
    }


def _shift(module: Module, name: str) -> None:
    b, args = define(module, name, i128, [i128, i32])
    (high, low), count = Bits(b, args[0]).halves(), Bits(b, args[1])
    is_far, step = (count & 64).any(), (count & 63).to(64)
    if name == "__ashlti3":
        crossed = Bits(b, b.intrinsic("fshl", [high.value, low.value, step.value]))
        moved = low << step
        high, low = is_far.choose(moved, crossed), (~is_far).choose(moved, 0)
    else:
        crossed = Bits(b, b.intrinsic("fshr", [high.value, low.value, step.value]))
        is_signed = name == "__ashrti3"
        moved = high.signed_shift(step) if is_signed else high >> step
        filling = high.signed_shift(63) if is_signed else 0
        high, low = (~is_far).choose(moved, filling), is_far.choose(moved, crossed)
    b.ret(high.joined(low).value)


def _multiply(module: Module, name: str) -> None:
    b, args = define(module, name, i128, [i128, i128])
    (x_high, x), (y_high, y) = (Bits(b, arg).halves() for arg in args)
    # The high half of x * y, from digits of 32 bits.
    first = (x >> 32) * (y & _LOW_32) + ((x & _LOW_32) * (y & _LOW_32) >> 32)
    second = (x & _LOW_32) * (y >> 32) + (first & _LOW_32)
    carried = (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32)
    b.ret((carried + x_high * y + x * y_high).joined(x * y).value)


def _multiply_checked(width: int, module: Module, name: str) -> None:
    b, (x, y, overflowed) = define(module, name, IntType(width), [IntType(width)] * 2 + [ptr])
    exact = Bits(b, x).to(2 * width, signed=True) * Bits(b, y).to(2 * width, signed=True)
    product = exact.to(width)
    b.store(exact.compare("ne", product.to(2 * width, signed=True)).to(32).value, overflowed)
    b.ret(product.value)


def _divide_unsigned(module: Module, name: str) -> None:
    b, args = define(module, name, i128, [i128, i128])
    dividend, divisor = (Bits(b, arg) for arg in args)
    (high, low), (divisor_high, divisor_low) = dividend.halves(), divisor.halves()
    with b.if_((high | divisor_high).equals(0).value):
        b.return_((low // divisor_low).to(128).value)
    with b.if_(divisor_high.equals(0).value):
        upper = high // divisor_low
        b.return_(upper.joined(_long_division(high - upper * divisor_low, low, divisor_low)).value)

    # Dividing by the divisor's leading 64 bits gives the quotient, or one more.
    zeros = divisor_high.leading_zeros()
    leading = (divisor << zeros).halves()[0]
    estimate = _long_division(*(dividend >> 1).halves(), leading) >> (-zeros + 63)
    quotient = (estimate - estimate.any()).to(128)
    b.return_((quotient + (dividend - quotient * divisor).compare("uge", divisor)).value)


def _long_division(high: Bits, low: Bits, divisor: Bits) -> Bits:
    """Divide two words by one that is greater than `high`."""
    b = high.b
    if b.module.triple.startswith("x86_64"):
        type = FunctionType(StructType([i64, i64]), [i64] * 3)
        divide = InlineAsm(type, "divq $4", "={rax},={rdx},0,1,r,~{flags}", side_effects=True)
        return Bits(b, b.extractvalue(b.call(divide, [low.value, high.value, divisor.value]), 0))

    zeros = divisor.leading_zeros().to(64)
    remainder = Bits(b, b.intrinsic("fshl", [high.value, low.value, zeros.value]))
    low, divisor = low << zeros, divisor << zeros
    top, digits = divisor >> 32, []
    for incoming in low >> 32, low & _LOW_32:
        digit = remainder // top
        for _ in range(2):  # With the divisor's top bit set, that is at most two too much.
            rest = remainder - digit * top
            exceeds = (digit * (divisor & _LOW_32)).compare("ugt", rest << 32 | incoming)
            digit -= (digit >> 32).any() | (rest >> 32).equals(0) & exceeds
        remainder = (remainder << 32 | incoming) - digit * divisor
        digits.append(digit)
    return digits[0] << 32 | digits[1]


def _divide(is_signed: bool, module: Module, name: str) -> None:
    """Define any of the divisions that `__udivti3` does the work for."""
    gives_both = "divmod" in name
    b, args = define(module, name, i128, [i128, i128] + [ptr] * gives_both)
    x, y = Bits(b, args[0]), Bits(b, args[1])
    if is_signed:
        x_sign, y_sign = x.compare("slt", 0), y.compare("slt", 0)
        quotient = (x.negated_if(x_sign) // y.negated_if(y_sign)).negated_if(x_sign ^ y_sign)
    else:
        quotient = x // y
    remainder = x - quotient * y
    if gives_both:
        with b.if_(b.is_not_null(args[2])):
            b.store(remainder.value, args[2])
    b.return_((quotient if "div" in name else remainder).value)
