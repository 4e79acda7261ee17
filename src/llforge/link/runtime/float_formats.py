"""Taking floats apart into integers, and rounding integers into floats."""

from __future__ import annotations

from typing import NamedTuple

from ...builder import Builder
from ...data import IntType, Type, bf16, f16, f32, f64, f128, i16, x86_f80
from ...ir import Value
from .definitions import Bits

# The results of llvm.get.rounding.
NEAREST, UPWARD, DOWNWARD = 1, 2, 3


class Format(NamedTuple):
    """A binary format. A *magnitude* is its encoding without the sign, in an `i128`."""

    type: Type
    exponent_bits: int
    fraction_bits: int

    @property
    def infinity(self) -> int:
        """The magnitude of infinity. Any above it is a NaN."""
        return ((1 << self.exponent_bits) - 1) << self.fraction_bits

    @property
    def quiet_nan(self) -> int:
        """The magnitude of a NaN with no payload."""
        return self.infinity | 1 << (self.fraction_bits - 1)

    @property
    def least_exponent(self) -> int:
        """The least positive number is 2 to this power."""
        return 2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits

    @property
    def width(self) -> int:
        """The size in bits. x87 stores the leading bit, which the others leave implicit."""
        return 1 + self.exponent_bits + self.fraction_bits + (self.type == x86_f80)

    def unpack(self, b: Builder, value: Value) -> Number:
        """Return the parts of a float."""
        bits = Bits(b, b.bitcast(value, IntType(self.width))).to(128)
        fraction = bits & (1 << self.fraction_bits) - 1
        field = bits >> (self.width - 1 - self.exponent_bits) & (1 << self.exponent_bits) - 1
        magnitude = field << self.fraction_bits | fraction
        return Number(
            is_negative=(bits >> (self.width - 1)).any(),
            magnitude=magnitude,
            significand=fraction | field.any().to(128) << self.fraction_bits,
            exponent=field.to(32).at_least(1) + (self.least_exponent - 1),
            is_infinite=magnitude.equals(self.infinity),
            is_nan=magnitude.compare("ugt", self.infinity),
        )

    def pack(self, is_negative: Bits, magnitude: Bits) -> Value:
        """Return a float."""
        if self.type == x86_f80:
            field = magnitude >> 63
            magnitude = field << 64 | field.any().to(128) << 63 | magnitude & (1 << 63) - 1
        bits = magnitude | is_negative.to(128) << (self.width - 1)
        return bits.b.bitcast(bits.to(self.width).value, self.type)

    def round(self, is_negative: Bits, significand: Bits, exponent: Bits) -> Bits:
        """Return the magnitude for `significand * 2**exponent`, in the current rounding mode."""
        leading = exponent + 127 - significand.leading_zeros()
        last_place = (leading - self.fraction_bits).at_least(self.least_exponent)
        excess = last_place - exponent
        is_exact = excess.compare("sle", 0)
        kept = excess.compare("slt", 128).choose(significand >> excess, 0)
        kept = is_exact.choose(significand << -excess, kept)
        # The bits that do not fit, as a fraction of the last place.
        lost = excess.compare("sle", 128).choose(significand << (-excess + 128), 1)
        lost = (~is_exact).choose(lost, 0)

        mode = rounding_mode(significand.b)
        is_nearest = mode.equals(NEAREST)
        is_outward = is_negative.choose(mode.equals(DOWNWARD), mode.equals(UPWARD))
        is_past_half = (lost | kept & 1).compare("ugt", 1 << 127)  # A tie goes to the even one.
        kept += is_nearest & is_past_half | is_outward & lost.any()

        # The leading bit of a normal number, and any carry, add to the exponent's field.
        field = (last_place - self.least_exponent).at_most(1 << self.exponent_bits)
        magnitude = (field.to(128) << self.fraction_bits) + kept
        limit = (is_nearest | is_outward).to(128) + (self.infinity - 1)
        magnitude = magnitude.compare("ult", self.infinity).choose(magnitude, limit)
        return significand.any().choose(magnitude, 0)


class Number(NamedTuple):
    """A float in parts. If it is finite, its size is `significand * 2**exponent`."""

    is_negative: Bits
    magnitude: Bits
    significand: Bits
    exponent: Bits
    is_infinite: Bits
    is_nan: Bits

    def normalised(self, width: int) -> tuple[Bits, Bits]:
        """Return a significand of exactly `width` bits, or zero, and the exponent for it."""
        shift = self.significand.leading_zeros() - (128 - width)
        return self.significand << shift.at_most(127), self.exponent - shift


def rounding_mode(b: Builder) -> Bits:
    """Return the mode that `fesetround` has set. WebAssembly has only one."""
    if b.module.triple.startswith("wasm"):
        return Bits.of(b, 32, NEAREST)
    return Bits(b, b.intrinsic("get.rounding"))


QUAD = Format(f128, 15, 112)


def formats_of(machine: str) -> dict[str, Format]:
    """Return the machine's formats, by the letters that stand for them in a helper's name."""
    is_wasm = machine.startswith("wasm")  # It passes the small ones as integers.
    formats = {
        "hf": Format(i16 if is_wasm else f16, 5, 10),
        "bf": Format(i16 if is_wasm else bf16, 8, 7),
        "sf": Format(f32, 8, 23),
        "df": Format(f64, 11, 52),
        "tf": QUAD,
    }
    return formats | ({"xf": Format(x86_f80, 15, 63)} if machine == "x86_64" else {})
