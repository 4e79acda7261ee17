"""Drives gdb over a program of the test's own."""

import shutil
import subprocess

import pytest

from tests.support.machine import IS_EMULATED

needs_gdb = pytest.mark.skipif(
    IS_EMULATED or not shutil.which("gdb"), reason="needs gdb, which cannot trace under qemu"
)


def debug(command, *steps, cwd=None):
    """Return what gdb prints when it takes these steps with the command."""
    steps = ["set debuginfod enabled off", "set breakpoint pending on", "set width 0", *steps]
    options = ["-nx", "-batch", *(f"-ex={step}" for step in steps)]
    done = subprocess.run(
        ["gdb", *options, "--args", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=cwd,
        timeout=120,
        check=False,
    )
    return done.stdout
