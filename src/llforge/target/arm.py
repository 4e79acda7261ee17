"""What clang chooses for 32-bit Arm, where much depends on the CPU and the system together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from .. import _core
from . import cpus
from .platform import Platform

_HARD = ("gnueabihf", "gnueabihft64", "musleabihf", "eabihf")
_SOFTFP = ("gnueabi", "gnueabit64", "musleabi", "eabi", "android")
_NEED_AN_FPU = ("-dotprod", "-fp16fml", "-bf16", "-mve.fp")


def defaults_for(
    platform: Platform, chosen_cpu: str, wants_fpu: bool
) -> tuple[str, tuple[str, ...], str, str]:
    """Return the CPU, the features, the ABI and the float ABI."""
    triple = _with_architecture(platform)
    usual_cpu = _core.arm_defaults(triple, "")[0]
    cpu, architecture, version, abi, extensions, fpu = _core.arm_defaults(triple, chosen_cpu)
    floats = _float_convention(platform, version)
    is_m_profile = architecture.endswith(("-m", "-m.base", "-m.main"))

    features = [f"+{architecture}"] if triple != platform.triple and cpu == "generic" else []
    if platform.architecture.startswith("arm") and _prefers_thumb(platform, version):
        features.append("+thumb-mode")
    if version >= 7 and not is_m_profile:
        features.append("+read-tp-tpidruro")
    features += extensions if cpu != usual_cpu else ()
    assumes_neon = cpu == "generic" and (platform.system == "windows" or platform.is_apple)
    if (version == 7 and platform.is_android) or (version >= 7 and assumes_neon):
        fpu = _core.arm_defaults("armv7a", "")[5]
    features += fpu
    if floats == "soft" and not wants_fpu:
        features = [
            feature for feature in features if feature not in fpu and not asks_for_fpu([feature])
        ]
        features += [
            "+soft-float",
            "-fpregs",
            "-d32",
            "-fp16",
            "-mve",
            *_NEED_AN_FPU,
            "-aes",
            "-sha2",
        ]
    elif not any(feature.startswith("+") for feature in fpu):
        features += _NEED_AN_FPU
    latest = {feature[1:]: feature for feature in features}
    if cpu != usual_cpu and (latest.get("aes"), latest.get("sha2")) == ("+aes", "+sha2"):
        features.append("+crypto")
    if _needs_aligned_access(platform, architecture, version):
        features.append("+strict-align")
    needed = cpus.without_idle_features(platform.triple, cpu, features)
    abi = "aapcs-linux" if platform.system == "liteos" and abi == "aapcs" else abi
    return cpu, needed, abi, "hard" if floats == "hard" else "soft"


def asks_for_fpu(features: Iterable[str]) -> bool:
    """Whether one of these features is for floating-point or vector instructions."""
    starts = ("+vfp", "+fp-armv8", "+fpregs", "+neon", "+mve", "+fullfp16", "-soft-float")
    return any(feature.startswith(starts) for feature in features)


def _with_architecture(platform: Platform) -> str:
    """Return the triple with the version of the architecture that clang takes it to mean."""
    rest = platform.triple.removeprefix(platform.spelling)
    if platform.spelling == "armv6" and platform.object_format == "macho":
        return f"armv6k{rest}"
    if platform.spelling == platform.architecture and platform.system == "fuchsia":
        return f"{platform.spelling}v8a{rest}"
    return platform.triple


def _float_convention(platform: Platform, version: int) -> Literal["hard", "softfp", "soft"]:
    """With "softfp", floats are passed as integers, but the FPU computes with them."""
    system, environment = platform.system, platform.environment
    if platform.is_apple and system != "bridgeos":
        if system == "watchos" or platform.spelling.endswith("v7k"):
            return "hard"
        return "softfp" if version in (6, 7) else "soft"
    if system in ("windows", "fuchsia"):
        return "hard"
    if system in ("haiku", "openbsd"):
        return "softfp"
    if system in ("freebsd", "netbsd"):
        is_hard = environment == "gnueabihf" or (system, environment) == ("netbsd", "eabihf")
        return "hard" if is_hard else "soft"
    if platform.is_harmony:
        return "soft"
    if environment in _HARD or environment in _SOFTFP:
        return "hard" if environment in _HARD else "softfp"
    is_v7em_firmware = platform.object_format == "macho" and platform.spelling.endswith("v7em")
    return "hard" if is_v7em_firmware else "soft"


def _prefers_thumb(platform: Platform, version: int) -> bool:
    is_v7_macho = version == 7 and platform.object_format == "macho"
    return is_v7_macho or platform.system in ("windows", "fuchsia")


def _needs_aligned_access(platform: Platform, architecture: str, version: int) -> bool:
    if platform.system == "windows" and version >= 7:
        return False
    if platform.is_apple or platform.system == "netbsd":  # Their kernels allow it on ARMv6.
        return version < 6 or architecture == "armv6-m"
    if platform.vendor == "apple" and platform.object_format == "macho":  # That is firmware.
        return True
    return version < 7 or architecture == "armv8-m.base"
