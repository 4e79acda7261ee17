"""The marks of a module that is instrumented for a profile."""

from __future__ import annotations

from ..ir import Module

VERSION = "__llvm_profile_raw_version"
FILE_NAME = "__llvm_profile_filename"
RUNTIME_HOOK = "__llvm_profile_runtime"
"""Only the runtime defines it, so that a program which lacks that does not link."""
HOW_TO_LINK = 'driver="clang" and flags=["-fprofile-generate"]'


def is_instrumented(module: Module) -> bool:
    """Whether it has counters from `profile_generate`, or from clang's `-fprofile-generate`."""
    version = module.get(VERSION)
    return version is not None and not version.is_declaration


def advice_on_runtime(complaint: str) -> str:
    """Return a line to add to a linker's complaint, if that is about the profile runtime."""
    if RUNTIME_HOOK not in complaint and "__llvm_profile_instrument_" not in complaint:
        return ""
    return (
        "\nthe code is instrumented for a profile, which outside the JIT needs clang's runtime; "
        f"link with {HOW_TO_LINK}"
    )
