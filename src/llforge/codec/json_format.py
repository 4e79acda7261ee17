"""What the JSON form holds: its classes, and the type of each field, read from annotations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from msgspec import NODEFAULT, structs

from .. import data
from ..data.base import Data
from ..data.debug_nodes import M
from ..data.enums import Keyword
from ..data.instructions.base import V

FORMAT = "llforge"
VERSION = 1
LARGEST_NUMBER = 2**53 - 1
"""Beyond this, many readers of JSON round."""

_EXPORTED = {
    name: cls
    for name in data.__all__
    if isinstance(cls := getattr(data, name), type) and issubclass(cls, Data)
}
_BASES = {base for cls in _EXPORTED.values() for base in cls.__mro__[1:]}
CLASSES: dict[str, type[Data]] = {name: cls for name, cls in _EXPORTED.items() if cls not in _BASES}

_SCALARS = (NoneType, bool, int, float, str, bytes)
_OPERAND = (data.Operand, data.Instruction, bool, int, float)
_METADATA = (data.MetadataRef, data.DebugNode, data.DIArgList, *_OPERAND, str, NoneType)


class FieldType:
    """What a field may hold: one of `kinds`, any number of `items`, or a `row` of fixed length."""

    def __init__(
        self,
        kinds: tuple[type, ...],
        keywords: tuple[str, ...] = (),
        items: FieldType | None = None,
        row: tuple[FieldType, ...] = (),
    ) -> None:
        self.kinds, self.keywords, self.items, self.row = kinds, keywords, items, row
        concrete = (*CLASSES.values(), *Keyword.__subclasses__())
        # Looking up a value's own class is fast, and does not take a bool for an int.
        self.exact = frozenset(kinds).union(cls for cls in concrete if issubclass(cls, kinds))

    def of_items(self, count: int) -> Sequence[FieldType] | None:
        """Return the type of each of `count` items, or None if there cannot be that many."""
        if self.items is not None:
            return [self.items] * count
        return self.row if self.row and len(self.row) == count else None

    def __str__(self) -> str:
        words = [_WORDS.get(kind) or f"a {kind.__name__}" for kind in self.kinds]
        words += ["a list"] if self.items else [f"a list of {len(self.row)}"] if self.row else []
        return re.sub(r"\ba (?=[AEIOU])", "an ", " or ".join(words))


_WORDS = dict(
    zip(_SCALARS, ("null", "a boolean", "an integer", "a float", "a string", "bytes"), strict=True)
)

ANYTHING = FieldType(_METADATA)
"""The type of metadata, which may also hold any operand."""
ANYTHING.items = ANYTHING


class Field(NamedTuple):
    """A field of a class. `default` is `msgspec.NODEFAULT` if it is required."""

    type: FieldType
    default: Any

    @property
    def is_required(self) -> bool:
        """Whether the field has no default."""
        return self.default is NODEFAULT


@cache
def fields_of(cls: type[Data]) -> dict[str, Field]:
    """Return the fields of a class by name."""
    return {
        field.name: Field(field_type_of(field.type), field.default) for field in structs.fields(cls)
    }


@cache
def field_type_of(annotation: Any) -> FieldType:
    """Return the type of the values that a field with this annotation has once it is made."""
    kinds: list[type] = []
    keywords: list[str] = []
    items, row = None, tuple[FieldType, ...]()
    for choice in _choices(annotation):
        origin, arguments = get_origin(choice) or choice, get_args(choice)
        if choice in (Any, M):
            return ANYTHING
        if origin in (Sequence, Iterable):
            items = field_type_of(arguments[0])
        elif origin is tuple:
            row = tuple(map(field_type_of, arguments))
        elif origin is Literal or issubclass(origin, Keyword):
            kinds.append(str)
            keywords += map(str, arguments or origin)
        elif origin is not Mapping:
            kinds.append(origin)
    return FieldType(tuple(dict.fromkeys(kinds)), tuple(keywords), items, row)


def _choices(annotation: Any) -> Iterator[Any]:
    if annotation is V:
        yield from _OPERAND
    elif get_origin(annotation) in (Union, UnionType):
        for choice in get_args(annotation):
            yield from _choices(choice)
    else:
        yield annotation


_NEEDS_ESCAPE = re.compile("[\\\\\ud800-\udfff]")


def escape(text: str) -> str:
    r"""Write backslashes, and bytes that are not UTF-8, as IR does: `\5C`, `\FF`."""
    return _NEEDS_ESCAPE.sub(_escaped, text)


def _escaped(character: re.Match[str]) -> str:
    return f"\\{character[0].encode(errors='surrogateescape')[0]:02X}"


def unescape(text: str) -> str:
    """Undo `escape`; raises `ValueError` for a backslash that starts no escape."""
    if "\\" not in text:
        return text
    first, *rest = text.encode().split(b"\\")
    if not all(re.match(rb"[0-9A-Fa-f]{2}", part) for part in rest):
        raise ValueError(r"a backslash must be followed by two hex digits; \5C is a backslash")
    raw = first + b"".join(bytes([int(part[:2], 16)]) + part[2:] for part in rest)
    return raw.decode(errors="surrogateescape")


class Misfit(Exception):
    """A value that does not fit its place. The path to it is gathered on the way out."""

    def __init__(self, reason: str, *steps: str | int) -> None:
        super().__init__(reason)
        self.steps = list(steps)

    def __str__(self) -> str:
        path = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in reversed(self.steps))
        return f"{self.args[0]} (at ${path})"
