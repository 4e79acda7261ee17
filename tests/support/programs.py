"""Runs a module's `main` in the JIT of a process of its own, as programs may exit or leave threads.

A server that has imported llforge forks for each program, which is much quicker than a new Python.
"""

import atexit
import ctypes
import json
import os
import signal
import subprocess
import sys
import warnings
import zlib
from functools import cache
from pathlib import Path

import llforge as ll


@cache
def _server():
    command = [sys.executable, "-P", __file__]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server


def expected_of(path):
    expected = json.loads(path.with_name(f"{path.name}.expected").read_text())
    return expected["exit_status"], expected["stdout"]


def padded(text, name):
    """Add a function that is as large as one group of the optimiser, and soon folded away."""
    steps = "".join(f"%x{n + 1} = add i32 %x{n}, 1\n" for n in range(9000))
    return f"{text}\ndefine i32 @padding_{name}(i32 %x0) {{\n{steps}ret i32 %x9000\n}}\n"


def padded_in_halves(module):
    """Return the text of a module whose functions would fall into two groups."""
    first, *functions = str(module).split("\ndefine ")
    half, name = len(functions) // 2, zlib.crc32(str(module).encode(errors="replace"))
    text = padded("\ndefine ".join([first, *functions[:half]]), f"a{name}") + padded("", f"b{name}")
    return "\ndefine ".join([text, *functions[half:]])


def run_in_fork(path, folder, way, name=None):
    """Return the exit status and the output. `way` is "lazy", "cached" or "optimized"."""
    print(
        json.dumps([str(path), str(folder), way, str(name or path)]),
        file=_server().stdin,
        flush=True,
    )
    status = int(_server().stdout.readline())
    return status, Path(folder, "stdout").read_bytes().decode(errors="replace")


def _run(path, folder, way, name):
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open("stdout", os.O_WRONLY | os.O_CREAT), 1)
    signal.alarm(300)
    module = ll.load(path, isolate=False)
    module.get("main").linkage = "external"
    if way == "cached":
        ll.JIT(cache="cache", isolate=False).add(module)
    jit = ll.JIT(cache="cache" if way == "cached" else None, isolate=way == "optimized")
    jit.add(module, lazy=way == "lazy", optimize=2 if way == "optimized" else None)
    assert way != "cached" or (jit.cache.hits, jit.cache.misses) == (1, 0)
    main, libc = jit["main"], ctypes.CDLL(None)
    argv = (ctypes.c_char_p * 2)(os.fsencode(name))
    status = main(
        *(1, argv, ctypes.c_void_p.in_dll(libc, "environ"))[: len(main.function_type.params)]
    )
    libc.exit(status & 0xFF if isinstance(status, int) else 0)


def _serve():
    warnings.simplefilter("ignore")
    warm = ll.JIT(isolate=False)
    warm.add(ll.parse("define i32 @main() { ret i32 0 }", isolate=False))
    warm["main"]()
    for request in sys.stdin:
        if not (child := os.fork()):
            _run(*json.loads(request))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
