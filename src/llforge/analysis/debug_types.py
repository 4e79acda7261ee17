"""The types of debug info: their shapes, and their names as the source spells them."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

from .. import _core
from ..data import (
    DIBasicType,
    DICompositeType,
    DIDerivedType,
    DINamespace,
    DISubrange,
    DISubroutineType,
)
from ..ir import Metadata

# Valid debug info may still lead in a circle.
MAX_DEPTH = 48

_QUALIFIERS = {
    "DW_TAG_const_type": "const",
    "DW_TAG_volatile_type": "volatile",
    "DW_TAG_restrict_type": "restrict",
    "DW_TAG_atomic_type": "_Atomic",
    "DW_TAG_immutable_type": "immutable",
    "DW_TAG_LLVM_ptrauth_type": "__ptrauth",
}
_ALIASES = {*_QUALIFIERS, "DW_TAG_typedef", "DW_TAG_template_alias"}
_POINTERS = {
    "DW_TAG_pointer_type": "*",
    "DW_TAG_reference_type": "&",
    "DW_TAG_rvalue_reference_type": "&&",
}
_RECORDS = {
    "DW_TAG_structure_type": "struct",
    "DW_TAG_class_type": "class",
    "DW_TAG_union_type": "union",
}
_KEYWORDS = {**_RECORDS, "DW_TAG_enumeration_type": "enum"}


def fields_of(node: object) -> Any:
    """Return a node's data, or None for whatever else stands in its place."""
    return node.data if isinstance(node, Metadata) else None


class Member(NamedTuple):
    """A field or a base class. Offset and size are in bits; a size of 0 is that of the type."""

    name: str
    type: Metadata | None
    offset: int
    bits: int
    is_base: bool
    is_bit_field: bool
    is_last: bool


class Shape:
    """A type without its typedefs and qualifiers. An array's first `dimension`s are left out."""

    def __init__(self, node: object, dimension: int = 0) -> None:
        data = fields_of(node)
        for _ in range(MAX_DEPTH):
            if not isinstance(data, DIDerivedType) or data.tag not in _ALIASES:
                break
            node = data.base_type
            data = fields_of(node)
        self._node, self._data, self._dimension = node, data, dimension
        self.name: str = getattr(data, "name", "")
        self.kind = _kind_of(data)

    @cached_property
    def bits(self) -> int | None:
        """The size, if it is fixed."""
        size = getattr(self._data, "size", None)
        if not self._dimension:
            return size if isinstance(size, int) and size > 0 else None
        size = Shape(self._data.base_type).bits
        for count in self._counts[self._dimension :]:
            size = size * count if size and count else None
        return size

    @property
    def is_reference(self) -> bool:
        """Whether it is one of C++'s references."""
        return self.kind == "pointer" and self._data.tag != "DW_TAG_pointer_type"

    @property
    def inner(self) -> Shape:
        """What a pointer points to, or an array holds."""
        if self.kind == "array" and self._dimension + 1 < len(self._counts):
            return Shape(self._node, self._dimension + 1)
        return Shape(self._data.base_type)

    @property
    def count(self) -> int | None:
        """The length of an array, if it is fixed."""
        return self._counts[self._dimension]

    @cached_property
    def _counts(self) -> list[int | None]:
        return _counts_of(self._data)

    def members(self, start: int = 0, end: int = 1 << 63) -> list[Member]:
        """Return the members of a record that may overlap these bits, and its last one."""
        assert isinstance(self._node, Metadata)
        start, end = (min(max(bound, 0), 1 << 63) for bound in (start, end))
        rows = _core.debug_members(self._node.module, self._node, start, end)
        return [Member(*row) for row in rows]


def _kind_of(data: object) -> str:
    match data:
        case DIBasicType(encoding="DW_ATE_float"):
            return "float"
        case DIBasicType(tag="DW_TAG_base_type") | DICompositeType(tag="DW_TAG_enumeration_type"):
            return "integer"
        case DIDerivedType(tag=tag) if tag in _POINTERS:
            return "pointer"
        case DICompositeType(tag=tag) if tag in _RECORDS:
            return "record"
        case DICompositeType(tag="DW_TAG_array_type", data_location=None, bit_stride=None):
            # Fortran's arrays start at 1, and are laid out by columns.
            ranges = _dimensions(data)
            is_plain = all(
                isinstance(each, DISubrange) and each.lower_bound in (None, 0) and not each.stride
                for each in ranges
            )
            return "array" if ranges and is_plain else "other"
    return "other"


def _dimensions(array: DICompositeType[Any]) -> list[object]:
    elements = fields_of(array.elements)
    return [*map(fields_of, elements)] if isinstance(elements, tuple) else []


def _counts_of(array: DICompositeType[Any]) -> list[int | None]:
    counts = (getattr(each, "count", None) for each in _dimensions(array))
    return [count if isinstance(count, int) and count >= 0 else None for count in counts]


def type_name(node: object, syntax: str) -> str:
    """Return a type as `syntax` writes it, which is `"c"`, `"c++"` or `"rust"`."""
    speller = _Speller(syntax)
    return speller.in_rust(node) if syntax == "rust" else speller.declare(node, "")


class _Speller:
    def __init__(self, syntax: str) -> None:
        self._syntax = syntax
        self._nodes_left = 4 * MAX_DEPTH  # The parameters of function types may share their parts.

    def _read(self, node: object) -> Any:
        self._nodes_left -= 1
        return fields_of(node) if self._nodes_left > 0 else ...

    def in_rust(self, node: object) -> str:
        match data := self._read(node):
            case DICompositeType(tag="DW_TAG_array_type"):
                lengths = "".join(f"; {count}" for count in _counts_of(data))
                return f"[{self.in_rust(data.base_type)}{lengths}]"
            case DIDerivedType(name="", tag="DW_TAG_pointer_type"):
                return f"*const {self.in_rust(data.base_type)}"
        return "()" if data is None else getattr(data, "name", "") or "?"

    def declare(self, node: object, declarator: str, qualifiers: str = "") -> str:
        """Wrap `declarator` in the type, from the inside out, as C does."""
        data = self._read(node)
        grouped = f"({declarator})" if declarator[:1] not in ("", "[", "(") else declarator
        match data:
            case DIDerivedType(tag=tag) if tag in _QUALIFIERS:
                return self.declare(data.base_type, declarator, f"{qualifiers}{_QUALIFIERS[tag]} ")
            case DIDerivedType(tag=tag) if tag in _POINTERS or tag == "DW_TAG_ptr_to_member_type":
                sign = _POINTERS.get(tag) or f"{self.declare(data.extra_data, '')}::*"
                return self.declare(data.base_type, f"{sign}{qualifiers}{declarator}".strip())
            case DICompositeType(tag="DW_TAG_array_type"):
                lengths = "".join(f"[{'' if n is None else n}]" for n in _counts_of(data))
                return self.declare(data.base_type, grouped + lengths, qualifiers)
            case DISubroutineType():
                types = fields_of(data.types)
                result, *params = types if isinstance(types, tuple) and types else (None,)
                names = [self.declare(each, "") if each else "..." for each in params]
                listed = ", ".join(names) or "void" * (self._syntax == "c")
                return self.declare(result, f"{grouped}({listed})")
        space = " " * (declarator[:1] not in ("", "["))
        return f"{qualifiers}{self._base_name(data)}{space}{declarator}"

    def _base_name(self, data: Any) -> str:
        if data is None:
            return "void"
        name, keyword = getattr(data, "name", ""), _KEYWORDS.get(getattr(data, "tag", ""))
        if keyword and (self._syntax == "c" or not name):
            return f"{keyword} {name or '{...}'}"
        scope = self._read(getattr(data, "scope", None)) if self._syntax != "c" else None
        while isinstance(scope, DINamespace | DICompositeType):
            if scope.name and not getattr(scope, "export_symbols", False):
                name = f"{scope.name}::{name}"
            scope = self._read(scope.scope)
        return name or "?"
