"""Reads a C compiler's command line for linking, as the built-in linker takes it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..errors import LinkError, describe

_WITH_VALUE = ("-L", "-l", "-T", "-e", "-u", "-z")
_FOR_LLD = {"-s": "--strip-all", "-rdynamic": "--export-dynamic"}
# A C compiler does nothing with these when it only links. Threads are in libc, or found unasked.
_NO_EFFECT = re.compile(r"-(g\w*|O\w*|f(PIC|pic|PIE|pie)|w|pthread|fuse-ld=(lld|builtin))")


@dataclass
class Request:
    """What a command line asks for."""

    arguments: list[str] = field(default_factory=list)
    """Files and options for lld, in their order."""
    is_shared: bool = False
    is_pie: bool = True
    is_static: bool = False
    has_start_files: bool = True
    has_default_libraries: bool = True
    sysroot: str | None = None

    def has_option(self, *names: str) -> bool:
        """Whether lld gets one of these options, which are named without their dashes."""
        given = (word.lstrip("-").partition("=")[0] for word in self.arguments if word[:1] == "-")
        return any(name in names for name in given)


def read_flags(words: Iterable[str]) -> Request:
    """Raise `LinkError` for a flag that only a real C compiler could honour."""
    request, rest = Request(), iter(words)

    def value_of(flag: str) -> str:
        if (value := next(rest, None)) is None:
            raise LinkError(f"the flag {flag} needs a value")
        return value

    for word in rest:
        if word == "-Xlinker":
            request.arguments.append(value_of(word))
        elif word.startswith("-Wl,"):
            request.arguments += word.split(",")[1:]
        elif word in ("-L", "-l"):
            request.arguments.append(word + value_of(word))
        elif word in _WITH_VALUE:
            request.arguments += [word, value_of(word)]
        elif word in ("-shared", "--shared"):
            request.is_shared = True
        elif word in ("-pie", "-no-pie"):
            request.is_pie = word == "-pie"
        elif word in ("-static", "--static"):
            request.is_static = True
        elif word in ("-nostdlib", "-nostartfiles", "-nodefaultlibs"):
            request.has_start_files &= word == "-nodefaultlibs"
            request.has_default_libraries &= word == "-nostartfiles"
        elif word.partition("=")[0] == "--sysroot":
            request.sysroot = word.partition("=")[2] if "=" in word else value_of(word)
        elif word in _FOR_LLD:
            request.arguments.append(_FOR_LLD[word])
        elif word.startswith(("--", "-L", "-l", "-T")) or not word.startswith("-"):
            request.arguments.append(word)
        elif not _NO_EFFECT.fullmatch(word):
            raise LinkError(
                f"the built-in linker does not take the flag {describe(word)}; "
                "give an option of lld as -Wl,OPTION, or link with a C compiler as driver="
            )
    if any("\0" in word for word in request.arguments):
        raise LinkError("an argument of the linker cannot hold a null character")
    if request.has_option("o", "output"):
        raise LinkError("the flags cannot name the output; it is given as path")
    return request
