"""The libraries beside libc and libm that a compiler's output may call unasked."""

from __future__ import annotations

from typing import NamedTuple


class RuntimeLibrary(NamedTuple):
    """A library's file, and how its symbols start."""

    soname: str
    prefixes: tuple[str, ...]


# Vector functions come before C++, since their names start alike.
_LIBRARIES = (
    RuntimeLibrary("libmvec.so.1", ("_ZGVb", "_ZGVc", "_ZGVd", "_ZGVe", "_ZGVn", "_ZGVs")),
    RuntimeLibrary("libatomic.so.1", ("__atomic_",)),
    RuntimeLibrary("libstdc++.so.6", ("_Z", "__cxa_", "__gxx_", "__dynamic_cast", "__once_proxy")),
)
_IN_LIBC = ("__cxa_atexit", "__cxa_finalize", "__cxa_at_quick_exit", "__cxa_thread_atexit_impl")
_LIBRARIES_OF_MACOS = (RuntimeLibrary("libc++.1.dylib", _LIBRARIES[-1].prefixes),)


def runtime_library_of(symbol: str, on_macos: bool = False) -> str | None:
    """Return the soname of the library that would define `symbol`, going by its name."""
    if symbol in _IN_LIBC:
        return None
    libraries = _LIBRARIES_OF_MACOS if on_macos else _LIBRARIES
    return next((soname for soname, prefixes in libraries if symbol.startswith(prefixes)), None)
