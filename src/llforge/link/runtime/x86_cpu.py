"""The record of the CPU that `__builtin_cpu_supports`, `__builtin_cpu_is` and clones consult.

The numbers of features, types and subtypes are clang's, from LLVM's `X86TargetParser.def`.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, reduce
from operator import and_, or_

from ...builder import Builder
from ...data import ArrayType, FunctionType, InlineAsm, StructType, const, i32, void
from ...ir import Module
from .definitions import Bits, Helper, define

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x8000_0000
# The bits of XCR0 that say that the system saves the registers of a feature.
_ANY, _AVX, _AVX512, _AMX, _APX = 0, 0x6, 0xE6, 0x6_0000, 0x8_0000

# By leaf, subleaf and register of cpuid, and by saved registers: each bit there, and its number.
# fmt: off
_FEATURES = {
    (1, 0, _EDX, _ANY): {8: 47, 15: 0, 23: 1, 24: 51, 25: 3, 26: 4},
    (1, 0, _ECX, _ANY): {0: 5, 1: 19, 9: 6, 13: 46, 19: 7, 20: 8, 22: 58, 23: 2, 25: 18, 26: 81,
                         27: 62, 30: 69},
    (1, 0, _ECX, _AVX): {12: 14, 28: 9, 29: 49},
    (7, 0, _EBX, _ANY): {0: 50, 2: 73, 3: 16, 4: 52, 8: 17, 11: 71, 18: 70, 19: 40, 23: 43, 24: 44,
                         29: 74},
    (7, 0, _EBX, _AVX): {5: 10},
    (7, 0, _EBX, _AVX512): {16: 15, 17: 22, 21: 27, 26: 25, 27: 24, 28: 23, 30: 21, 31: 20},
    (7, 0, _ECX, _ANY): {0: 65, 4: 64, 5: 79, 7: 75, 8: 32, 22: 68, 23: 90, 25: 42, 27: 60, 28: 59,
                         29: 48},
    (7, 0, _ECX, _AVX): {9: 78, 10: 33},
    (7, 0, _ECX, _AVX512): {1: 26, 6: 31, 11: 34, 12: 35, 14: 30},
    (7, 0, _EDX, _ANY): {5: 88, 14: 72, 16: 77, 18: 63, 20: 53},
    (7, 0, _EDX, _AVX512): {2: 28, 3: 29, 8: 37, 23: 94},
    (7, 0, _EDX, _AMX): {22: 87, 24: 85, 25: 86},
    (7, 1, _EAX, _ANY): {3: 105, 7: 102, 22: 89, 31: 121},
    (7, 1, _EAX, _AVX): {0: 109, 1: 108, 2: 110, 4: 93, 23: 99},
    (7, 1, _EAX, _AVX512): {5: 36},
    (7, 1, _EAX, _AMX): {21: 103},
    (7, 1, _EDX, _ANY): {14: 104, 15: 112},
    (7, 1, _EDX, _AVX): {4: 100, 5: 101, 10: 107},
    (7, 1, _EDX, _AVX512): {19: 114},
    (7, 1, _EDX, _AMX): {8: 106},
    (7, 1, _EDX, _APX): {21: 111},
    (0xD, 1, _EAX, _ANY): {0: 83, 1: 82, 3: 84},
    (0x14, 0, _EBX, _ANY): {4: 67},
    (0x19, 0, _EBX, _ANY): {0: 91, 2: 92},
    (0x1E, 1, _EAX, _AMX): {4: 120, 6: 118, 7: 117, 8: 122},
    (_EXTENDED + 1, 0, _ECX, _ANY): {0: 54, 5: 57, 6: 11, 8: 66, 15: 56, 21: 76, 29: 61},
    (_EXTENDED + 1, 0, _ECX, _AVX): {11: 13, 16: 12},
    (_EXTENDED + 1, 0, _EDX, _ANY): {29: 55, 30: 39, 31: 38},
    (_EXTENDED + 8, 0, _EBX, _ANY): {0: 45, 9: 80},
}
# fmt: on
_AVX512_VNNI, _AVX512_BF16, _ABM, _LZCNT, _AVX10_1, _AVX10_2 = 34, 36, 41, 57, 114, 116
# x86-64 and its levels v2 to v4, and the features that each adds to the one before.
_LEVELS = {
    95: (4, 55),
    96: (2, 8, 46, 54),
    97: (10, 14, 16, 17, 49, 57, 58),
    98: (20, 21, 22, 23),
}

_INTEL, _AMD, _OTHER_VENDOR = 1, 2, 3
_VENDORS = {_INTEL: b"Genu", _AMD: b"Auth"}
# A vendor, a family and some models, and their type and subtype. The last row that fits counts.
_MODELS: list[tuple[int, int, Iterable[int], int, int]] = [
    (_INTEL, 6, (0x1C, 0x26), 1, 0),  # Bonnell
    (_INTEL, 6, (0x0F, 0x17, 0x1D), 2, 0),  # Core 2
    (_INTEL, 6, (0x1A, 0x1E, 0x1F, 0x2E), 3, 1),  # Nehalem
    (_INTEL, 6, (0x25, 0x2C, 0x2F), 3, 2),  # Westmere
    (_INTEL, 6, (0x2A, 0x2D), 3, 3),  # Sandy Bridge
    (_INTEL, 6, (0x3A, 0x3E), 3, 12),  # Ivy Bridge
    (_INTEL, 6, (0x3C, 0x3F, 0x45, 0x46), 3, 13),  # Haswell
    (_INTEL, 6, (0x3D, 0x47, 0x4F, 0x56), 3, 14),  # Broadwell
    (_INTEL, 6, (0x4E, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6), 3, 15),  # Skylake
    (_INTEL, 6, (0x55,), 3, 16),  # Skylake with AVX-512
    (_INTEL, 6, (0x66,), 3, 17),  # Cannon Lake
    (_INTEL, 6, (0x7D, 0x7E, 0x9D), 3, 18),  # Ice Lake
    (_INTEL, 6, (0x6A, 0x6C), 3, 19),  # Ice Lake for servers
    (_INTEL, 6, (0x8C, 0x8D), 3, 22),  # Tiger Lake
    (_INTEL, 6, (0x8F, 0xCF), 3, 24),  # Sapphire Rapids
    (_INTEL, 6, (0x97, 0x9A, 0xAA, 0xAC, 0xB7, 0xBA, 0xBE, 0xBF), 3, 25),  # Alder Lake
    (_INTEL, 6, (0xA7,), 3, 27),  # Rocket Lake
    (_INTEL, 6, (0xAD,), 3, 30),  # Granite Rapids
    (_INTEL, 6, (0xAE,), 3, 31),  # Granite Rapids D
    (_INTEL, 6, (0xB5, 0xC5), 3, 32),  # Arrow Lake
    (_INTEL, 6, (0xBD, 0xC6), 3, 33),  # Arrow Lake S
    (_INTEL, 6, (0xCC, 0xD5), 3, 34),  # Panther Lake
    (_INTEL, 0x13, (1,), 3, 36),  # Diamond Rapids
    (_INTEL, 0x12, (1, 3), 3, 37),  # Nova Lake
    (_INTEL, 6, (0x37, 0x4A, 0x4C, 0x4D, 0x5A, 0x5D), 6, 0),  # Silvermont
    (_INTEL, 6, (0x57,), 7, 0),  # Knights Landing
    (_INTEL, 6, (0x85,), 11, 0),  # Knights Mill
    (_INTEL, 6, (0x5C, 0x5F), 12, 0),  # Goldmont
    (_INTEL, 6, (0x7A,), 13, 0),  # Goldmont Plus
    (_INTEL, 6, (0x86, 0x8A, 0x96, 0x9C), 14, 0),  # Tremont
    (_INTEL, 6, (0xAF,), 17, 0),  # Sierra Forest
    (_INTEL, 6, (0xB6,), 18, 0),  # Grand Ridge
    (_INTEL, 6, (0xDD,), 19, 0),  # Clearwater Forest
    (_AMD, 0x10, range(256), 4, 0),
    (_AMD, 0x10, (2,), 4, 4),  # Barcelona
    (_AMD, 0x10, (4,), 4, 5),  # Shanghai
    (_AMD, 0x10, (8,), 4, 6),  # Istanbul
    (_AMD, 0x14, range(256), 8, 0),  # Bobcat
    (_AMD, 0x15, range(0x10), 5, 7),  # Bulldozer
    (_AMD, 0x15, (2,), 5, 8),  # Piledriver
    (_AMD, 0x15, range(0x10, 0x30), 5, 8),
    (_AMD, 0x15, range(0x30, 0x60), 5, 9),  # Steamroller
    (_AMD, 0x15, range(0x60, 256), 5, 10),  # Excavator
    (_AMD, 0x16, range(256), 9, 0),  # Jaguar
    (_AMD, 0x17, range(0x30), 10, 11),  # Zen
    (_AMD, 0x17, range(0x30, 256), 10, 20),  # Zen 2
    (_AMD, 0x19, range(256), 15, 29),  # Zen 4
    (_AMD, 0x19, range(0x10), 15, 26),  # Zen 3
    (_AMD, 0x19, range(0x20, 0x60), 15, 26),
    (_AMD, 0x1A, range(256), 20, 35),  # Zen 5
]
_SKYLAKE_AVX512, _CASCADE_LAKE, _COOPER_LAKE = 16, 21, 23
_INITIALISER = "__cpu_indicator_init"


def helpers() -> dict[str, Helper]:
    """Return the helpers by name. One object defines all three."""
    return dict.fromkeys(["__cpu_model", "__cpu_features2", _INITIALISER], _define)


def _define(module: Module, _: str) -> None:
    places = []
    for name, count in ("__cpu_model", 4), ("__cpu_features2", 3):
        type = ArrayType(i32, count)
        variable = module.add_global(name, type, const(type, None))
        variable.visibility = "hidden"
        places += [(variable, index) for index in range(count)]

    b, _args = define(module, _INITIALISER, void)
    with b.if_(b.icmp("ne", b.load(i32, places[0][0]), 0)):
        b.return_()
    features = _features(b)
    words = [Bits.of(b, 32, 0)] * 4
    for number, is_there in features.items():
        words[number // 32] |= is_there.to(32) << number % 32
    # The vendor comes last, since it marks the record as filled.
    record = list(zip(places, [*_model(b, features), *words], strict=True))
    for (variable, index), word in reversed(record):
        b.store(word.value, b.gep(i32, variable, [index]))
    b.return_()
    module.add_constructor(b.function, priority=100)  # Before any of the program's.


def _cpuid(b: Builder, leaf: int, subleaf: int = 0) -> list[Bits]:
    type = FunctionType(StructType([i32] * 4), [i32, i32])
    result = b.call(InlineAsm(type, "cpuid", "={eax},={ebx},={ecx},={edx},0,2"), [leaf, subleaf])
    return [Bits(b, b.extractvalue(result, index)) for index in range(4)]


def _features(b: Builder) -> dict[int, Bits]:
    """Return whether each feature can be used, by its number."""
    last_leaves = {first: _cpuid(b, first)[_EAX] for first in (0, _EXTENDED)}

    @cache
    def registers(leaf: int, subleaf: int) -> list[Bits]:
        exists = last_leaves[leaf & _EXTENDED].compare("uge", leaf)
        return [exists.choose(register, 0) for register in _cpuid(b, leaf, subleaf)]

    xcr0 = b.variable(i32, 0)
    with b.if_((registers(1, 0)[_ECX] & 1 << 27).any().value):
        read = InlineAsm(FunctionType(i32, [i32]), "xgetbv", "={eax},{ecx},~{edx}", True)
        b.store(b.call(read, [0]), xcr0)
    saved = Bits(b, b.load(i32, xcr0))

    features: dict[int, Bits] = {}
    for (leaf, subleaf, register, state), numbers in _FEATURES.items():
        usable = (saved & state).equals(state).choose(registers(leaf, subleaf)[register], 0)
        features |= {number: (usable >> bit).to(1) for bit, number in numbers.items()}
    features[_ABM] = features[_LZCNT]
    features[_AVX10_2] = features[_AVX10_1] & (registers(0x24, 0)[_EBX] & 0xFF).compare("uge", 2)
    for level, added in _LEVELS.items():
        needed = added if level == min(_LEVELS) else (level - 1, *added)
        features[level] = reduce(and_, (features[number] for number in needed))
    return features


def _model(b: Builder, features: dict[int, Bits]) -> tuple[Bits, Bits, Bits]:
    """Return the vendor, the type and the subtype."""

    def number(value: int) -> Bits:
        return Bits.of(b, 32, value)

    vendor, name, signature = number(_OTHER_VENDOR), _cpuid(b, 0)[_EBX], _cpuid(b, 1)[_EAX]
    for each, start in _VENDORS.items():
        vendor = name.equals(int.from_bytes(start, "little")).choose(number(each), vendor)
    family, model = signature >> 8 & 0xF, signature >> 4 & 0xF | signature >> 12 & 0xF0
    family += family.equals(0xF).choose(signature >> 20 & 0xFF, 0)

    type = subtype = number(0)
    for its_vendor, its_family, models, its_type, its_subtype in _MODELS:
        if isinstance(models, range):
            fits = (model - models.start).compare("ult", len(models))
        else:
            fits = reduce(or_, map(model.equals, models))
        fits &= vendor.equals(its_vendor) & family.equals(its_family)
        type = fits.choose(number(its_type), type)
        subtype = fits.choose(number(its_subtype), subtype)
    # Three generations share one model.
    is_shared = subtype.equals(_SKYLAKE_AVX512)
    for feature, later in (_AVX512_VNNI, _CASCADE_LAKE), (_AVX512_BF16, _COOPER_LAKE):
        subtype = (is_shared & features[feature]).choose(number(later), subtype)
    return vendor, type, subtype
