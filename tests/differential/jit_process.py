"""Runs a program of several files in the JIT of a process of its own.

A server that has imported llforge forks for each run, which is much quicker than a new Python.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import traceback
from functools import cache
from pathlib import Path

import llforge as ll

# No generated program ends with this status.
RAISED = 125

# Python's exit has to finish this JIT, not the loss of its last reference.
_left_open = []


@cache
def _server():
    command = [sys.executable, "-P", __file__]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server


def run_in_jit(folder, inputs, *, closes, caching, seconds):
    """Return the output, the status and the errors.

    `inputs` are pairs of a way to add a file and its path. `caching` is None, "fill" or "hit".
    """
    request = [folder, inputs, closes, caching, seconds]
    print(json.dumps(request, default=str), file=_server().stdin, flush=True)
    status = int(_server().stdout.readline())
    output, errors = (Path(folder, n).read_text(errors="replace") for n in ("stdout", "stderr"))
    return output, status, errors


def _padded(module):
    """Return the module with enough dead code to be compiled in three parts.

    Each part gets one function of padding, so the module's own functions are spread over them all.
    """
    body = "".join(f"  %v{n + 1} = add i64 %v{n}, %v0\n" for n in range(4200))
    padding = "".join(
        f"define internal void @padding{n}(i64 %v0) {{\n{body}  ret void\n}}\n" for n in range(3)
    )
    return ll.parse(str(module) + padding, isolate=False)


def _add(jit, way, path):
    match way:
        case "object":
            jit.add_object(path)
        case "archive":
            jit.add_archive(path)
        case "library":
            jit.load_library(path)
        case "split":
            jit.add(_padded(ll.load(path, isolate=False)))
        case "grouped":
            jit.add(ll.load(path, isolate=False), optimize=2)
        case _:
            module = ll.load(path, isolate=False)
            jit.add(module, lazy="lazy" in way, replaceable="replaceable" in way)


def _run(folder, inputs, closes, caching, seconds):
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, name in (1, "stdout"), (2, "stderr"):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644), descriptor)
    signal.alarm(seconds)
    # Only workers compile in parts; elsewhere they would just cost time.
    isolate = any(way in ("split", "grouped") for way, _ in inputs)
    jit = ll.JIT(cache="cache" if caching else None, isolate=isolate)
    for way, path in inputs:
        _add(jit, way, path)
    main = jit.function("main", [], ll.i32)
    if caching == "hit":
        assert jit.cache.hits > 0
        assert jit.cache.misses == 0
    status = main()
    if closes:
        jit.close()
        # Without exit handlers, so that whatever `close` left undone is missing from the trace.
        os._exit(status)
    _left_open.append(jit)
    sys.exit(status)


def _serve():
    # The first compilation sets LLVM up, which the children then inherit.
    warm = ll.JIT(isolate=False)
    warm.add(ll.parse("define i32 @main() { ret i32 0 }", isolate=False))
    warm["main"]()
    warm.close()
    for request in sys.stdin:
        if not (child := os.fork()):
            try:
                _run(*json.loads(request))
            except Exception:
                traceback.print_exc()
            os._exit(RAISED)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
