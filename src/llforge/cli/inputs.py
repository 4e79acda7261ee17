"""Finding and reading modules, whose form is told by content."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator

from ..errors import ParseError
from ..ir import Module, load, parse
from ..ir.files import has_suffix
from ..ir.reading import read_input
from .reports import blaming, error_in

SUFFIXES = (".ll", ".bc", ".json")
_HEAD_SIZE = 1 << 16


def name_of(path: str) -> str:
    """Return what messages call an input."""
    return "<stdin>" if path == "-" else path


def read_module(path: str) -> Module:
    """Read and verify text, bitcode or JSON; `-` is standard input."""
    name = name_of(path)
    with blaming(name):
        if is_loadable(path):
            return load(path)
        content = read_bytes(path)
        return _from_json(content, name) if _is_json(content) else parse(content, name=name)


def is_loadable(path: str) -> bool:
    """Whether this is a plain file of text or bitcode, which `load` reads in any process."""
    if path == "-" or path.startswith(("/dev/", "/proc/")) or not os.path.isfile(path):
        return False
    return os.access(path, os.R_OK) and not _is_json(read_bytes(path, _HEAD_SIZE))


def with_directories_opened(paths: Iterable[str]) -> Iterator[str]:
    """Yield the paths, and in place of a directory all the IR below it, in the order of names."""
    for path in paths:
        is_directory = path != "-" and os.path.isdir(path)
        found = sorted(_files_below(path), key=os.fsencode) if is_directory else []
        yield from found or [path]


def read_found(path: str) -> Module:
    """Read what `with_directories_opened` gave, which is a directory only if that had no IR."""
    if path != "-" and os.path.isdir(path) and os.access(path, os.R_OK):
        raise error_in(path, "this directory holds no IR in a .ll, .bc or .json file")
    return read_module(path)


def _files_below(directory: str) -> Iterator[str]:
    # A directory that cannot be listed is passed on, to be reported as any unreadable file.
    failures: list[OSError] = []
    for folder, _, names in os.walk(directory, onerror=failures.append):
        paths = (os.path.join(folder, name) for name in names if has_suffix(name, *SUFFIXES))
        yield from (path for path in paths if not _is_foreign_json(path))
    yield from (failure.filename for failure in failures)


def _is_foreign_json(path: str) -> bool:
    """Build directories hold JSON of all kinds."""
    if not (has_suffix(path, ".json") and os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    return '"llforge"' not in _as_text(read_bytes(path))


def read_bytes(path: str, size: int | None = None) -> bytes:
    """Read a file or standard input, or only its start."""
    if path == "-" and sys.stdin is None:
        raise error_in(name_of(path), "standard input is closed")
    try:
        with open(0, "rb", closefd=False) if path == "-" else open(path, "rb") as file:
            return read_input(file, name_of(path)) if size is None else file.read(size)
    except OSError as error:
        raise error_in(name_of(path), f"cannot read this file: {error.strerror}") from None


def _as_text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), errors="replace")


def _is_json(content: bytes) -> bool:
    return _as_text(content[:_HEAD_SIZE]).lstrip().startswith(("{", "["))


def _from_json(content: bytes, name: str) -> Module:
    from ..codec import from_data, from_json  # Slow to import.

    try:
        text = content.decode(json.detect_encoding(content))
        return from_data(from_json(text))
    except UnicodeDecodeError as error:
        raise error_in(name, f"this JSON is not valid Unicode text: {error}") from None
    except ParseError as error:
        source_line = text.split("\n")[error.line - 1].rstrip("\r") if error.line else None
        raise error_in(name, error.message, error.line, error.column, source_line) from None
