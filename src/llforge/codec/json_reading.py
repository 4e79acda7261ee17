"""From JSON to data.

`_Reader` can read any document. For speed, the core reads what plainly fits and leaves it the rest.
"""

from __future__ import annotations

import re
import struct
from binascii import a2b_base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from .. import _core, data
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
    with suppress(Error, TypeError):
        return _read_parts(document, expected, use_core=True)
    # The core keeps no path, so a faulty document is read again for the message.
    return _read_parts(document, expected, use_core=False)


def _read_parts(document: Any, expected: type[Data], *, use_core: bool) -> Any:
    reader = _Reader()
    read: Callable[[Any, FieldType], Any] = reader.value
    if use_core:
        read = _core.JsonReader(CLASSES, fields_of, reader.shared, reader.value).read
    steps: list[str | int] = []
    try:
        _check_header(document)
        for index, entry in enumerate(document.get("shared", ())):
            steps = [index, "shared"]
            reader.shared.append(read(entry, field_type_of(Data)))
        steps = ["data"]
        return read(document["data"], field_type_of(expected))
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


class _Reader:
    def __init__(self) -> None:
        self.shared: list[Data] = []

    def value(self, written: Any, field_type: FieldType, depth: int = 0) -> Any:
        kind, value = type(written), written
        if depth > _DEEPEST:
            raise Misfit(f'this is nested more than {_DEEPEST} deep; move parts to "shared"')
        if kind is dict:
            value = self.instance(written, depth) if "class" in written else self.wrapped(written)
        elif kind is list and (item_types := field_type.of_items(len(written))) is not None:
            items: list[Any] = []
            try:
                for item, item_type in zip(written, item_types, strict=True):
                    items.append(self.value(item, item_type, depth + 1))
            except Misfit as misfit:
                misfit.steps.append(len(items))
                raise
            return tuple(items)
        elif kind is str:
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
        written = written.copy()  # The document may be read again.
        name = written.pop("class")
        if not isinstance(name, str) or name not in CLASSES:
            raise Misfit(f"there is no class {describe(name)}{suggestion(name, CLASSES)}", "class")
        fields = fields_of(CLASSES[name])
        for key, field in written.items():
            if key not in fields:
                raise Misfit(f"{name} has no field {describe(key)}{suggestion(key, fields)}", key)
            try:
                written[key] = self.value(field, fields[key].type, depth + 1)
            except Misfit as misfit:
                misfit.steps.append(key)
                raise
        try:
            return CLASSES[name](**written)
        except (Error, TypeError) as error:
            for key, field in fields.items():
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
