"""Which options each back end honours. LLVM ignores the others without a word."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from ..errors import CompileError
from .platform import Platform

if TYPE_CHECKING:
    from .target import Target

# By the start of the architecture's name. Other back ends take no notice of an ABI's name.
_ABIS = {
    **dict.fromkeys(("arm", "thumb"), ("aapcs", "aapcs-linux", "aapcs-vfp", "aapcs16", "apcs-gnu")),
    "loongarch32": ("ilp32s", "ilp32f", "ilp32d"),
    "loongarch64": ("lp64s", "lp64f", "lp64d"),
    "mips64": ("n64", "n32", "o32"),
    "mips": ("o32",),
    "powerpc64": ("elfv1", "elfv2"),
    "riscv32": ("ilp32", "ilp32f", "ilp32d", "ilp32e"),
    "riscv64": ("lp64", "lp64f", "lp64d", "lp64e"),
    "wasm": ("mvp", "experimental-mv"),
}

# The back ends that read each option.
_FAMILIES = {
    "emulated_tls": ("aarch64", "arm", "mips", "powerpc", "riscv", "s390x", "sparc", "ve", "x86"),
    "fast_isel": ("aarch64", "arm", "mips", "powerpc", "wasm", "x86"),
    "guaranteed_tail_calls": ("aarch64", "amdgcn", "arm", "powerpc", "x86"),
    "sign_dependent_rounding": ("arm",),
    "stack_alignment": ("mips", "x86"),
}
_WITH_SOFT_FLOAT = ("arm", "mips", "powerpc", "s390x", "sparc", "x86")
_WITH_CODE_MODELS = ("aarch64", "lanai", "loongarch", "powerpc", "riscv", "s390x", "xcore")
_WITHOUT_AN_FPU = ("avr", "bpf", "lanai", "msp430", "xcore")

# The feature that brings floating-point instructions, where `soft_float` cannot turn them off.
_FPU_FEATURES = {"aarch64": "fp-armv8", "loongarch": "f", "riscv": "f"}

# The other libraries' routines go by the same names on every architecture.
_VECTOR_LIBRARIES = {
    "amdlibm": ("i386", "x86_64"),
    "armpl": ("aarch64", "aarch64_be"),
    "libmvec": ("aarch64", "aarch64_be", "i386", "x86_64"),
    "sleef": ("aarch64", "aarch64_be", "riscv64"),
    "svml": ("i386", "x86_64"),
}


def check_abi(platform: Platform, abi: str, usual: str) -> None:
    """Raise unless the back end would follow `abi`."""
    known = next(
        (abis for start, abis in _ABIS.items() if platform.architecture.startswith(start)), ()
    )
    if platform.family == "aarch64":  # The triple decides, but for the lack of an FPU.
        known = (usual, "aapcs-soft")
    elif platform.family == "powerpc" and platform.object_format != "elf":
        known = ()
    if abi not in known and (abi != usual or (abi and known)):
        choices = f"; choose from {', '.join(known)}" if known else ""
        raise CompileError(f"{platform.triple} has no ABI {abi!r}{choices}")


def check_options(target: Target, platform: Platform, usual_float_abi: str | None) -> None:
    """Raise for an option that would have no effect on the code."""
    for name, families in _FAMILIES.items():
        is_usual = name == "emulated_tls" and platform.emulates_tls
        if getattr(target, name) and platform.family not in families and not is_usual:
            refuse(target, name, f"only the back ends for {', '.join(families)} have that")
    architectures = _VECTOR_LIBRARIES.get(str(target.vector_library))
    if architectures and platform.architecture not in architectures:
        refuse(target, "vector_library", f"LLVM knows it only on {', '.join(architectures)}")
    if target.compress_debug_sections and platform.object_format != "elf":
        refuse(target, "compress_debug_sections", "only ELF objects have compressed sections")
    is_aapcs = platform.family == "arm" and target.abi.startswith("aapcs")
    if is_aapcs and platform.object_format == "elf" and not target.init_array:
        refuse(target, "init_array", "the AAPCS demands .init_array")
    _check_models(target, platform)
    _check_floats(target, platform, usual_float_abi)
    if target.exception_model:
        _check_exception_model(target, platform)


def _check_models(target: Target, platform: Platform) -> None:
    if target.relocation in ("ropi", "rwpi", "ropi-rwpi") and platform.family != "arm":
        refuse(target, "relocation", "only 32-bit Arm has that")
    if target.relocation == "dynamic-no-pic" and platform.object_format != "macho":
        refuse(target, "relocation", "only Mach-O has that")
    has_models = platform.family in _WITH_CODE_MODELS or platform.architecture in (
        "sparcv9",
        "x86_64",
    )
    if target.code_model not in (None, "small") and not has_models:
        refuse(target, "code_model", "its back end has only one code model")


def _check_floats(target: Target, platform: Platform, usual_float_abi: str | None) -> None:
    family = platform.family
    if target.soft_float and family not in _WITH_SOFT_FLOAT and _has_fpu(target, platform):
        feature = _FPU_FEATURES.get(family)
        advice = f'; pass features="-{feature}"' if feature else ""
        refuse(target, "soft_float", f"its back end always uses the FPU that it has{advice}")
    if target.abi.endswith(("32d", "32f", "64d", "64f")):
        if target.abi[-1] not in target.enabled_features:
            raise CompileError(f"the ABI {target.abi!r} needs the feature {target.abi[-1]!r}")
    elif target.abi == "aapcs-soft" and _has_fpu(target, platform):
        raise CompileError("""the ABI 'aapcs-soft' needs features="-fp-armv8\"""")
    elif target.abi == "aapcs-vfp" and target.float_abi != "hard":
        raise CompileError("""the ABI 'aapcs-vfp' needs float_abi="hard\"""")

    if target.float_abi == usual_float_abi:
        return
    if family == "arm":
        if target.float_abi == "hard" and not _has_fpu(target, platform):
            refuse(target, "float_abi", "there is no FPU; choose a CPU or features with one")
        return
    passes_as_integers = target.abi in ("ilp32", "ilp32e", "ilp32s", "lp64", "lp64e", "lp64s")
    actual = "hard" if _has_fpu(target, platform) and not passes_as_integers else "soft"
    if target.float_abi != actual:
        refuse(target, "float_abi", "only 32-bit Arm has that choice; see abi and soft_float")


def _has_fpu(target: Target, platform: Platform) -> bool:
    """Whether the code will have floating-point instructions."""
    family, enabled = platform.family, target.enabled_features
    if family in _WITH_SOFT_FLOAT and (target.soft_float or "soft-float" in enabled):
        return False
    feature = "fpregs" if family == "arm" else _FPU_FEATURES.get(family)
    return feature in enabled if feature else family not in _WITHOUT_AN_FPU


def _check_exception_model(target: Target, platform: Platform) -> None:
    models = [platform.exception_model] if platform.exception_model else []
    if platform.family == "wasm":
        models = ["wasm", "wasm-exnref"]
    elif platform.family in ("x86", "ve"):
        models.append("sjlj")
    elif platform.family == "arm" and platform.system != "windows":
        models += ["dwarf", "sjlj", "arm"] if platform.object_format == "elf" else ["dwarf", "sjlj"]
    if target.exception_model not in models:
        choices = ", ".join(dict.fromkeys(models))
        refuse(target, "exception_model", f"choose from {choices}" if models else "it has none")
    if platform.family == "wasm" and "exception-handling" not in target.enabled_features:
        refuse(target, "exception_model", "that needs the feature 'exception-handling'")


def refuse(target: Target, option: str, reason: str) -> NoReturn:
    """Raise `CompileError` for the value that `option` has."""
    value = getattr(target, option)
    shown = repr(str(value) if isinstance(value, str) else value)
    raise CompileError(f"{option}={shown} is not possible for {target.triple}: {reason}")
