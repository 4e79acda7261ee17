"""From data to JSON."""

from __future__ import annotations

import struct
from binascii import b2a_base64
from functools import cache
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from .. import data
from ..data import MetadataRef
from ..data.base import Data
from ..errors import OperandError, describe
from .collector import collector_paused
from .json_format import (
    FORMAT,
    LARGEST_NUMBER,
    SCALARS,
    VERSION,
    FieldType,
    Misfit,
    escape,
    fields_of,
)
from .walking import COMPOSITE_CONSTANTS, data_within, post_order

# These come many times over, so each is written once, in the document's "shared" list.
_SHARED = (data.Type, data.Attribute, data.StringAttribute, data.ConstantData, *COMPOSITE_CONSTANTS)
# Outside their usual places, it matters whether two of these are one object.
_HOMES = {
    data.Block: data.Instruction,
    data.ConstantExpr: data.Instruction,
    data.MetadataNode: data.DebugNode,
}
_WITH_IDENTITY = (data.Instruction, data.DebugNode)
_DEEPEST = 24
_SCALAR_CLASSES = FieldType(SCALARS).exact


class _Layout(NamedTuple):
    """How the objects of one class are written."""

    class_name: str
    is_shared: bool
    has_identity: bool
    is_operand: bool
    home: Any
    defaults: tuple[Any, ...]
    fields: tuple[tuple[str, FieldType, Any], ...]


def to_json(module: data.Module, *, indent: int = 0) -> str:
    """Return a module's data as JSON, on one line unless `indent` is given."""
    if not isinstance(module, data.Module):
        hint = "; call to_data first" if hasattr(module, "to_bitcode") else ""
        raise OperandError(f"expected a llforge.data.Module, not {describe(module)}{hint}")
    if not isinstance(indent, int) or not 0 <= indent <= 16:
        raise OperandError(f"indent must be from 0 to 16, not {describe(indent)}")
    document = write_document(module)
    return (msgspec.json.format(document, indent=indent) if indent else document).decode()


@collector_paused()
def write_document(value: Data) -> bytes:
    """Return the JSON document of any data."""
    writer = _Writer()
    try:
        body = writer.instance(value, 0)
    except Misfit as misfit:
        misfit.steps.append("data")
        raise OperandError(f"this data cannot be stored: {misfit}") from None
    document = {"format": FORMAT, "version": VERSION, "shared": writer.shared, "data": body}
    return msgspec.json.encode(document)


class _Writer:
    def __init__(self) -> None:
        self.shared: list[msgspec.Raw] = []
        self.by_text: dict[bytes, dict[str, int]] = {}
        self.by_id: dict[int, dict[str, Any]] = {}

    def value(self, value: Any, field_type: FieldType, home: Any, depth: int) -> Any:
        kind = type(value)
        if kind is tuple:
            item_type, row = field_type.items, field_type.row
            if item_type is not None or (row and len(row) == len(value)):
                items: list[Any] = []
                try:
                    for item in value:
                        items.append(
                            self.value(item, item_type or row[len(items)], home, depth + 1)
                        )
                except Misfit as misfit:
                    misfit.steps.append(len(items))
                    raise
                return items
        if kind not in field_type.exact:
            if field_type.kinds == (bool,) and isinstance(value, int | None):
                return bool(value)
            raise Misfit(f"expected {field_type}, not {describe(value)}")
        if kind is str and value.isascii() and "\\" not in value:
            return value
        if kind in _SCALAR_CLASSES:
            return _scalar(value)
        written = self.by_id.get(id(value))
        if written is not None and not (home and isinstance(value, home)):
            return written
        if depth > _DEEPEST:
            # All that lies beneath is shared, innermost first, so that nothing recurses.
            for part in post_order([value], self.unshared_within):
                self.share(part, 0)
            return self.by_id[id(value)]
        # Half of all objects, where there is debug info.
        if kind is MetadataRef and type(value.id) is int and 0 <= value.id <= LARGEST_NUMBER:
            return {"class": "MetadataRef", "id": value.id}
        layout = _layout(kind)
        if layout.is_shared or (layout.has_identity and not isinstance(value, home)):
            return self.share(value, depth)
        written = self.instance(value, depth)
        if layout.is_operand:
            self.by_id[id(value)] = written
        return written

    def instance(self, value: Data, depth: int) -> dict[str, Any]:
        class_name, _, _, _, home, defaults, fields = _layout(type(value))
        written: dict[str, Any] = {"class": class_name}
        values = astuple(value)
        depth += 1
        for index in compress(count(), map(is_not, values, defaults)):
            field = values[index]
            name, field_type, default = fields[index]
            kind = type(field)
            if kind is type(default) and field == default:
                continue
            if kind in field_type.exact and (
                (kind is int and 0 <= field <= LARGEST_NUMBER)
                or (kind is str and field.isascii() and "\\" not in field)
                or kind is bool
            ):
                written[name] = field
                continue
            try:
                written[name] = self.value(field, field_type, home, depth)
            except Misfit as misfit:
                misfit.steps.append(name)
                raise
        return written

    def unshared_within(self, value: Data) -> list[Data]:
        return [part for part in data_within(value) if id(part) not in self.by_id]

    def share(self, value: Data, depth: int) -> dict[str, Any]:
        text = msgspec.json.encode(self.instance(value, depth))
        if isinstance(value, _WITH_IDENTITY) or text not in self.by_text:
            self.by_text[text] = {"ref": len(self.shared)}
            self.shared.append(msgspec.Raw(text))
        reference = self.by_id[id(value)] = self.by_text[text]
        return reference


@cache
def _layout(kind: type[Data]) -> _Layout:
    fields = tuple((name, *field) for name, field in fields_of(kind).items())
    defaults = tuple(default for _, _, default in fields)
    return _Layout(
        kind.__name__,
        is_shared=issubclass(kind, _SHARED),
        has_identity=issubclass(kind, _WITH_IDENTITY),
        is_operand=issubclass(kind, data.Operand),
        home=_HOMES.get(kind, ()),
        defaults=defaults,
        fields=fields,
    )


def _scalar(value: Any) -> Any:
    if isinstance(value, str):
        try:
            return escape(value)
        except UnicodeError:
            raise Misfit(f"{describe(value)} holds a surrogate that stands for no byte") from None
    if isinstance(value, int) and abs(value) > LARGEST_NUMBER:
        return {"int": hex(value)}
    if isinstance(value, float):
        return {"float": struct.pack(">d", value).hex()}
    if isinstance(value, bytes):
        return {"bytes": b2a_base64(value, newline=False).decode()}
    return value
