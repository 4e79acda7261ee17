"""Works out an intrinsic's signature from the types of its arguments.

LLVM describes each type of an intrinsic as fixed, as free (an overloaded type, with a number), or
as derived from a free one: a vector with half as many lanes, say.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from .. import _core
from ..data import (
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    StructType,
    TargetExtensionType,
    Type,
    VectorType,
    f16,
    f32,
    f64,
    i64,
)
from ..data.types import SIMPLE_TYPES
from ..errors import OperandError, UnknownNameError, counted, describe, suggestion

_FIXED: dict[str, Type] = {
    **SIMPLE_TYPES,
    "mmx": VectorType(i64, 1),
    "svcount": TargetExtensionType("aarch64.svcount"),
}
_FREE = {
    "any": "any type",
    "any_int": "an integer",
    "any_float": "a float",
    "any_vector": "a vector",
    "any_pointer": "a pointer",
    "any_pointers": "a vector of pointers",
}
_FLOATS_BY_BITS = {16: f16, 32: f32, 64: f64}


class Open(NamedTuple):
    """A type that depends on the overload. `parts` are a struct's fields or a vector's element."""

    kind: str
    number: int = 0
    factor: int = 0
    parts: tuple[Pattern, ...] = ()


Pattern: TypeAlias = Type | Open


class Intrinsic(NamedTuple):
    """All the overloads that go by one name."""

    name: str
    result: Pattern
    params: tuple[Pattern, ...]
    vararg: bool


@lru_cache(maxsize=1024)
def find_intrinsic(name: str) -> Intrinsic:
    """Look up a name that starts with `llvm.`; it may go on with the types of an overload."""
    found = _core.describe_intrinsic(name)
    if found is None:
        raise unknown_intrinsic(name)
    rows = iter(found[1])
    result, *params = (_read(row, rows) for row in rows)
    vararg = params[-1:] == [Open("vararg")]
    return Intrinsic(found[0], result, tuple(params[: len(params) - vararg]), vararg)


def unknown_intrinsic(name: str) -> UnknownNameError:
    """Make the error for a name that LLVM does not know."""
    short = name.removeprefix("llvm.")
    near = suggestion(short[:200], (each.removeprefix("llvm.") for each in _core.intrinsic_names()))
    return UnknownNameError(f"there is no intrinsic {describe(short)}{near}")


def _read(row: tuple[str, int, int], rows: Iterator[tuple[str, int, int]]) -> Pattern:
    match row:
        case "int", bits, _:
            return IntType(bits)
        case "pointer", address_space, _:
            return PointerType(address_space)
        case "vector", count, scalable:
            element = _read(next(rows), rows)
            assert isinstance(element, Type)
            return VectorType(element, count, bool(scalable))
        case "struct", count, _:
            return Open("struct", parts=tuple(_read(next(rows), rows) for _ in range(count)))
        case "lanes", number, _:
            return Open("lanes", number, parts=(_read(next(rows), rows),))
    return _FIXED.get(row[0]) or Open(*row)


@lru_cache(maxsize=4096)
def resolve(name: str, given: tuple[Type | None, ...], result: Type | None) -> FunctionType:
    """Return the signature that fits the types of the arguments; None is one without a type."""
    intrinsic = find_intrinsic(name)
    name, count = intrinsic.name, len(intrinsic.params)
    if len(given) < count or (len(given) > count and not intrinsic.vararg):
        arity = "at least " * intrinsic.vararg + counted(count, "argument")
        raise OperandError(f"{name} needs {arity} but got {len(given)}")

    roles = [f"argument {index + 1}" for index in range(count)] + ["its result"]
    places = list(
        zip(roles, [*intrinsic.params, intrinsic.result], [*given[:count], result], strict=True)
    )
    free: dict[int, Type] = {}
    for role, pattern, type in sorted(places, key=lambda place: _is_derived(place[1])):
        if type is not None and not _is_metadata(pattern):
            try:
                _bind(pattern, type, free)
            except OperandError:
                raise OperandError(f"{name} has no overload with {type} as {role}") from None

    types = []
    for role, pattern, type in places:
        try:
            wanted = _fill(pattern, free)
        except KeyError:
            if type is not None:
                role = "its result"
            how = "pass result=type" if role == "its result" else "write ll.const(type, value)"
            raise OperandError(f"nothing tells {name} the type of {role}; {how}") from None
        except OperandError:
            shown = ", ".join(map(str, free.values()))
            raise OperandError(f"{name} has no overload for {shown}") from None
        if needed := _unmet(pattern, wanted):
            # Blame the argument from which the type stems.
            role = next((each for each, _, own in places if own == wanted), role)
            raise OperandError(f"{name} needs {needed} as {role}, not {wanted}")
        if type is not None and str(type) != str(wanted) and not _is_metadata(pattern):
            raise OperandError(f"{name} needs {wanted} as {role}, not {type}")
        types.append(wanted)
    return FunctionType(types[-1], types[:-1], intrinsic.vararg)


def _is_metadata(pattern: Pattern) -> bool:
    """Any value can be wrapped as metadata."""
    return pattern == _FIXED["metadata"]


def _is_derived(pattern: Pattern) -> bool:
    return isinstance(pattern, Open) and pattern.kind not in (*_FREE, "same")


def _bind(pattern: Pattern, type: Type, free: dict[int, Type]) -> None:
    """Learn what `type` tells of the free types. What is known already stays."""
    if isinstance(pattern, Type):
        return
    kind, number, factor, parts = pattern
    if kind == "struct":
        fields: Sequence[Type] = getattr(type, "fields", None) or ()
        for part, field in sorted(
            zip(parts, fields, strict=False), key=lambda p: _is_derived(p[0])
        ):
            _bind(part, field, free)
    elif kind == "lanes":
        _bind(parts[0], _scalar(type), free)
    elif number in free:
        return
    elif not _is_derived(pattern):
        free[number] = type
    elif kind == "extended":
        free[number] = _scaled(type, bits=0.5)
    elif kind == "truncated":
        free[number] = _scaled(type, bits=2)
    elif kind == "part":
        free[number] = _scaled(type, lanes=factor)
    elif kind == "subdivided":
        free[number] = _scaled(type, bits=factor, lanes=1 / factor)


def _fill(pattern: Pattern, free: dict[int, Type]) -> Type:
    """Return the type for these free types. Raises `KeyError` if one that it needs is unknown."""
    if isinstance(pattern, Type):
        return pattern
    if pattern.kind == "struct":
        return StructType([_fill(part, free) for part in pattern.parts])
    base = free[pattern.number]
    match pattern.kind:
        case "lanes":
            return _with_element(base, _fill(pattern.parts[0], free))
        case "extended" if isinstance(_scalar(base), IntType):
            return _scaled(base, bits=2)
        case "truncated" if isinstance(base, IntType | VectorType):
            return _scaled(base, bits=0.5)
        case "part":
            return _scaled(base, lanes=1 / pattern.factor)
        case "subdivided":
            return _scaled(base, bits=1 / pattern.factor, lanes=pattern.factor)
        case "element" if isinstance(base, VectorType):
            return base.element
        case "as_int" if isinstance(base, VectorType):
            return _with_element(base, IntType(getattr(base.element, "bits", 0)))
    if _is_derived(pattern):
        raise OperandError(f"no {pattern.kind} type derives from {base}")
    return base


def _unmet(pattern: Pattern, type: Type) -> str | None:
    """Return what a free type must be, in words, if `type` is not that."""
    if isinstance(pattern, Type):
        return None
    if pattern.kind == "struct" and isinstance(type, StructType):
        pairs = zip(pattern.parts, type.fields or (), strict=True)
        return next((f"a struct with {need}" for pair in pairs if (need := _unmet(*pair))), None)
    fits = {
        "any_int": isinstance(_scalar(type), IntType),
        "any_float": isinstance(_scalar(type), FloatType),
        "any_vector": isinstance(type, VectorType),
        "any_pointer": isinstance(type, PointerType),
        "any_pointers": isinstance(type, VectorType) and isinstance(type.element, PointerType),
    }
    return None if fits.get(pattern.kind, True) else _FREE[pattern.kind]


def _scalar(type: Type) -> Type:
    return type.element if isinstance(type, VectorType) else type


def _with_element(model: Type, element: Type) -> Type:
    if isinstance(model, VectorType):
        return VectorType(element, model.count, model.scalable)
    return element


def _scaled(type: Type, bits: float = 1, lanes: float = 1) -> Type:
    """Multiply the width of a type's elements, and their number."""
    element = _scalar(type)
    if bits != 1:
        width = _whole(getattr(element, "bits", 0) * bits)
        if isinstance(element, IntType):
            element = IntType(width)
        elif element in _FLOATS_BY_BITS.values() and width in _FLOATS_BY_BITS:
            element = _FLOATS_BY_BITS[width]
        else:
            raise OperandError(f"{element} has no counterpart of {width} bits")
    if lanes == 1:
        return _with_element(type, element)
    if not isinstance(type, VectorType):
        raise OperandError(f"{type} has no lanes")
    return VectorType(element, _whole(type.count * lanes), type.scalable)


def _whole(number: float) -> int:
    if abs(number - round(number)) > 0.01:
        raise OperandError(f"{number} is not a whole number")
    return round(number)
