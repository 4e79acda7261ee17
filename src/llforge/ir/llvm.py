"""LLVM itself."""

from __future__ import annotations

from .. import _core, worker

__all__ = ["LLVM_HAS_THREADS", "LLVM_VERSION", "set_llvm_option"]

LLVM_VERSION: tuple[int, int, int] = _core.LLVM_VERSION
"""The version of the LLVM that is linked in."""

LLVM_HAS_THREADS: bool = _core.LLVM_HAS_THREADS
"""Whether that LLVM was built for use from several threads."""


def set_llvm_option(name: str, value: str | int | float | bool = True) -> None:
    """Set one of LLVM's command-line options, such as `"x86-asm-syntax"`, here and in workers.

    It holds for the rest of the process, or until it is set again.
    """
    text = str(value).lower() if isinstance(value, bool) else str(value)
    worker.set_option(name.lstrip("-") if isinstance(name, str) else name, text)
