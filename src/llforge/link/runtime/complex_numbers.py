"""Products and quotients of C's complex numbers, with the infinities of its Annex G."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

from ...builder import Builder
from ...data import Poison, StructType, Type, VectorType, const, f32, f64, f128, ptr, void
from ...ir import Module, Operand, Value
from .definitions import Bits, Helper, define
from .float_formats import Format, formats_of


class _Complex(NamedTuple):
    real: Value
    imaginary: Value


def helpers(machine: str) -> dict[str, Helper]:
    """Return the helpers by name."""
    return {
        f"__{operation}{mode[0]}c3": partial(_define, format, operation)
        for mode, format in formats_of(machine).items()
        if format.width > 16
        for operation in ("mul", "div")
    }


def _define(format: Format, operation: str, module: Module, name: str) -> None:
    type, is_x86 = format.type, module.triple.startswith("x86_64")
    pair = StructType([type, type])
    in_memory = module.triple.startswith("wasm") or (is_x86 and type == f128)
    result: Type = VectorType(type, 2) if is_x86 and type == f32 else pair
    if in_memory:
        result = ptr if is_x86 else void
    b, args = define(module, name, result, [ptr] * in_memory + [type] * 4)
    x, y = _Complex(*args[-4:-2]), _Complex(*args[-2:])
    real, imaginary = _multiply(b, x, y) if operation == "mul" else _divide(b, format, x, y)

    if isinstance(result, VectorType):
        b.return_(b.insertelement(b.insertelement(Poison(result), real, 0), imaginary, 1))
        return
    both = b.insertvalue(b.insertvalue(Poison(pair), real, 0), imaginary, 1)
    if in_memory:
        b.store(both, args[0])
        b.return_(args[0] if is_x86 else None)
    else:
        b.return_(both)


def _test(b: Builder, predicate: str, x: Value, y: Operand) -> Bits:
    return Bits(b, b.fcmp(predicate, x, y))


def _size(b: Builder, x: Value) -> Value:
    return b.intrinsic("fabs", [x])


def _is_infinite(b: Builder, *parts: Value) -> Bits:
    first = _test(b, "oeq", _size(b, parts[0]), math.inf)
    return first | _is_infinite(b, *parts[1:]) if parts[1:] else first


def _is_finite(b: Builder, x: _Complex) -> Bits:
    real, imaginary = (_test(b, "olt", _size(b, part), math.inf) for part in x)
    return real & imaginary


def _is_lost(b: Builder, x: _Complex) -> Bits:
    """Whether both parts are NaN, where the answer may be an infinity or a zero."""
    return _test(b, "uno", x.real, 0.0) & _test(b, "uno", x.imaginary, 0.0)


def _choose(condition: Bits, x: _Complex, y: _Complex) -> _Complex:
    return _Complex(*map(partial(condition.b.select, condition.value), x, y))


def _scaled(b: Builder, x: _Complex, factor: Operand) -> _Complex:
    return _Complex(*(b.fmul(part, factor) for part in x))


def _direction(b: Builder, x: _Complex) -> _Complex:
    """Put 1 for an infinite part and 0 for any other, with their signs."""

    def unit(part: Value) -> Value:
        size = b.select(_is_infinite(b, part).value, const(part.type, 1.0), 0.0)
        return b.intrinsic("copysign", [size, part])

    return _Complex(*map(unit, x))


def _without_nans(b: Builder, x: _Complex) -> _Complex:
    return _Complex(*(b.select(b.fcmp("ord", part, 0.0), part, 0.0) for part in x))


def _product(b: Builder, x: _Complex, y: _Complex) -> _Complex:
    return _Complex(
        b.fsub(b.fmul(x.real, y.real), b.fmul(x.imaginary, y.imaginary)),
        b.fadd(b.fmul(x.real, y.imaginary), b.fmul(x.imaginary, y.real)),
    )


def _times_conjugate(b: Builder, x: _Complex, y: _Complex) -> _Complex:
    return _product(b, x, _Complex(y.real, b.fneg(y.imaginary)))


def _multiply(b: Builder, x: _Complex, y: _Complex) -> _Complex:
    plain = _product(b, x, y)
    places = [b.variable(part.type, part) for part in plain]
    with b.if_(_is_lost(b, plain).value):
        terms = [b.fmul(first, second) for first in x for second in y]
        with b.if_(_is_infinite(b, *x, *y, *terms).value):
            x, y = (
                _choose(_is_infinite(b, *z), _direction(b, z), _without_nans(b, z)) for z in (x, y)
            )
            for part, place in zip(_scaled(b, _product(b, x, y), math.inf), places, strict=True):
                b.store(part, place)
    return _Complex(*(b.load(x.real.type, place) for place in places))


def _divide(b: Builder, format: Format, x: _Complex, y: _Complex) -> _Complex:
    if format.type == f32:  # Nothing overflows in doubles.
        wide_x, wide_y = (_Complex(*(b.fpext(part, f64) for part in z)) for z in (x, y))
        norm = _times_conjugate(b, wide_y, wide_y).real
        parts = _times_conjugate(b, wide_x, wide_y)
        plain = _Complex(*(b.fptrunc(b.fdiv(part, norm), f32) for part in parts))
    else:
        plain = _divide_by_ratio(b, format, x, y)

    places = [b.variable(part.type, part) for part in plain]
    with b.if_(_is_lost(b, plain).value):
        by_infinity = _scaled(b, _times_conjugate(b, x, _direction(b, y)), 0.0)
        found = _choose(_is_finite(b, x) & _is_infinite(b, *y), by_infinity, plain)
        of_infinity = _scaled(b, _times_conjugate(b, _direction(b, x), y), math.inf)
        found = _choose(_is_infinite(b, *x) & _is_finite(b, y), of_infinity, found)
        is_zero = _test(b, "oeq", y.real, 0.0) & _test(b, "oeq", y.imaginary, 0.0)
        infinity = b.intrinsic("copysign", [const(format.type, math.inf), y.real])
        found = _choose(is_zero, _scaled(b, x, infinity), found)
        for part, place in zip(found, places, strict=True):
            b.store(part, place)
    return _Complex(*(b.load(format.type, place) for place in places))


def _divide_by_ratio(b: Builder, format: Format, x: _Complex, y: _Complex) -> _Complex:
    """Smith's method, which squares nothing, after moving the operands off the range's ends."""

    def power_of_two(field: int) -> Value:
        return format.pack(Bits.of(b, 1, 0), Bits.of(b, 128, field << format.fraction_bits))

    def scale_for(z: _Complex) -> Value:
        size = b.fadd(_size(b, z.real), _size(b, z.imaginary))
        is_huge = b.fcmp("oge", size, power_of_two((1 << format.exponent_bits) - 2))
        is_tiny = b.fcmp("olt", size, power_of_two(format.fraction_bits))
        up = const(format.type, 2.0 ** (2 * format.fraction_bits))
        return b.select(is_huge, 0.5, b.select(is_tiny, up, 1.0))

    x_scale, y_scale = scale_for(x), scale_for(y)
    x, y = _scaled(b, x, x_scale), _scaled(b, y, y_scale)
    # Multiplying both by -i makes the divisor's real part the larger one.
    turns = _test(b, "olt", _size(b, y.real), _size(b, y.imaginary))
    x, y = (_choose(turns, _Complex(z.imaginary, b.fneg(z.real)), z) for z in (x, y))
    ratio = b.fdiv(y.imaginary, y.real)
    denominator = b.fadd(y.real, b.fmul(y.imaginary, ratio))
    is_faint = b.fcmp("olt", _size(b, ratio), power_of_two(1))

    def times_ratio(part: Value) -> Value:
        """A ratio that has underflowed has lost bits, which the other order keeps."""
        reordered = b.fmul(y.imaginary, b.fdiv(part, y.real))
        is_better = Bits(b, is_faint) & _test(b, "olt", _size(b, reordered), math.inf)
        return b.select(is_better.value, reordered, b.fmul(part, ratio))

    sums = b.fadd(x.real, times_ratio(x.imaginary)), b.fsub(x.imaginary, times_ratio(x.real))
    quotient = _Complex(*(b.fdiv(part, denominator) for part in sums))
    return _scaled(b, quotient, b.fdiv(y_scale, x_scale))
