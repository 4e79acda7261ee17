"""From data to JSON.

`_Writer` can write any data. For speed, the core writes what plainly fits and leaves it the rest.
"""

from __future__ import annotations

import struct
from binascii import b2a_base64
from contextlib import suppress
from typing import Any

import msgspec

from .. import _core, data
from ..data.base import Data
from ..errors import OperandError, describe
from .collector import collector_paused
from .json_format import FORMAT, LARGEST_NUMBER, VERSION, FieldType, Misfit, escape, fields_of
from .walking import COMPOSITE_CONSTANTS, data_within, post_order

# These come many times over, so each is written once, in the document's "shared" list.
_SHARED = (data.Type, data.Attribute, data.StringAttribute, data.ConstantData, *COMPOSITE_CONSTANTS)
# Outside their usual places, it matters whether two of these are one object.
_WITH_IDENTITY = (data.Instruction, data.DebugNode)
_HOMES: dict[type, type] = {
    data.Block: data.Instruction,
    data.ConstantExpr: data.Instruction,
    data.MetadataNode: data.DebugNode,
}
_DEEPEST = 24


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
    return _write_with_core(value) or _write_without_core(value)


def _write_with_core(value: Data) -> bytes | None:
    """Return None for data that is faulty or very deep.

    A message needs the path, and the sharing of deep data needs to know which operands came before.
    The core keeps neither.
    """
    writer = _Writer()
    with suppress(Misfit):
        body = _core.write_json(
            value, fields_of, _stands_in_place, writer.encoded, _DEEPEST, LARGEST_NUMBER
        )
        if not writer.went_deep:
            return writer.document(msgspec.Raw(body))
    return None


def _write_without_core(value: Data) -> bytes:
    writer = _Writer()
    try:
        return writer.document(writer.instance(value, 0))
    except Misfit as misfit:
        misfit.steps.append("data")
        raise OperandError(f"this data cannot be stored: {misfit}") from None


def _stands_in_place(kind: type, holder: type) -> bool:
    """Whether `kind` is a data class whose objects are not shared, in a field of a `holder`."""
    if issubclass(kind, _WITH_IDENTITY):
        return issubclass(kind, _HOMES.get(holder, ()))
    return issubclass(kind, Data) and not issubclass(kind, _SHARED)


class _Writer:
    def __init__(self) -> None:
        self.shared: list[msgspec.Raw] = []
        self.by_text: dict[bytes, dict[str, int]] = {}
        self.by_id: dict[int, dict[str, Any]] = {}
        self.went_deep = False

    def document(self, body: object) -> bytes:
        parts = {"format": FORMAT, "version": VERSION, "shared": self.shared, "data": body}
        return msgspec.json.encode(parts)

    def encoded(self, value: Any, field_type: FieldType, holder: type, depth: int) -> bytes:
        return msgspec.json.encode(self.value(value, field_type, _HOMES.get(holder, ()), depth))

    def value(self, value: Any, field_type: FieldType, home: Any, depth: int) -> Any:
        kind = type(value)
        if kind is tuple and (item_types := field_type.of_items(len(value))) is not None:
            items: list[Any] = []
            try:
                for item, item_type in zip(value, item_types, strict=True):
                    items.append(self.value(item, item_type, home, depth + 1))
            except Misfit as misfit:
                misfit.steps.append(len(items))
                raise
            return items
        if kind not in field_type.exact:
            if field_type.kinds == (bool,) and isinstance(value, int | None):
                return bool(value)
            raise Misfit(f"expected {field_type}, not {describe(value)}")
        if not isinstance(value, Data):
            return _scalar(value)
        if id(value) in self.by_id and not isinstance(value, home):
            return self.by_id[id(value)]
        if depth > _DEEPEST:
            self.went_deep = True
            # All that lies beneath is shared, innermost first, so that nothing recurses.
            for part in post_order([value], self.unshared_within):
                self.share(part, 0)
            return self.by_id[id(value)]
        if isinstance(value, _SHARED) or (
            isinstance(value, _WITH_IDENTITY) and not isinstance(value, home)
        ):
            return self.share(value, depth)
        written = self.instance(value, depth)
        if isinstance(value, data.Operand):
            self.by_id[id(value)] = written
        return written

    def instance(self, value: Data, depth: int) -> dict[str, Any]:
        kind = type(value)
        written: dict[str, Any] = {"class": kind.__name__}
        home = _HOMES.get(kind, ())
        for name, (field_type, default) in fields_of(kind).items():
            field = getattr(value, name)
            if field is not default and (type(field) is not type(default) or field != default):
                try:
                    written[name] = self.value(field, field_type, home, depth + 1)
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
