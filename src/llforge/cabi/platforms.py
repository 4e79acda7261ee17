"""Which convention a module's target follows."""

from __future__ import annotations

import re

from ..errors import CompileError, OperandError, describe
from ..ir import Module
from ..ir.triples import UNSET_TRIPLES, host_triple, parse_triple
from .aarch64 import AArch64, Apple
from .passing import Convention
from .system_v import Darwin, SystemV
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
    # Other variants have other pointers, as x32 does, or another long double, as Android on x86-64.
    match triple.architecture, triple.system, triple.abi_variant:
        case "x86_64", system, "" if system in ("linux", *_BSDS):
            return SystemV
        case "x86_64", "macosx", "":
            return Darwin
        case "x86_64", "windows", _ if triple.environment.startswith(("msvc", "gnu")):
            return MinGW if triple.abi_variant == "gnu" else Windows
        case "aarch64", "linux", variant if variant != "ilp32":
            return AArch64
        case "aarch64", "macosx" | "ios", _:
            return Apple
    raise CompileError(
        f"llforge does not know how C passes arguments on {triple.text}; it knows x86-64 "
        "System V, AArch64 on Linux and Apple's systems, and Windows x64"
    )
