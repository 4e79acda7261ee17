"""What clang chooses for a triple, where its command line leaves the choice open."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from . import arm
from .platform import Platform

_CPUS = {
    "hexagon": "hexagonv68",
    "loongarch32": "loongarch32",
    "loongarch64": "loongarch64",
    "powerpc": "ppc",
    "powerpc64": "ppc64",
    "powerpc64le": "ppc64le",
    "powerpcle": "ppc",
    "wasm32": "generic",
    "wasm64": "generic",
}

_PIC_SYSTEMS = frozenset(
    {"aix", "amdhsa", "amdpal", "elfiamcu", "fuchsia", "haiku", "linux", "liteos", "mesa3d"}
    | {"openbsd", "ps4", "ps5", "uefi"}
)

# On any other system, Linux included, clang treats AVR, Hexagon and VE by rules of their own.
_SYSTEMS_WITH_OWN_RULES = frozenset(
    {"aix", "amdhsa", "amdpal", "cuda", "dragonfly", "freebsd", "fuchsia", "haiku", "hurd"}
    | {"liteos", "managarm", "mesa3d", "netbsd", "openbsd", "ps4", "ps5", "shadermodel"}
    | {"solaris", "uefi", "vulkan", "windows", "zos"}
)

_RVA22_WITH_VECTORS = (
    *("+b", "+v", "+za64rs", "+zfhmin", "+zic64b", "+zicbom", "+zicbop", "+zicboz", "+ziccamoa"),
    *("+ziccif", "+zicclsm", "+ziccrse", "+zicntr", "+zihintpause", "+zihpm", "+zkt"),
)


class Defaults(NamedTuple):
    """The CPU, and what goes with it. An ABI that is missing may follow from the features."""

    cpu: str = ""
    features: tuple[str, ...] = ()
    abi: str = ""
    float_abi: str | None = None


@lru_cache(maxsize=256)
def defaults_for(platform: Platform, cpu: str = "", wants_fpu: bool = False) -> Defaults:
    """Return clang's choices for `cpu`, or for the CPU that it chooses too.

    With `wants_fpu`, an Arm system that does without floating-point instructions uses them anyway.
    """
    match platform.family:
        case "arm":
            return Defaults(*arm.defaults_for(platform, cpu, wants_fpu))
        case "aarch64":
            return _aarch64(platform, cpu)
        case "x86":
            return _x86(platform, cpu)
        case "mips":
            return _mips(platform, cpu)
        case "powerpc":
            return _powerpc(platform, cpu)
        case "riscv":
            return _riscv(platform, cpu)
        case "loongarch":
            return _loongarch(platform, cpu)
        case "sparc":
            return _sparc(platform, cpu)
        case "s390x":
            return Defaults(cpu or ("zEC12" if platform.system == "zos" else "z10"))
        case "ve":
            return Defaults(cpu, ("+vpu",))
    return Defaults(cpu or _CPUS.get(platform.architecture, ""))


def abi_for_features(platform: Platform, enabled: Collection[str]) -> str:
    """Return the ABI of RISC-V or LoongArch, which uses what floating-point registers there are."""
    base = "lp64" if "64" in platform.architecture else "ilp32"
    if platform.family == "riscv":
        return base + next((letter for letter in "edf" if letter in enabled), "")
    narrower = {"gnusf": "", "muslsf": "", "gnuf32": "f", "muslf32": "f"}
    widths = narrower.get(platform.environment, "df")
    return base + next((letter for letter in widths if letter in enabled), "s")


def relocation_for(platform: Platform) -> str:
    """Return "pic" where programs are usually position-independent, else "static"."""
    return "pic" if _is_pic(platform) else "static"


def _is_pic(platform: Platform) -> bool:
    if platform.is_android or platform.architecture.startswith("mips64"):
        return True
    if platform.system == "windows":
        is_usual = platform.environment in ("unknown", "gnu", "itanium", "msvc")
        return platform.architecture in (("x86_64", "aarch64") if is_usual else ("x86_64",))
    if (platform.is_apple and platform.system != "bridgeos") or platform.object_format == "macho":
        return True
    if platform.family in ("hexagon", "ve") and platform.system not in _SYSTEMS_WITH_OWN_RULES:
        return platform.family == "hexagon"
    if (platform.architecture, platform.environment) == ("wasm32", "muslwali"):
        return platform.system != "linux" and platform.system in _PIC_SYSTEMS
    return platform.system in _PIC_SYSTEMS


def runs_init_array(platform: Platform) -> bool:
    """Whether the start-up code finds constructors in `.init_array`, if objects are ELF."""
    if platform.system in ("ps4", "ps5"):
        return platform.family == "arm"  # Its back end has no other way.
    if platform.system in _SYSTEMS_WITH_OWN_RULES or (
        platform.is_apple and platform.system != "bridgeos"
    ):
        return True
    if platform.family == "avr":
        return platform.system in ("linux", "elfiamcu")
    return platform.family != "hexagon" or platform.is_musl


def separate_sections_for(platform: Platform) -> tuple[str, ...]:
    """Return the options that give each function or variable a section, where that is the rule."""
    if platform.architecture == "x86_64" and platform.system in ("ps4", "ps5"):
        return ("function_sections", "data_sections")
    return ("data_sections",) if platform.object_format == "xcoff" else ()


def exception_model_for(platform: Platform) -> str | None:
    """Return the model that clang asks for, if LLVM would not choose it unasked."""
    is_own = platform.system not in _SYSTEMS_WITH_OWN_RULES
    return "sjlj" if platform.family == "ve" and is_own else None


def _x86(platform: Platform, cpu: str) -> Defaults:
    is_64 = platform.architecture == "x86_64"
    features: tuple[str, ...] = ()
    if platform.spelling == "x86_64h":  # Not every Haswell has these.
        features += ("-rdrnd", "-aes", "-pclmul", "-rtm", "-fsgsbase")
    if platform.is_android:
        features += ("+sse4.2", "+popcnt", "+cx16") if is_64 else ("+ssse3",)
    return Defaults(cpu or _x86_cpu(platform, is_64), features)


def _x86_cpu(platform: Platform, is_64: bool) -> str:
    if platform.spelling in ("i486", "i586", "i686") and platform.object_format == "macho":
        return platform.spelling
    if platform.is_apple:
        if platform.spelling == "x86_64h":
            return "core-avx2"
        if platform.system == "macosx" and platform.is_at_least(10, 12):
            return "penryn"
        return "nehalem" if platform.system == "driverkit" else "core2" if is_64 else "yonah"
    if is_64 and platform.vendor in ("scei", "sie") and platform.system in ("ps4", "ps5"):
        return "btver2" if platform.system == "ps4" else "znver2"
    if is_64:
        return "x86-64"
    older = {"freebsd": "i686", "haiku": "i586", "netbsd": "i486", "openbsd": "i586"}
    return "i686" if platform.is_android else older.get(platform.system, "pentium4")


def _aarch64(platform: Platform, cpu: str) -> Defaults:
    system, usual = platform.system, _aarch64_cpu(platform)
    cpu = cpu or usual
    features = ["+v8a", "+fp-armv8", "+neon"] if cpu == "generic" else []
    if system == "openbsd":
        features.append("+strict-align")
    may_meet_erratum = system == "fuchsia" and cpu in ("generic", "cortex-a53")
    if may_meet_erratum or ((platform.is_android or platform.is_harmony) and not platform.is_apple):
        features.append("+fix-cortex-a53-835769")
    # These are known to have the helpers. On Linux, that depends on the libgcc that clang finds.
    has_helpers = system in ("freebsd", "fuchsia", "haiku", "hurd", "managarm", "openbsd")
    if has_helpers or (system == "linux" and platform.is_android):
        features.append("+outline-atomics")
    abi = "darwinpcs" if platform.is_apple else "aapcs"
    if (system, platform.environment) == ("linux", "pauthtest"):
        abi = "pauthtest"
    return Defaults(cpu, tuple(features), abi)


def _aarch64_cpu(platform: Platform) -> str:
    system, is_arm64e = platform.system, platform.spelling == "arm64e"
    if not platform.is_apple:
        return "apple-a12" if is_arm64e else "generic"
    is_on_a_mac = system == "macosx" or platform.environment in ("simulator", "macabi")
    if is_on_a_mac and platform.architecture == "aarch64":
        return "apple-m1"
    if system == "xros" or (system == "ios" and platform.is_at_least(26)):
        return "apple-a12"
    if system == "watchos":
        if is_arm64e or platform.architecture == "aarch64_32":
            return "apple-s6" if platform.is_at_least(26) else "apple-s4"
        return "apple-s9"
    if system == "ios" and platform.is_at_least(18) and not is_arm64e:
        return "apple-a10"
    if platform.architecture == "aarch64_32":
        return "apple-s4"
    return "apple-a12" if is_arm64e else "apple-a7"


def _mips(platform: Platform, cpu: str) -> Defaults:
    is_64, system = "64" in platform.architecture, platform.system
    is_gnu = platform.environment.startswith("gnu")
    is_r6 = "r6" in platform.spelling or (platform.vendor == "img" and is_gnu)
    usual = f"mips{64 if is_64 else 32}{'r6' if is_r6 else 'r2'}"
    if system == "freebsd" or (system == "openbsd" and is_64):
        usual = "mips3" if is_64 else "mips2"
    cpu = cpu or usual
    abi = "n32" if platform.environment.endswith("abin32") else "n64" if is_64 else "o32"
    if system == "freebsd":
        return Defaults(cpu, ("+soft-float",), abi)
    # Such code runs whether the floating-point registers have 32 bits or 64.
    fits_either = abi == "o32" and cpu.startswith("mips") and cpu != "mips1" and "r6" not in cpu
    return Defaults(cpu, ("+fpxx", "+nooddspreg") if fits_either else (), abi)


def _powerpc(platform: Platform, cpu: str) -> Defaults:
    system = platform.system
    cpu = cpu or ("pwr7" if system == "aix" else _CPUS[platform.architecture])
    is_modern = (
        platform.is_musl
        or system == "openbsd"
        or (system == "freebsd" and not platform.is_older_than(13))
    )
    if "64" not in platform.architecture:
        features = ["+spe"] if platform.spelling == "powerpcspe" else []
        features += ["+secure-plt"] if is_modern or system == "netbsd" else []
        return Defaults(cpu, tuple(features))
    if platform.object_format != "elf":
        return Defaults(cpu)
    return Defaults(
        cpu, (), "elfv2" if is_modern or platform.architecture[-2:] == "le" else "elfv1"
    )


def _riscv(platform: Platform, cpu: str) -> Defaults:
    usual = f"generic-rv{platform.architecture[5:7]}"
    features: list[str] = []
    if cpu in ("", usual):
        floats = ("+f", "+d") if platform.system != "unknown" else ()
        features += ["+m", "+a", *floats, "+c"]
        if platform.architecture == "riscv64" and floats and platform.is_android:
            features += ["+v", "+b"]
        elif platform.architecture == "riscv64" and platform.system == "fuchsia":
            features += _RVA22_WITH_VECTORS
    features.append("+relax")
    if platform.is_android:
        features += ["+unaligned-scalar-mem", "+unaligned-vector-mem"]
    return Defaults(cpu or usual, tuple(features))


def _loongarch(platform: Platform, cpu: str) -> Defaults:
    usual = _CPUS[platform.architecture]
    if usual == "loongarch32":
        return Defaults(cpu or usual, ("+32bit",))
    own = ("+64bit", "+f", "+d", "+lsx", "+ual") if cpu in ("", usual) else ()
    return Defaults(cpu or usual, (*own, "+relax"))


def _sparc(platform: Platform, cpu: str) -> Defaults:
    architecture, system = platform.architecture, platform.system
    if architecture == "sparc" and system in ("linux", "solaris"):
        cpu = cpu or "v9"
    if system == "solaris":
        return Defaults(cpu, ("+vis2", "+v8plus") if architecture == "sparc" else ("+vis2",))
    has_vis = architecture == "sparcv9" and system in ("freebsd", "linux", "openbsd")
    return Defaults(cpu, ("+vis",) if has_vis else ())
