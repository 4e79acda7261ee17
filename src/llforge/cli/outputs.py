"""Writing results: files whole or not at all, and nothing binary to a terminal."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable

from ..errors import FileError
from ..ir import Module
from ..ir.files import unwritable, write_file

_DESCRIPTORS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


def write_module(module: Module, path: str, form: str | None) -> None:
    """Write `"text"`, `"bitcode"` or `"json"`, or else the form that the path's suffix names."""
    match form or os.path.splitext(path)[1].lower():
        case "bitcode" | ".bc":
            write_binary(path, module.to_bitcode())
        case "json" | ".json":
            from ..codec import to_data, to_json  # Slow to import.

            write_text(path, to_json(to_data(module)) + "\n")
        case _:
            write_text(path, str(module))


def write_text(path: str, text: str) -> None:
    """Write UTF-8 whatever the locale, with the bytes of names as they came. `-` is stdout."""
    _write(path, text.encode(errors="surrogateescape"), is_binary=False)


def write_binary(path: str, content: bytes) -> None:
    """Write to anything but a terminal."""
    _write(path, content, is_binary=True)


def require_apart(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Raise if an output would take the place of an input, for results that are not IR."""
    sources = {os.path.realpath(path) for path in inputs if path != "-" and os.path.isfile(path)}
    for path in outputs:
        if path != "-" and os.path.realpath(path) in sources:
            raise FileError(f"cannot write {path}: it is an input too")


def is_plain_file(path: str) -> bool:
    """Whether writing to `path` makes or replaces a file, as opposed to a stream or a device."""
    try:
        return _descriptor_of(path) is None and _is_replaceable(path)
    except OSError:  # Writing will report it.
        return False


def _write(path: str, content: bytes, *, is_binary: bool) -> None:
    name = "standard output" if path == "-" else path
    try:
        descriptor = _descriptor_of(path)
        if descriptor is None and _is_replaceable(path):
            write_file(path, content)
            return
        with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
            if is_binary and file.isatty():
                raise OSError("binary data would garble the terminal; use -o FILE or a pipe")
            file.write(content)
    except (BrokenPipeError, FileError):
        raise
    except OSError as error:
        raise unwritable(name, error) from None


def _descriptor_of(path: str) -> int | None:
    """Opening one of these by name would truncate the file that the shell appends to."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path)
    descriptor = int(numbered[1]) if numbered else _DESCRIPTORS.get(path)
    if descriptor == 1 and sys.__stdout__ is None:  # Its number may have gone to another file.
        raise OSError("it is closed")
    return descriptor


def _is_replaceable(path: str) -> bool:
    try:
        return stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return bool(os.path.basename(path))
