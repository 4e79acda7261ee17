"""The process around JIT code: its symbols, its output and its profiler."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from .. import _core
from ..errors import LinkError
from ..target.runtime_libraries import runtime_library_of

_PROCESS = 0
_COMPILER_HELPERS = _core.compiler_helpers()


def find_outside(name: str, libraries: Iterable[int]) -> int | None:
    """Return the address of a symbol in one of `libraries`, the process or a compiler's runtime."""
    if "\0" in name:
        return None
    for library in libraries:
        if address := _core.find_symbol(library, name):
            return address
    if address := _COMPILER_HELPERS.get(name) or _core.find_symbol(_PROCESS, name):
        return address
    if soname := runtime_library_of(name):
        with suppress(LinkError):
            return _core.find_symbol(_open_runtime(soname), name) or None
    return None


_open_runtime = cache(_core.open_library)


def flush_output() -> None:
    """Write out what Python has printed, so that what C prints comes after it."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except (AttributeError, ValueError, OSError):
        return


def tell_perf(functions: Iterable[tuple[str, int, int]]) -> None:
    """Add names, with their addresses and sizes, to the file in which `perf` looks for them."""
    lines = "".join(
        f"{start:x} {size:x} {' '.join(name.split())}\n" for name, start, size in functions
    )
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
    with (
        suppress(OSError),
        open(os.open(f"/tmp/perf-{os.getpid()}.map", flags, 0o600), "ab") as file,
    ):
        file.write(lines.encode(errors="replace"))


_core.export({"flush_output": flush_output})
