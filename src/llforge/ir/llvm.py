"""LLVM itself."""

from __future__ import annotations

from .. import _core, worker
from ..errors import Error, OperandError, describe
from .unsupported_options import why_unsupported

__all__ = ["LLVM_HAS_THREADS", "LLVM_VERSION", "demangle", "set_llvm_option"]

LLVM_VERSION: tuple[int, int, int] = _core.LLVM_VERSION
"""The version of the LLVM that is linked in."""

LLVM_HAS_THREADS: bool = _core.LLVM_HAS_THREADS
"""Whether that LLVM was built for use from several threads."""

# Back-references let a name's expansion grow exponentially, so longer ones go to a worker.
_LONGEST_HARMLESS_NAME = 80
_DEMANGLING_LIMITS = worker.Limits(timeout=10, memory=128 << 20)


def demangle(name: str) -> str:
    """Return a symbol of C++, Rust or MSVC as its source has it, as `llvm-cxxfilt` would.

    Any other name comes back as it is. So does one that LLVM cannot expand within 128 MB.

    Examples:
        >>> ll.demangle("_ZN5shape4areaEd")
        'shape::area(double)'
        >>> ll.demangle("?area@shape@@YANN@Z")
        'double __cdecl shape::area(double)'
        >>> ll.demangle("main")
        'main'
    """
    if not isinstance(name, str):
        raise OperandError(f"expected a symbol's name, not {describe(name)}")
    job = _core.Demangle(name=name)
    if len(name) <= _LONGEST_HARMLESS_NAME:
        return job.run_here() or name
    try:
        return (
            worker.run(job, failure=_TooLarge, doing="demangling", limits=_DEMANGLING_LIMITS)
            or name
        )
    except _TooLarge:
        return name


class _TooLarge(Error):
    """A name has ended the worker that was to demangle it."""


def set_llvm_option(name: str, value: str | int | float | bool | None = True) -> None:
    """Set one of LLVM's command-line options, such as `"x86-asm-syntax"`, here and in workers.

    It holds for the rest of the process, or until it is set again; an option that takes a list
    gains the new values. None brings back the default. Raises `OperandError` for an unknown name,
    a bad value, and an option that would have no effect in a library.
    """
    if not isinstance(name, str):
        raise OperandError(f"an option is given by its name, not by {describe(name)}")
    name = name.lstrip("-")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if (reason := why_unsupported(name)) is None:
        worker.set_option(name, None if value is None else text)
    elif value is not None and text not in ("false", "0"):  # It is off already.
        raise OperandError(f"llforge cannot honour LLVM's option {name!r}: {reason}")
