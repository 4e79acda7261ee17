"""Which convention a module's target follows."""

from __future__ import annotations

import re

from ..errors import CompileError, OperandError, describe
from ..ir import Module
from ..ir.triples import UNSET_TRIPLES, host_triple, parse_triple
from .aarch64 import AArch64, Apple
from .shapes import Convention
from .system_v import SystemV
from .windows import MinGW, Windows

_BSDS = ("freebsd", "netbsd", "openbsd")


def convention_of(module: Module) -> type[Convention]:
    """Raise `CompileError` unless the target's rules are known here."""
    if not isinstance(module, Module):
        raise OperandError(f"expected a Module, not {describe(module)}")
    if re.search(r"(^|-)[AP]0*[1-9]", module.data_layout):
        raise CompileError(
            "llforge does not know how C passes arguments where the stack or the code has an "
            f"address space of its own, as in the layout {module.data_layout!r}"
        )
    triple = parse_triple(host_triple() if module.triple in UNSET_TRIPLES else module.triple)
    environment = "".join(triple.text.split("-")[3:4])
    match triple.architecture, triple.system:
        # x32 and ILP32 have other pointers, and Android on x86-64 another long double.
        case "x86_64", "linux" if not environment.startswith(("gnux32", "muslx32", "android")):
            return SystemV
        case "x86_64", system if system in ("macosx", *_BSDS):
            return SystemV
        case "x86_64", "windows" if environment.startswith(("msvc", "gnu")):
            return MinGW if environment == "gnu" else Windows
        case "aarch64", "linux" if "ilp32" not in environment:
            return AArch64
        case "aarch64", "macosx" | "ios":
            return Apple
    raise CompileError(
        f"llforge does not know how C passes arguments on {triple.text}; it knows x86-64 "
        "System V, AArch64 on Linux and Apple's systems, and Windows x64"
    )
