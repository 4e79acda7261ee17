"""The JSON Schema of the format, made from the same field types that reading checks."""

from __future__ import annotations

from types import NoneType
from typing import Any

import msgspec

from .. import data
from ..data.base import Data
from .json_format import ANYTHING, CLASSES, FORMAT, LARGEST_NUMBER, VERSION, FieldType, fields_of

Schema = dict[str, Any]


def json_schema() -> Schema:
    """Return the JSON Schema, of draft 2020-12, that all documents from `to_json` satisfy."""
    definitions: Schema = {
        "text": {"type": "string", "pattern": r"^[^\\]*(\\[0-9A-Fa-f]{2}[^\\]*)*$"},
        "integer": {
            "anyOf": [
                {"type": "integer", "minimum": -LARGEST_NUMBER, "maximum": LARGEST_NUMBER},
                _wrapper("int", {"type": "string", "pattern": "^-?0x[0-9a-f]+$"}),
            ]
        },
        "float": _wrapper("float", {"type": "string", "pattern": "^[0-9a-f]{16}$"}),
        "bytes": _wrapper("bytes", {"type": "string", "contentEncoding": "base64"}),
        "ref": _wrapper("ref", {"type": "integer", "minimum": 0}),
    }
    definitions["metadata"] = _choice(ANYTHING, definitions)
    definitions |= {name: _class(cls, definitions) for name, cls in CLASSES.items()}
    properties = {
        "$schema": {"type": "string"},
        "format": {"const": FORMAT},
        "version": {"const": VERSION},
        "shared": {"type": "array", "items": _family(Data, definitions)},
        "data": _link(data.Module.__name__),
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"An LLVM module, in version {VERSION} of llforge's format",
        **_object(properties, ["format", "version", "data"]),
        "$defs": dict(sorted(definitions.items())),
    }


def _link(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _object(properties: Schema, required: list[str]) -> Schema:
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _wrapper(key: str, content: Schema) -> Schema:
    return _object({key: content}, [key])


_SCALARS = {
    NoneType: {"type": "null"},
    bool: {"type": "boolean"},
    int: _link("integer"),
    float: _link("float"),
    str: _link("text"),
    bytes: _link("bytes"),
}


def _class(cls: type[Data], definitions: Schema) -> Schema:
    properties: Schema = {"class": {"const": cls.__name__}}
    for name, field in fields_of(cls).items():
        default = {} if field.is_required else {"default": _default(field.default)}
        properties[name] = _schema_of(field.type, definitions) | default
    required = [name for name, field in fields_of(cls).items() if field.is_required]
    return _object(properties, ["class", *required])


def _default(value: Any) -> Any:
    if not isinstance(value, Data):
        return list(value) if isinstance(value, tuple) else msgspec.to_builtins(value)
    fields = msgspec.structs.asdict(value)
    return {"class": type(value).__name__} | {name: _default(each) for name, each in fields.items()}


def _schema_of(field_type: FieldType, definitions: Schema) -> Schema:
    return _link("metadata") if field_type is ANYTHING else _choice(field_type, definitions)


def _choice(field_type: FieldType, definitions: Schema) -> Schema:
    choices = [_SCALARS.get(kind) or _family(kind, definitions) for kind in field_type.kinds]
    if field_type.keywords:
        choices[field_type.kinds.index(str)] = {"enum": list(field_type.keywords)}
    if any(issubclass(kind, Data) for kind in field_type.kinds):
        choices.insert(0, _link("ref"))
    if field_type.items:
        choices.append({"type": "array", "items": _schema_of(field_type.items, definitions)})
    elif field_type.row:
        row = [_schema_of(each, definitions) for each in field_type.row]
        choices.append({"type": "array", "prefixItems": row, "minItems": len(row), "items": False})
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _family(base: type, definitions: Schema) -> Schema:
    """Define an object of any class beneath `base`; only the class that it names is tried."""
    if base.__name__ not in CLASSES and base.__name__ not in definitions:
        names = [name for name, cls in CLASSES.items() if issubclass(cls, base)]
        cases = [
            {"if": {"properties": {"class": {"const": name}}}, "then": _link(name)}
            for name in names
        ]
        definitions[base.__name__] = {
            "if": {
                "type": "object",
                "properties": {"class": {"enum": names}},
                "required": ["class"],
            },
            "then": {"allOf": cases},
            "else": False,
        }
    return _link(base.__name__)
