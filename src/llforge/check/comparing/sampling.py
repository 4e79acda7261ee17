"""The inputs that `compare` makes up: edge values first, and then random ones."""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain, islice, product
from random import Random
from typing import Any

from ...data import ConstantFloat, ConstantInt, FloatType, IntType, Range, const
from ...errors import OperandError
from ..model.snapshots import Snapshot
from ..values import scalars_of
from .calls import Input, Memory
from .parameters import Number, Parameter

SMALL = 256
"""An integer below this is a count or an index that a test can afford."""

# The bits of each format's significand, and its largest exponent.
_FORMATS = {
    "half": (11, 15),
    "bfloat": (8, 127),
    "float": (24, 127),
    "double": (53, 1023),
    "x86_fp80": (64, 16383),
    "fp128": (113, 16383),
    "ppc_fp128": (53, 1023),
}
_BUFFER_LENGTHS = (SMALL, SMALL, SMALL, 4096)
_VALUES_IN_A_BUFFER = 32


def sample_inputs(
    params: Sequence[Parameter], functions: Iterable[Snapshot], runs: int, seed: int
) -> Iterator[Input]:
    """Yield at most `runs` inputs: all that there are, if those are no more."""
    sampler = _Sampler(params, functions, Random(seed))
    if not any(param.is_pointer for param in params) and sampler.total_bits < runs.bit_length():
        return sampler.exhaustive()
    stages = islice(sampler.corners(), runs // 4 + 1), islice(sampler.edges(), runs // 2)
    return islice(chain(*stages, iter(sampler.random_input, None)), runs)


class _Sampler:
    def __init__(
        self, params: Sequence[Parameter], functions: Iterable[Snapshot], random: Random
    ) -> None:
        self._params, self._random = params, random
        self._scalars: list[list[Any]] = [
            [] if param.is_pointer else scalars_of(param.type) for param in params
        ]
        self.total_bits = sum(scalar.bits for scalars in self._scalars for scalar in scalars)
        constants = list(dict.fromkeys(chain.from_iterable(map(_constants_in, functions))))
        types = {*chain(*self._scalars), *(param.element for param in params)}
        self._edges = {type: _edge_values(type, constants) for type in types}

    def exhaustive(self) -> Iterator[Input]:
        """Yield every input."""
        return product(*(product(*(range(1 << s.bits) for s in each)) for each in self._scalars))

    def corners(self) -> Iterator[Input]:
        """Yield the combinations of each parameter's first few edge values, simplest first."""
        numbers = [n for n, scalars in enumerate(self._scalars) if scalars]
        for most in range(7):
            for picks in product(range(most + 1), repeat=len(numbers)):
                if max(picks, default=most) == most:
                    yield self._input_with(dict(zip(numbers, picks, strict=True)))

    def edges(self) -> Iterator[Input]:
        """Yield each edge value of each parameter, with random values for the others."""
        counts = [max((len(self._edges[s]) for s in each), default=0) for each in self._scalars]
        for pick in range(max(counts, default=0)):
            yield from (
                self._input_with({n: pick}) for n, count in enumerate(counts) if pick < count
            )

    def random_input(self) -> Input:
        """Return an input. Some have only small numbers, which suit counts and indexes."""
        return self._input_with({}, is_small=self._random.random() < 0.3)

    def _input_with(self, picks: dict[int, int], is_small: bool = False) -> Input:
        args: list[tuple[int, ...] | Memory] = []
        drawn: dict[Number, list[int]] = defaultdict(list)
        for position, (param, scalars) in enumerate(zip(self._params, self._scalars, strict=True)):
            if param.is_pointer:
                args.append(Memory(self._content(param, is_small), param.alignment, position))
                continue
            lanes = []
            for type in scalars:
                edges = self._edges[type]
                if position in picks:
                    bits = edges[picks[position] % len(edges)]
                else:
                    bits = self._small(type) if is_small else self._any(type, drawn[type])
                lanes.append(_within(param.range, bits))
                drawn[type].append(bits)
            args.append(tuple(lanes))
        return tuple(args)

    def _content(self, param: Parameter, is_small: bool) -> bytes:
        type, size = param.element, param.element.bits // 8
        length = max(self._random.choice(_BUFFER_LENGTHS), -(-param.least_size // size))
        # One NaN or huge number would hide all the others from a sum.
        is_tame = is_small or self._random.random() < 0.3
        pool = [
            self._small(type) if is_tame else self._any(type) for _ in range(_VALUES_IN_A_BUFFER)
        ]
        packed = [bits.to_bytes(size, sys.byteorder) for bits in pool]
        return b"".join(self._random.choices(packed, k=length))

    def _small(self, type: Number) -> int:
        random = self._random
        if isinstance(type, FloatType):
            return const(type, random.choice((random.randint(-8, 8), random.uniform(-8, 8)))).bits
        return random.randrange(min(random.choice((8, 64, SMALL)), 1 << type.bits))

    def _any(self, type: Number, earlier: Sequence[int] = ()) -> int:
        random, kind = self._random, self._random.randrange(8)
        if kind < 2:
            return random.choice(self._edges[type])
        if kind == 2 and earlier:
            return random.choice(earlier)
        if kind == 3:
            return self._small(type)
        if isinstance(type, IntType):
            bits = random.getrandbits(random.randint(1, type.bits) if kind < 6 else type.bits)
            return random.choice((bits, -bits)) % (1 << type.bits)
        precision, top = _FORMATS[type.format]
        exponent = random.randint(-top - precision, top) if kind == 4 else random.randint(-12, 14)
        significand = random.getrandbits(precision - 1) | 1 << precision - 1
        sign = random.choice((1, -1))
        exact: Any = sign * significand * Fraction(2) ** (exponent - precision + 1)
        return int(const(type, exact).bits)


def _within(allowed: Range | None, bits: int) -> int:
    if allowed is None or bits in allowed:
        return bits
    size = 1 << allowed.type.bits
    return (allowed.lower + bits % ((allowed.upper - allowed.lower) % size or 1)) % size


def _constants_in(snapshot: Snapshot) -> Iterator[ConstantInt | ConstantFloat]:
    for instruction in snapshot.function.instructions:
        for operand in instruction.operands:
            for each in getattr(operand, "elements", [operand]):
                if isinstance(each, ConstantInt | ConstantFloat):
                    yield each


def _edge_values(type: Number, constants: Sequence[ConstantInt | ConstantFloat]) -> list[int]:
    """Return the bits of the type's own edges, and of what lies next to the code's constants."""
    if isinstance(type, IntType):
        half = 1 << type.bits - 1
        named = [c.signed for c in constants if isinstance(c, ConstantInt)]
        powers = [1 << n for n in range(type.bits) if n < 65 or n % 64 in (0, 63)]
        values = [0, 1, -1, half, half - 1, 2, -2]
        values += [n + step for n in (*named, type.bits, half) for step in (0, 1, -1)]
        values += [-n for n in named]
        values += [sign * n - step for n in powers for sign, step in ((1, 0), (1, 1), (-1, 0))]
        return list(dict.fromkeys(value % (1 << type.bits) for value in values))

    precision, top = _FORMATS[type.format]
    two = Fraction(2)
    numbers: list[Any] = [0.0, 1.0, -0.0, -1.0, math.nan, math.inf, -math.inf, -math.nan]
    magnitudes: list[Any] = [c.value for c in constants if isinstance(c, ConstantFloat)]
    magnitudes += [(2 - two ** (1 - precision)) * two**top, 1 + two ** (1 - precision)]
    magnitudes += [two ** (1 - top), two ** (2 - top - precision), two**precision]
    magnitudes += [0.1, 0.5, 1.5, 2.0, 2.5, 3.0, 2.0**31, 2.0**32, 2.0**63]
    found = []
    for value in (*numbers, *(sign * each for each in magnitudes for sign in (1, -1))):
        with suppress(OperandError):  # It is too large for this format.
            found.append(const(type, value).bits)
    return list(dict.fromkeys(found))
