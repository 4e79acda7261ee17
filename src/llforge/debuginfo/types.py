"""The types of a source language, as a debugger shows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ..data import (
    ArrayType,
    DIBasicType,
    DICompositeType,
    DIDerivedType,
    DIEnumerator,
    DISubrange,
    FloatType,
    IntType,
    StructType,
    Type,
    const,
    i1,
    ptr,
)
from ..data.arguments import as_int, as_pairs
from ..errors import OperandError, describe, suggestion
from ..ir import Metadata, Module
from ..ir.triples import host_triple
from ..target import DataLayout, Target

Fields: TypeAlias = "Mapping[str, DebugType] | Iterable[tuple[str, DebugType]]"

_ENCODINGS = ("signed", "unsigned", "signed_char", "unsigned_char", "boolean", "float", "UTF")


class DebugType:
    """A source type: `node` describes it, and `ir_type` is what its values are in IR."""

    def __init__(
        self, name: str, node: Metadata, ir_type: Type | None, signed: bool = True
    ) -> None:
        self.name, self.node, self._ir_type, self._signed = name, node, ir_type, signed

    @property
    def ir_type(self) -> Type:
        """The type of its values in IR."""
        if self._ir_type is None:
            raise OperandError(
                f"{self.name} has no fields yet; until then, only a pointer can refer to it"
            )
        return self._ir_type

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {self._ir_type or 'incomplete'}>"


class RecordType(DebugType):
    """A struct or union. It can be pointed to before it has fields, and so be recursive."""

    def __init__(self, types: Types, tag: str, name: str) -> None:
        declaration = DICompositeType[Any](tag, name, flags=["DIFlagFwdDecl"])
        super().__init__(name, types.module.add_metadata(declaration), None)
        self._types, self._tag = types, tag
        self._pointer: DebugType | None = None

    def define(self, fields: Fields, *, packed: bool = False) -> None:
        """Give it its fields, which are laid out as LLVM lays out a struct of their types."""
        if self._ir_type is not None:
            raise OperandError(f"{self.name} has its fields already")
        types, layout = self._types, self._types._layout
        members = [(name, types._complete(type)) for name, type in as_pairs(fields, "fields")]
        ir_types = [type.ir_type for _, type in members]
        if self._tag == "DW_TAG_union_type":
            align = 1 if packed else max(map(layout.align_of, ir_types), default=1)
            words = -(-max(map(layout.size_of, ir_types), default=0) // align)
            ir_type = StructType([ArrayType(IntType(align * 8), words)])
            offsets = [0] * len(members)
        else:
            ir_type = StructType(ir_types, packed)
            offsets = [layout.offset_of(ir_type, index) for index in range(len(members))]
        elements = [
            DIDerivedType[Any](
                "DW_TAG_member",
                name,
                base_type=type.node,
                size=types._bits(type.ir_type),
                offset=offset * 8,
            )
            for (name, type), offset in zip(members, offsets, strict=True)
        ]
        self.node = types.module.add_metadata(
            DICompositeType[Any](self._tag, self.name, size=types._bits(ir_type), elements=elements)
        )
        self._ir_type = ir_type
        if self._pointer:
            self._pointer.node.update(base_type=self.node)


class Types:
    """The part of `DebugInfo` that describes types."""

    def __init__(self, module: Module) -> None:
        if not isinstance(module, Module):
            raise OperandError(f"expected a Module, not {describe(module)}")
        self.module = module
        """The module that is described."""
        self._layout = DataLayout(
            module.data_layout or str(Target(module.triple or host_triple()).layout)
        )

    def basic_type(self, name: str, ir_type: Type, encoding: str | None = None) -> DebugType:
        """Describe a number. By default an integer is `"signed"`, and an `i1` is `"boolean"`.

        The other encodings are `"unsigned"`, `"signed_char"`, `"unsigned_char"`, `"UTF"` and
        `"float"`.
        """
        if not isinstance(ir_type, IntType | FloatType):
            raise OperandError(f"a basic type is an integer or a float, not {describe(ir_type)}")
        is_float = isinstance(ir_type, FloatType)
        encoding = encoding or ("float" if is_float else "boolean" if ir_type == i1 else "signed")
        if encoding not in _ENCODINGS:
            hint = suggestion(encoding, _ENCODINGS) or f"; there are {', '.join(_ENCODINGS)}"
            raise OperandError(f"there is no encoding {describe(encoding)}{hint}")
        node = DIBasicType[Any](name, self._bits(ir_type), f"DW_ATE_{encoding}")
        return DebugType(
            name, self.module.add_metadata(node), ir_type, encoding.startswith("signed")
        )

    def pointer_type(self, pointee: DebugType | None = None) -> DebugType:
        """Describe a pointer to `pointee`, or to anything."""
        if isinstance(pointee, RecordType) and self._own(pointee) and pointee._pointer:
            return pointee._pointer
        base = None if pointee is None else self._own(pointee).node
        data = DIDerivedType[Any]("DW_TAG_pointer_type", base_type=base, size=self._bits(ptr))
        # Only a distinct node can be changed, and this one is once the record is defined.
        node = self.module.add_metadata(data, distinct=isinstance(pointee, RecordType))
        pointer = DebugType(f"{pointee.name if pointee else 'void'} *", node, ptr)
        if isinstance(pointee, RecordType):
            pointee._pointer = pointer
        return pointer

    def array_type(self, element: DebugType, count: int) -> DebugType:
        """Describe `count` elements in a row."""
        ir_type = ArrayType(self._complete(element).ir_type, count)
        node = DICompositeType[Any](
            "DW_TAG_array_type",
            base_type=element.node,
            size=self._bits(ir_type),
            elements=[DISubrange[Any](count=ir_type.count)],
        )
        return DebugType(f"{element.name}[{count}]", self.module.add_metadata(node), ir_type)

    def struct_type(
        self, name: str, fields: Fields | None = None, *, packed: bool = False
    ) -> RecordType:
        """Describe a struct. Without `fields` it is opaque until `define` gives them."""
        return self._record("DW_TAG_structure_type", name, fields, packed)

    def union_type(self, name: str, fields: Fields | None = None) -> RecordType:
        """Describe a union. Without `fields` it is opaque until `define` gives them."""
        return self._record("DW_TAG_union_type", name, fields, False)

    def _record(self, tag: str, name: str, fields: Fields | None, packed: bool) -> RecordType:
        record = RecordType(self, tag, name)
        if fields is not None:
            record.define(fields, packed=packed)
        elif packed:
            raise OperandError("an opaque struct cannot be packed; pass packed to define")
        return record

    def enum_type(self, name: str, base: DebugType, members: Mapping[str, int]) -> DebugType:
        """Describe an integer of the type `base` whose values have names."""
        ir_type = self._complete(base).ir_type
        if not isinstance(ir_type, IntType):
            raise OperandError(f"an enum is based on an integer type, not on {base.name}")
        least = -(1 << ir_type.bits - 1) if base._signed else 0
        most = least + (1 << ir_type.bits) - 1
        elements = [
            DIEnumerator(
                member, const(ir_type, as_int(value, least, most, str(member))), not base._signed
            )
            for member, value in as_pairs(members, "members")
        ]
        node = DICompositeType[Any](
            "DW_TAG_enumeration_type",
            name,
            base_type=base.node,
            size=self._bits(ir_type),
            elements=elements,
        )
        return DebugType(name, self.module.add_metadata(node), ir_type, base._signed)

    def typedef(self, name: str, base: DebugType) -> DebugType:
        """Give a type another name."""
        node = DIDerivedType[Any]("DW_TAG_typedef", name, base_type=self._complete(base).node)
        return DebugType(name, self.module.add_metadata(node), base.ir_type, base._signed)

    def _bits(self, ir_type: Type) -> int:
        return self._layout.size_of(ir_type) * 8

    def _own(self, type: object) -> DebugType:
        if not isinstance(type, DebugType):
            raise OperandError(
                f"expected a debug type, such as basic_type gives, not {describe(type)}"
            )
        if type.node.module != self.module:
            raise OperandError(f"the debug type {type.name} belongs to another module")
        return type

    def _complete(self, type: object) -> DebugType:
        own = self._own(type)
        own.ir_type  # noqa: B018  It raises for a record without fields.
        return own
