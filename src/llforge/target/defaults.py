"""The CPU, features, ABI and relocation model that clang chooses for a triple."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from .. import _core
from ..ir.triples import Triple

_APPLE = ("macosx", "darwin", "ios", "tvos", "watchos", "xros", "driverkit")
_ARM = ("arm", "armeb", "thumb", "thumbeb")

_CPUS = {
    "aarch64": "generic",
    "aarch64_32": "generic",
    "aarch64_be": "generic",
    "hexagon": "hexagonv68",
    "i386": "pentium4",
    "loongarch32": "loongarch32",
    "loongarch64": "loongarch64",
    "powerpc": "ppc",
    "powerpc64": "ppc64",
    "powerpc64le": "ppc64le",
    "powerpcle": "ppc",
    "s390x": "z10",
    "wasm32": "generic",
    "wasm64": "generic",
    "x86_64": "x86-64",
}

# By the start of the architecture's name. Other back ends take no notice of an ABI's name.
_ABIS = {
    "aarch64": ("aapcs", "aapcs-soft", "darwinpcs", "pauthtest"),
    **dict.fromkeys(_ARM, ("aapcs", "aapcs-linux", "aapcs-vfp", "aapcs16", "apcs-gnu")),
    "loongarch32": ("ilp32s", "ilp32f", "ilp32d"),
    "loongarch64": ("lp64s", "lp64f", "lp64d"),
    "mips64": ("n64", "n32", "o32"),
    "mips": ("o32",),
    "powerpc64": ("elfv1", "elfv2"),
    "riscv32": ("ilp32", "ilp32f", "ilp32d", "ilp32e"),
    "riscv64": ("lp64", "lp64f", "lp64d", "lp64e"),
    "wasm": ("mvp", "experimental-mv"),
}


class Defaults(NamedTuple):
    """What a target has unless it is told otherwise. `features` go with this `cpu` alone."""

    cpu: str = ""
    features: tuple[str, ...] = ()
    abi: str = ""
    float_abi: str | None = None


def abis_of(triple: Triple) -> tuple[str, ...]:
    """Return the ABI names that the triple's back end knows."""
    return next(
        (abis for start, abis in _ABIS.items() if triple.architecture.startswith(start)), ()
    )


@lru_cache(maxsize=64)
def defaults_for(triple: Triple) -> Defaults:
    """Return clang's choices, but for an ABI that follows from the features."""
    text, architecture, system, _ = triple
    if architecture in _ARM:
        return _arm(triple)
    if architecture.startswith("mips"):
        return _mips(triple)
    cpu = _CPUS.get(architecture, "")
    if architecture.startswith("riscv"):
        floats = ("+f", "+d") if system != "unknown" else ()
        features = ("+m", "+a", *floats, "+c", "+relax")
        return Defaults(f"generic-rv{architecture[5:7]}", features)
    if architecture.startswith("aarch64"):
        if system in _APPLE:
            return Defaults(_apple_arm64_cpu(triple), (), "darwinpcs")
        android = ("+fix-cortex-a53-835769", "+outline-atomics") if "android" in text else ()
        return Defaults(cpu, ("+v8a", "+fp-armv8", "+neon", *android), "aapcs")
    if architecture in ("i386", "x86_64"):
        return _x86(triple)
    if architecture.startswith("powerpc") and system == "aix":
        return Defaults("pwr7")
    if architecture.startswith("powerpc64"):
        is_v2 = architecture.endswith("le") or "musl" in text or system in ("freebsd", "openbsd")
        return Defaults(cpu, (), "elfv2" if is_v2 else "elfv1")
    if architecture == "sparc" and system in ("linux", "solaris"):
        return Defaults("v9")
    extras = {
        "loongarch32": ("+32bit",),
        "loongarch64": ("+64bit", "+f", "+d", "+lsx", "+ual", "+relax"),
        "sparcv9": ("+vis",) if system in ("linux", "solaris") else (),
        "ve": ("+vpu",),
    }
    return Defaults(cpu, extras.get(architecture, ()))


def abi_for_features(triple: Triple, enabled: Collection[str]) -> str:
    """Return the ABI that uses all floating-point registers, on RISC-V and LoongArch."""
    base = "lp64" if "64" in triple.architecture else "ilp32"
    without_floats = "s" if triple.architecture.startswith("loongarch") else ""
    return base + next((letter for letter in "edf" if letter in enabled), without_floats)


def relocation_for(triple: Triple) -> str:
    """Return "pic" where programs are usually position-independent, else "static"."""
    _, architecture, system, _ = triple
    if architecture.startswith(("wasm", "bpf")):
        return "static"
    is_pic = (
        system in ("linux", "aix", "fuchsia", "haiku", "openbsd", *_APPLE)
        or architecture in ("amdgcn", "hexagon")
        or (system == "windows" and "64" in architecture)
    )
    return "pic" if is_pic else "static"


def _x86(triple: Triple) -> Defaults:
    text, architecture, system, _ = triple
    is_64 = architecture == "x86_64"
    if system in _APPLE:
        return Defaults("core-avx2" if "x86_64h" in text else "core2" if is_64 else "yonah")
    if "android" in text:
        features = ("+sse4.2", "+popcnt", "+cx16") if is_64 else ("+ssse3",)
        return Defaults("x86-64" if is_64 else "i686", features)
    older = {} if is_64 else {"freebsd": "i686", "netbsd": "i486", "openbsd": "i586"}
    return Defaults(older.get(system, _CPUS[architecture]))


def _apple_arm64_cpu(triple: Triple) -> str:
    if triple.system == "macosx" or "simulator" in triple.text:
        return "apple-m1"
    if triple.architecture == "aarch64_32":
        return "apple-s4"
    return "apple-a12" if triple.text.startswith("arm64e") else "apple-a7"


def _arm(triple: Triple) -> Defaults:
    cpu, abi, features = _core.arm_defaults(triple.text)
    is_hard = triple.text.endswith("hf") or triple.system in ("windows", "watchos")
    enabled = tuple(feature for feature in features if feature.startswith("+"))
    return Defaults(cpu, enabled, abi, "hard" if is_hard else "soft")


def _mips(triple: Triple) -> Defaults:
    release = "r6" if "r6" in triple.text.partition("-")[0] else "r2"
    if "64" in triple.architecture:
        return Defaults(f"mips64{release}", (), "n32" if "abin32" in triple.text else "n64")
    return Defaults(f"mips32{release}", ("+fpxx", "+nooddspreg") if release == "r2" else (), "o32")
