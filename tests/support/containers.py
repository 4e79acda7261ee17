"""Makes objects and archives with the real tools, in the current directory."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.tools import run_tool


def compiled(name, source, *flags):
    """Compile C, or C++ for a name in .cpp, and return the name of the object."""
    Path(name).write_text(source)
    output = str(Path(name).with_suffix(".o"))
    run_tool("clang", "-O1", *flags, "-c", name, "-o", output)
    return output


def archived(name, *members, options=()):
    run_tool("llvm-ar", *options, "rcs", name, *members)
    return name


def rlib(source, *flags):
    if not (rustc := shutil.which("rustc")):
        pytest.skip("needs rustc")
    version = subprocess.check_output([rustc, "-vV"], text=True).partition("LLVM version: ")[2]
    if int(version.partition(".")[0] or 99) > 22:
        pytest.skip("needs a rustc whose LLVM is no newer than ours")
    Path("crate.rs").write_text(source)
    subprocess.run([rustc, "--crate-type=rlib", "-O", *flags, "crate.rs"], check=True)
    return "libcrate.rlib"
