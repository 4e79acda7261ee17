"""The programs that llforge is compared with, fetched on first use."""

import os
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

from build_backend import conda, toolchain

# Programs that do not come with LLVM, and the conda-forge packages that hold them.
PACKAGES = {
    "clang": ["clangxx 22.1.*"],
    "clang++": ["clangxx 22.1.*"],
}


@cache
def llvm_directory(option):
    return Path(toolchain.find().query(option))


@cache
def path_of(program):
    if (folder := os.environ.get("LLFORGE_TEST_TOOLS")) and Path(folder, program).exists():
        return Path(folder, program)
    if program in PACKAGES:
        return conda.install("test-tools", PACKAGES[program]) / "bin" / program
    return llvm_directory("--bindir") / program


def run_tool(program, *arguments, stdin=b""):
    """Return what the program prints, as bytes. It must succeed."""
    command = [path_of(program), *map(str, arguments)]
    content = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run(command, input=content, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def clang_ir(source, *flags, language="c"):
    """Return the IR, as text, that clang makes of `source`."""
    driver = "clang++" if language == "c++" else "clang"
    arguments = ["-x", language, "-S", "-emit-llvm", *flags, "-", "-o", "-"]
    return run_tool(driver, *arguments, stdin=source).decode()


def llvm_header(name):
    return (llvm_directory("--includedir") / "llvm" / name).read_text()


def run_python(script, *arguments, timeout=120):
    """Run a script in a process of its own."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)


def run_llforge(*arguments, stdin=b"", cwd=None, timeout=300):
    command = [sys.executable, "-m", "llforge", *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, cwd=cwd, timeout=timeout, check=False
    )
