"""What the machine that runs the tests can do."""

import os
import platform
import sys

import pytest

IS_X86 = platform.machine() == "x86_64"
IS_EMULATED = bool(os.environ.get("LLFORGE_EMULATED"))

# The other of the two architectures that llforge runs on.
FOREIGN = "aarch64" if IS_X86 else "x86_64"

needs_x86 = pytest.mark.skipif(not IS_X86, reason="runs code that is particular to x86-64")
needs_elf = pytest.mark.skipif(sys.platform != "linux", reason="needs a system that uses ELF")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def on_x86(*values):
    """A case of a parametrised test that is particular to x86-64."""
    return pytest.param(*values, marks=needs_x86)


def not_emulated(reason):
    return pytest.mark.skipif(IS_EMULATED, reason=f"under qemu, {reason}")
