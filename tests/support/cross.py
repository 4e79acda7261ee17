"""Links programs for other architectures with clang, lld and glibc, and runs them under qemu."""

import os
import shutil
import subprocess
from functools import cache

import pytest

import llforge as ll
from build_backend import conda
from tests.support.tools import path_of, run_tool

AARCH64 = "aarch64-linux-gnu"
RISCV64 = "riscv64-linux-gnu"


def _architecture(triple):
    return triple.partition("-")[0]


@cache
def lld(flavour="ld.lld"):
    return conda.install("lld", ["lld 22.1.*"]) / "bin" / flavour


@cache
def sysroot(triple):
    name = _architecture(triple)
    spec = f"sysroot_linux-{name}" + (" 2.28.*" if name == "aarch64" else "")
    return conda.install(f"sysroot-{name}", [spec]) / f"{name}-conda-linux-gnu" / "sysroot"


def qemu(triple):
    """Return qemu-user for the triple, or skip the test. conda-forge has it for AArch64 alone."""
    if found := shutil.which(f"qemu-{_architecture(triple)}"):
        return found
    if _architecture(triple) == "aarch64":
        return conda.install("qemu", ["qemu-execve-aarch64"]) / "bin" / "qemu-execve-aarch64"
    pytest.skip(f"needs qemu-{_architecture(triple)}, which Debian has in qemu-user")


def clang_flags(triple):
    return ["--no-default-config", f"--target={triple}", f"--sysroot={sysroot(triple)}"]


def compile_c(triple, source, path, *flags):
    """Compile C, which may include the C library's headers, to an object file."""
    run_tool("clang", *clang_flags(triple), *flags, "-c", "-x", "c", "-", "-o", path, stdin=source)
    return path


def link(triple, modules, path, objects=()):
    """Link a program against glibc. There is no libgcc, and so no arithmetic on long double."""
    folder = sysroot(triple) / "usr" / "lib64"
    driver = [path_of("clang"), *clang_flags(triple), f"--ld-path={lld()}", "-nostdlib"]
    start_files = [folder / name for name in ("Scrt1.o", "crti.o", "crtn.o")]
    ll.link_executable(modules, path, [*objects, *start_files], ["c"], driver, target=triple)
    return path


def run(triple, program, *arguments):
    """Run a program under qemu, and return the completed process, with its output as text."""
    root = sysroot(triple)
    command = [qemu(triple), "-L", root, "-E", f"LD_LIBRARY_PATH={root}/lib64", program, *arguments]
    # Settings of the qemu that may be running the tests are not for this one.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("QEMU_")}
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, env=environment
    )
