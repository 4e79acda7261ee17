"""Between numbers and the bits of LLVM's float formats, rounding to nearest even."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple, Protocol


class Real(Protocol):
    """A float, int, Fraction, Decimal or NumPy float."""

    def as_integer_ratio(self) -> tuple[int, int]:
        """Return the exact value."""

    def __float__(self) -> float: ...


class _Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    stores_leading_bit: bool = False

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def top_exponent(self) -> int:
        return (1 << self.exponent_bits) - 1

    @property
    def stored_bits(self) -> int:
        return self.fraction_bits + self.stores_leading_bit

    def pack(self, negative: bool, exponent: int, significand: int) -> int:
        stored = significand & (1 << self.stored_bits) - 1
        return (negative << self.exponent_bits | exponent) << self.stored_bits | stored


_FORMATS = {
    "half": _Format(5, 10),
    "bfloat": _Format(8, 7),
    "float": _Format(8, 23),
    "double": _Format(11, 52),
    "x86_fp80": _Format(15, 63, stores_leading_bit=True),
    "fp128": _Format(15, 112),
}


def to_bits(format_name: str, number: Real) -> int:
    """Encode `number`. Raises OverflowError if it is finite and too large."""
    if format_name == "ppc_fp128":
        return _to_double_pair(number)
    form = _FORMATS[format_name]
    leading = 1 << form.fraction_bits
    try:
        numerator, denominator = number.as_integer_ratio()
    except (OverflowError, ValueError):
        special = float(number)
        payload = _nan_fraction(special, form.fraction_bits) if math.isnan(special) else 0
        return form.pack(math.copysign(1, special) < 0, form.top_exponent, leading | payload)
    if numerator == 0:
        return form.pack(math.copysign(1, number) < 0, 0, 0)
    return _round(form, numerator, denominator)


def _nan_fraction(nan: float, bits: int) -> int:
    """Keep the top of the payload. As in hardware, a change of format makes the NaN quiet."""
    fraction = int.from_bytes(struct.pack(">d", nan)) % (1 << 52)
    return fraction if bits == 52 else fraction << bits >> 52 | 1 << bits - 1


def _round(form: _Format, numerator: int, denominator: int) -> int:
    negative, numerator = numerator < 0, abs(numerator)
    power = numerator.bit_length() - denominator.bit_length()
    if numerator << max(-power, 0) < denominator << max(power, 0):
        power -= 1
    power = max(power, 1 - form.bias)
    shift = form.fraction_bits - power
    divisor = denominator << max(-shift, 0)
    significand, rest = divmod(numerator << max(shift, 0), divisor)
    if 2 * rest > divisor or (2 * rest == divisor and significand & 1):
        significand += 1
    if significand >> form.fraction_bits + 1:
        significand, power = significand >> 1, power + 1
    exponent = power + form.bias if significand >> form.fraction_bits else 0
    if exponent >= form.top_exponent:
        raise OverflowError
    return form.pack(negative, exponent, significand)


def _to_double_pair(number: Real) -> int:
    high = to_bits("double", number)
    rounded = from_bits("double", high)
    if not math.isfinite(rounded):
        return high
    (a, b), (c, d) = number.as_integer_ratio(), rounded.as_integer_ratio()
    rest = a * d - c * b
    return (_round(_FORMATS["double"], rest, b * d) if rest else 0) << 64 | high


def from_bits(format_name: str, bits: int) -> float:
    """Decode to the nearest Python float."""
    if format_name == "ppc_fp128":
        high, low = from_bits("double", bits % (1 << 64)), from_bits("double", bits >> 64)
        return high + low if low else high
    if format_name == "double":
        return float(struct.unpack(">d", bits.to_bytes(8))[0])
    form = _FORMATS[format_name]
    fraction = bits & (1 << form.fraction_bits) - 1
    exponent = bits >> form.stored_bits & form.top_exponent
    if exponent == form.top_exponent:
        magnitude = math.nan if fraction else math.inf
    else:
        significand = fraction | (exponent > 0) << form.fraction_bits
        try:
            magnitude = math.ldexp(significand, max(exponent, 1) - form.bias - form.fraction_bits)
        except OverflowError:
            magnitude = math.inf
    return -magnitude if bits >> form.stored_bits + form.exponent_bits else magnitude
