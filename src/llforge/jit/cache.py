"""Compiled code kept on disk."""

from __future__ import annotations

import marshal
import os
from contextlib import suppress
from functools import cache
from typing import Any

from .. import _core
from ..data.arguments import as_int
from ..errors import FileError
from ..ir.files import StrPath, as_path, write_file
from ..worker.jobs import options as llvm_options

__all__ = ["CodeCache"]

_SUFFIX = ".llforge"
_CHECKSUM_SIZE = 32


class CodeCache:
    """A directory of compiled code, which any number of JITs and processes may share.

    When it passes `max_size` bytes, the entries that were used longest ago go. A damaged entry
    counts as missing.
    """

    def __init__(self, directory: StrPath, max_size: int = 1 << 30) -> None:
        self.directory = os.path.abspath(as_path(directory))
        """Where the entries lie."""
        self.max_size = as_int(max_size, 1, 1 << 62, "the size of a cache")
        """The most bytes that they may take."""
        self.hits = 0
        """How many look-ups through this object found an entry."""
        self.misses = 0
        """How many found none."""
        self._room = 0
        try:
            os.makedirs(self.directory, mode=0o700, exist_ok=True)
        except OSError as error:
            raise FileError(f"cannot keep a cache in {self.directory}: {error.strerror}") from None

    def _key(self, bitcode: bytes, *settings: object) -> str:
        options = {name: value for name, value in dict(llvm_options).items() if value is not None}
        return _digest(repr((_build(), options, settings)).encode(), bitcode).hex()

    def _load(self, key: str) -> Any:
        """Return what was stored under `key`, or None."""
        path, content = os.path.join(self.directory, key + _SUFFIX), b""
        with suppress(OSError), open(path, "rb") as file:
            content = file.read()
            os.utime(path)
        payload = memoryview(content)[_CHECKSUM_SIZE:]
        # The key is part of the checksum, so that one entry cannot pass for another.
        if content[:_CHECKSUM_SIZE] != _digest(key.encode(), payload):
            self.misses += 1
            return None
        self.hits += 1
        return marshal.loads(payload)

    def _store(self, key: str, value: Any) -> None:
        """A cache that cannot be written, as on a full disk, only costs time."""
        payload = marshal.dumps(value)
        content = _digest(key.encode(), payload) + payload
        if len(content) > self.max_size:
            return
        with suppress(OSError):
            os.makedirs(self.directory, mode=0o700, exist_ok=True)
            write_file(os.path.join(self.directory, key + _SUFFIX), content)
            self._room -= len(content)
            if self._room < 0:
                self._trim()

    def _trim(self) -> None:
        entries = []
        for entry in list(os.scandir(self.directory)):
            with suppress(OSError):  # Another process may have been quicker.
                if entry.name.endswith(_SUFFIX):
                    entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        size = sum(size for _, size, _ in entries)
        # Going a little below the limit spares a scan after every store.
        slack = self.max_size // 16
        goal = self.max_size - slack if size > self.max_size else size
        for _, entry_size, path in sorted(entries)[:-1]:
            if size > goal:
                with suppress(OSError):
                    os.unlink(path)
                size -= entry_size
        self._room = min(self.max_size - size, slack)

    def __repr__(self) -> str:
        return f"<CodeCache {self.directory!r}: {self.hits} hits, {self.misses} misses>"


def _digest(head: bytes, body: bytes | memoryview) -> bytes:
    import hashlib  # Slow to import.

    digest = hashlib.sha256(head)
    digest.update(body)
    return digest.digest()


@cache
def _build() -> object:
    """Tell this build of the core from others, without reading all of it."""
    status = os.stat(_core.__file__)
    return _core.LLVM_VERSION, status.st_size, status.st_mtime_ns
