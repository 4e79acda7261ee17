"""Finds or installs the LLVM that llforge links, and a compiler that suits it."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from . import conda

LLVM_MAJOR = 22

_LINUX_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_USUAL_PREFIXES = (
    f"/usr/lib/llvm-{LLVM_MAJOR}",
    f"/usr/lib64/llvm{LLVM_MAJOR}",
    f"/opt/homebrew/opt/llvm@{LLVM_MAJOR}",
    f"/usr/local/opt/llvm@{LLVM_MAJOR}",
    # Homebrew's name for whichever LLVM is the newest.
    "/opt/homebrew/opt/llvm",
    "/usr/local/opt/llvm",
)
_HOMEBREW_LLD = [
    f"{prefix}/opt/{formula}"
    for prefix in ("/opt/homebrew", "/usr/local")
    for formula in (f"lld@{LLVM_MAJOR}", "lld")
]


class ToolchainError(Exception):
    """No usable LLVM could be had."""


@dataclass(frozen=True)
class Toolchain:
    """An installation of LLVM, with the compiler that came with it, if any."""

    llvm_config: Path
    compiler_stem: Path | None = None

    def query(self, option: str) -> str:
        """Return what `llvm-config` says for `option`."""
        command = [str(self.llvm_config), option]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def cmake_definitions(self) -> dict[str, str]:
        """Return the CMake variables that select this toolchain."""
        definitions = {
            "LLVM_DIR": self.query("--cmakedir"),
            "LLFORGE_LLVM_PREFIX": self.query("--prefix"),
        }
        # Homebrew has lld as a formula of its own, beside LLVM's.
        if formula := next((p for p in _HOMEBREW_LLD if Path(p, "lib/liblldELF.a").exists()), None):
            definitions["LLFORGE_LLD_PREFIX"] = formula
        if self.compiler_stem:
            # Some systems' linkers miscompile conda-forge's static LLVM, so its own are used.
            definitions["CMAKE_C_COMPILER"] = f"{self.compiler_stem}-gcc"
            definitions["CMAKE_CXX_COMPILER"] = f"{self.compiler_stem}-g++"
        return definitions | _python_headers()


def find() -> Toolchain:
    """Take the LLVM that `LLVM_DIR` names, else conda-forge's, else one on this machine."""
    if named := os.environ.get("LLVM_DIR"):
        # It may name the prefix or, as CMake has it, <prefix>/lib/cmake/llvm.
        path = Path(named).resolve()
        if found := _first_usable([path, *path.parents[:3]]):
            return found
        raise ToolchainError(f"LLVM_DIR is {named}, which holds no LLVM {LLVM_MAJOR}")
    try:
        return _from_conda_forge()
    except conda.UnavailableError as error:
        on_path = map(shutil.which, [f"llvm-config-{LLVM_MAJOR}", "llvm-config"])
        prefixes = [Path(tool).resolve().parent.parent for tool in on_path if tool]
        if found := _first_usable([*prefixes, *map(Path, _USUAL_PREFIXES)]):
            return found
        raise ToolchainError(
            f"llforge needs LLVM {LLVM_MAJOR} to build, and found none. Do one of these:\n"
            f"  - set LLVM_DIR to an installation of LLVM {LLVM_MAJOR};\n"
            f"  - let the build reach conda-forge, which failed with: {error}\n"
            f"  - install LLVM {LLVM_MAJOR} and a C++ compiler on this machine "
            f"(Debian: llvm-{LLVM_MAJOR}-dev liblld-{LLVM_MAJOR}-dev libzstd-dev zlib1g-dev g++; "
            f"Homebrew: llvm@{LLVM_MAJOR})."
        ) from None


def _first_usable(prefixes: list[Path]) -> Toolchain | None:
    for prefix in prefixes:
        toolchain = Toolchain(prefix / "bin" / "llvm-config")
        if (
            toolchain.llvm_config.exists()
            and toolchain.query("--version").startswith(f"{LLVM_MAJOR}.")
            and Path(toolchain.query("--cmakedir")).is_dir()
        ):
            return toolchain
    return None


def _from_conda_forge() -> Toolchain:
    llvm = [f"{package} {LLVM_MAJOR}.1.*" for package in ("llvmdev", "lld")]
    compression = ["zlib", "zstd-static"]
    if sys.platform == "darwin":
        # The compiler is Apple's, as only Apple may hand out the system's headers.
        return Toolchain(conda.install("toolchain", [*llvm, *compression]) / "bin" / "llvm-config")
    machine = platform.machine()
    subdir = _LINUX_SUBDIRS.get(machine) if sys.platform == "linux" else None
    if subdir is None:
        raise conda.UnavailableError(f"no toolchain is known for {sys.platform} on {machine}")
    specs = [*llvm, f"gxx_{subdir} 14.*", f"sysroot_{subdir} 2.28.*", *compression]
    tools = conda.install("toolchain", specs) / "bin"
    return Toolchain(tools / "llvm-config", tools / f"{machine}-conda-linux-gnu")


def _python_headers() -> dict[str, str]:
    """Distributions ship Python without its headers; those of the same version serve as well."""
    if Path(sysconfig.get_path("include"), "Python.h").exists():
        return {}
    version = sysconfig.get_python_version()
    try:
        prefix = conda.install("python-headers", [f"python {version}.* *_cp*"])
    except conda.UnavailableError as error:
        raise ToolchainError(
            f"this Python has no C headers (Debian: python3-dev), nor has conda-forge: {error}"
        ) from None
    return {"Python_INCLUDE_DIR": str(prefix / "include" / f"python{version}")}
