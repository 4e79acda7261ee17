"""From JSON to data."""

from __future__ import annotations

import re
import struct
from binascii import a2b_base64
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from .. import data
from ..data import Local, MetadataRef
from ..data.base import MAX_NESTING, Data
from ..errors import Diagnostic, Error, OperandError, ParseError, describe, suggestion
from .collector import collector_paused
from .json_format import (
    CLASSES,
    FORMAT,
    VERSION,
    FieldType,
    Misfit,
    field_type_of,
    fields_of,
    unescape,
)

_DEEPEST = MAX_NESTING + 64
_SPELT: dict[str, Callable[[str], object]] = {
    "int": lambda digits: int(digits, 16),
    "float": lambda digits: struct.unpack(">d", bytes.fromhex(digits))[0],
    "bytes": lambda text: a2b_base64(text, strict_mode=True),
}


def from_json(text: str | bytes) -> data.Module:
    """Read what `to_json` wrote, in this release or an earlier one.

    Raises `ParseError`, with the path to the place. Whether the data is valid IR is for
    `from_data` to say.
    """
    if not isinstance(text, str | bytes | bytearray | memoryview):
        raise OperandError(f"expected JSON as str or bytes, not {describe(text)}")
    module: data.Module = read_document(text, data.Module)
    return module


@collector_paused()
def read_document(text: str | bytes, expected: type[Data]) -> Any:
    """Return the data in a JSON document, which must be of the class `expected`."""
    content = text.encode(errors="surrogatepass") if isinstance(text, str) else bytes(text)
    document = _parse(content.removeprefix(b"\xef\xbb\xbf"))
    reader = _Reader()
    steps: list[str | int] = []
    try:
        _check_header(document)
        for index, entry in enumerate(document.get("shared", ())):
            steps = [index, "shared"]
            reader.shared.append(reader.value(entry, field_type_of(Data), 0))
        steps = ["data"]
        return reader.value(document["data"], field_type_of(expected), 0)
    except Misfit as misfit:
        misfit.steps += steps
        raise ParseError(str(misfit)) from None


def _parse(content: bytes) -> Any:
    try:
        content.decode()
        return msgspec.json.decode(content)
    except RecursionError:
        raise ParseError(f"this JSON is nested more than {_DEEPEST} deep") from None
    except UnicodeDecodeError as error:
        reason, offset = "this JSON is not UTF-8", error.start
    except msgspec.MsgspecError as error:
        reason, _, where = str(error).partition(" (byte ")
        reason = reason.replace("Input data was truncated", "JSON is malformed: it ends too early")
        offset = int(where.rstrip(")")) if re.fullmatch(r"\d+\)", where) else len(content)
    line, column = content.count(b"\n", 0, offset) + 1, offset - content.rfind(b"\n", 0, offset)
    raise ParseError(reason, [Diagnostic("error", reason, "<json>", line, column)])


def _check_header(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Misfit(f'this is not a document of llforge, which has "format": "{FORMAT}"', "format")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise Misfit(f"expected the version of the format, not {describe(version)}", "version")
    if version > VERSION:
        reason = f"this is version {version} of the format, and this llforge reads up to {VERSION}"
        raise Misfit(f"{reason}; upgrade llforge", "version")
    for key in document.keys() - {"format", "version", "shared", "data", "$schema"}:
        raise Misfit(f"a document has no field {describe(key)}", key)
    if "data" not in document:
        raise Misfit('a document needs the field "data"')
    if not isinstance(document.get("shared", []), list):
        raise Misfit(f"expected a list, not {describe(document['shared'])}", "shared")


@cache
def _field_types(cls: type[Data]) -> dict[str, FieldType]:
    return {name: field.type for name, field in fields_of(cls).items()}


class _Reader:
    def __init__(self) -> None:
        self.shared: list[Data] = []

    def value(self, written: Any, field_type: FieldType, depth: int) -> Any:
        if depth > _DEEPEST:
            raise Misfit(f'this is nested more than {_DEEPEST} deep; move parts to "shared"')
        kind, value = type(written), written
        if kind is dict:
            name = written.get("class")
            # Two objects in three are references, so sound ones skip the general way.
            if name == "MetadataRef" and len(written) == 2 and depth < _DEEPEST:
                id = written.get("id")
                value = MetadataRef(id) if type(id) is int else self.instance(written, depth)
            elif name == "Local" and len(written) == 2 and depth < _DEEPEST:
                text = written.get("name")
                is_plain = type(text) is int or (type(text) is str and "\\" not in text)
                value = Local(text) if is_plain else self.instance(written, depth)  # type: ignore[arg-type]
            elif "class" in written:
                value = self.instance(written, depth)
            else:
                value = self.wrapped(written)
        elif kind is list:
            item_type, row = field_type.items, field_type.row
            if item_type is not None or (row and len(row) == len(written)):
                index = 0
                try:
                    for item in written:
                        written[index] = self.value(item, item_type or row[index], depth + 1)
                        index += 1
                except Misfit as misfit:
                    misfit.steps.append(index)
                    raise
                return tuple(written)
        elif kind is str:
            if "\\" in written:
                try:
                    value = unescape(written)
                except ValueError as error:
                    raise Misfit(str(error)) from None
            if field_type.keywords and value not in field_type.keywords:
                near = suggestion(value, field_type.keywords)
                raise Misfit(f"{describe(value)} is not a keyword that this field takes{near}")
        if type(value) not in field_type.exact:
            found = f"a {type(value).__name__}" if isinstance(value, Data) else describe(value)
            raise Misfit(f"expected {field_type}, not {found}")
        return value

    def instance(self, written: dict[str, Any], depth: int) -> Data:
        name = written.pop("class")
        try:
            cls = CLASSES[name]
        except (KeyError, TypeError):
            reason = f"there is no class {describe(name)}{suggestion(name, CLASSES)}"
            raise Misfit(reason, "class") from None
        types = _field_types(cls)
        depth += 1
        for key, field in written.items():
            field_type = types.get(key)
            if field_type is None:
                raise Misfit(f"{name} has no field {describe(key)}{suggestion(key, types)}", key)
            kind = type(field)
            if depth <= _DEEPEST and (
                kind in field_type.verbatim
                or (kind is str and field_type.takes_text and "\\" not in field)
            ):
                continue
            try:
                written[key] = self.value(field, field_type, depth)
            except Misfit as misfit:
                misfit.steps.append(key)
                raise
        try:
            return cls(**written)
        except (Error, TypeError) as error:
            for key, field in fields_of(cls).items():
                if field.is_required and key not in written:
                    raise Misfit(f"{name} needs the field {key!r}") from None
            raise Misfit(str(error)) from None

    def wrapped(self, written: dict[str, Any]) -> object:
        """Read a reference to a shared object, or a value that JSON has no form for."""
        if len(written) == 1:
            ((key, content),) = written.items()
            if key == "ref":
                if type(content) is not int or not 0 <= content < len(self.shared):
                    raise Misfit(
                        f'no earlier entry of "shared" has the index {describe(content)}', key
                    )
                return self.shared[content]
            if key in _SPELT:
                try:
                    return _SPELT[key](content)
                except (TypeError, ValueError, struct.error):
                    raise Misfit(f"{describe(content)} does not spell {key}", key) from None
        raise Misfit('an object needs the field "class"')
