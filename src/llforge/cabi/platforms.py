"""Which convention a module's target follows."""

from __future__ import annotations

import re
from functools import lru_cache

from ..data import ModuleFlag
from ..errors import CompileError, OperandError, describe
from ..ir import Module
from ..ir.triples import UNSET_TRIPLES, host_triple, parse_triple
from .aarch64 import AArch64, Apple
from .passing import Convention
from .riscv import LP64, LP64D, LP64E, LP64F
from .system_v import Darwin, SystemV
from .wasm import Emscripten, Wasm32
from .windows import MinGW, Windows

_BSDS = ("freebsd", "netbsd", "openbsd")
_WASI = ("wasi", "wasip1", "wasip2", "wasip3")
_RISCV = {each.recorded_abi: each for each in (LP64, LP64E, LP64F, LP64D)}
_ABI_FLAG = "target-abi"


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
        case "riscv64", system, _ if system in ("linux", "unknown", *_BSDS):
            return _riscv(module, triple.text)
        case "wasm32", system, _ if system in ("unknown", "emscripten", *_WASI):
            if (abi := getattr(module.target, "abi", "")) not in ("", "mvp"):
                raise CompileError(f"llforge does not know how C passes arguments in {abi!r}")
            return Emscripten if system == "emscripten" else Wasm32
    raise CompileError(
        f"llforge does not know how C passes arguments on {triple.text}; it knows x86-64 "
        "System V, AArch64 on Linux and Apple's systems, Windows x64, RISC-V 64 and wasm32"
    )


def record_convention(module: Module, convention: type[Convention]) -> None:
    """Name the ABI in the module as clang does, so that a target with another one refuses it."""
    if convention.recorded_abi and _ABI_FLAG not in module.flags:
        module.flags[_ABI_FLAG] = ModuleFlag("error", convention.recorded_abi)


def _riscv(module: Module, triple: str) -> type[Convention]:
    flag, of_target = module.flags.get(_ABI_FLAG), getattr(module.target, "abi", "")
    abi = flag.value if flag else of_target or _default_abi(triple)
    if not isinstance(abi, str) or abi not in _RISCV:
        raise CompileError(
            f"llforge does not know how C passes arguments in the ABI {describe(abi)}; "
            f"on {triple} it knows {', '.join(_RISCV)}"
        )
    if of_target not in ("", abi):
        raise CompileError(f"the module is for the ABI {abi!r}, but its target has {of_target!r}")
    return _RISCV[abi]


@lru_cache(maxsize=64)
def _default_abi(triple: str) -> str:
    from ..target import Target  # Slow to import, and no other architecture needs it.

    return Target(triple).abi
