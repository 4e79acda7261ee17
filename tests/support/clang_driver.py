"""What `clang -###` prints, for many command lines at once.

Starting clang takes ten times as long as its driver does, so one process loads libclang and runs
the driver again and again.
"""

import subprocess
import sys
from functools import cache

import pytest

from build_backend import conda
from tests.support.machine import IS_EMULATED

_SEPARATOR = "\0"
_SCRIPT = r"""
import ctypes, os, sys
clang = ctypes.CDLL(sys.argv[1])
clang.clang_createIndex.restype = ctypes.c_void_p
index, unit = ctypes.c_void_p(clang.clang_createIndex(0, 1)), ctypes.c_void_p()
for line in sys.stdin.buffer:
    words = [b"clang", b"--no-default-config", b"-###", b"-c", *line.split(), b"/dev/null"]
    argv = (ctypes.c_char_p * len(words))(*words)
    clang.clang_parseTranslationUnit2FullArgv(index, None, argv, len(words), None, 0, 0, ctypes.byref(unit))
    os.write(2, b"\0")
"""


class Job:
    """The arguments that the driver gives to the compiler proper."""

    def __init__(self, line):
        self.words = line.strip(' "').split('" "')

    def __contains__(self, flag):
        return flag in self.words

    def values(self, flag):
        """Return all that follow `flag`, as words of their own or after `=`."""
        apart = [self.words[i + 1] for i, word in enumerate(self.words) if word == flag]
        return apart + [w.partition("=")[2] for w in self.words if w.startswith(flag + "=")]

    def value(self, flag, default=None):
        return [default, *self.values(flag)][-1]


@cache
def _libclang():
    return conda.install("libclang", ["libclang13 22.1.*"]) / "lib" / "libclang.so.13"


def jobs_for(command_lines):
    """Return a `Job` for each string of arguments, or None where clang refuses them."""
    if IS_EMULATED:
        pytest.skip("under qemu, Python cannot load the machine's libclang")
    command = [sys.executable, "-I", "-S", "-c", _SCRIPT, _libclang()]
    lines = "".join(f"{line}\n" for line in command_lines)
    said = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stderr
    answers = said.split(_SEPARATOR)[:-1]
    assert len(answers) == len(command_lines)
    return [_job_in(answer) for answer in answers]


def _job_in(answer):
    line = next((line for line in answer.splitlines() if '"-cc1"' in line), None)
    return Job(line) if line and "error: " not in answer else None
