"""The process in which a user's function meets a file, and where it may crash or hang."""

from __future__ import annotations

import io
import os
import pickle
import resource
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from typing import cast

import cloudpickle

from .. import _core
from ..errors import Error
from ..ir import Module, load, set_llvm_option
from ..worker import jobs
from ..worker.pool import Pool

Answer = tuple[bytes, str, bytes]
"""A pickled pair of a value and an error, what the function printed, and any warnings, pickled."""

# It must find the user's modules as its parent does, so it gets that one's search path.
_START = "import sys; sys.path[:] = sys.argv[1:-1]; import llforge.batch.runner as r; r.main()"
_STACK_SIZE = 100 << 20


def require_python() -> None:
    """Raise unless `sys.executable` is a Python, and not the program that one is built into."""
    if getattr(sys, "frozen", False):
        raise Error(
            "batch.map runs your function in new Python processes, and a frozen app has no Python "
            "to start; call ll.load in a loop instead"
        )
    if not os.path.basename(sys.executable or "").lower().startswith("python"):
        raise Error(
            f"batch.map runs your function in new Python processes, but sys.executable is "
            f"{sys.executable!r}; in an embedded interpreter, set it to a Python of this version"
        )


def _command() -> tuple[str, ...]:
    require_python()
    return sys.executable, "-c", _START, *map(str, sys.path), str(os.getpid())


def new_pool() -> Pool:
    """Return a pool of runners."""
    return Pool(_command)


def main() -> None:
    """Serve the parent, whose id is the last argument."""
    most = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(
        resource.RLIMIT_STACK, (most if 0 <= most < _STACK_SIZE else _STACK_SIZE, most)
    )
    job = b""

    def reply(request: bytes) -> bytes:
        nonlocal job
        stream = io.BytesIO(request)
        directory, path = pickle.load(stream)
        job = stream.read() or job  # Only a map's first request to this process has the job.
        return pickle.dumps(_answer(job, directory, path))

    _core.serve(int(sys.argv[-1]), reply)


@lru_cache(maxsize=1)
def _unpack(job: bytes) -> Callable[[Module], object]:
    function, options, _ = pickle.loads(job)
    _follow(options)
    return cast("Callable[[Module], object]", function)


def _follow(options: list[tuple[str, str | None]]) -> None:
    """Have the parent's options and no others, whatever earlier maps have set here."""
    if options[: len(jobs.options)] == jobs.options:
        options = options[len(jobs.options) :]
    else:
        options = [*dict.fromkeys(name for name, _ in jobs.options).items(), *options]
    for option in options:
        set_llvm_option(*option)


def _answer(job: bytes, directory: str, path: str) -> Answer:
    with (
        redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(record=True, action="default") as caught,
    ):
        try:
            with suppress(OSError):  # Another machine may have only the absolute paths.
                os.chdir(directory)
            function = _unpack(job)
            with load(path) as module:
                outcome = cloudpickle.dumps((function(module), None))
        except BaseException as error:
            outcome = _pack_error(error)
    warned = [(str(each.message), each.category, each.filename, each.lineno) for each in caught]
    return outcome, printed.getvalue(), cloudpickle.dumps(warned) if warned else b""


def _pack_error(error: BaseException) -> bytes:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    if any(
        not frame.filename.startswith(os.path.dirname(os.path.dirname(__file__)))
        for frame in frames
    ):
        error.add_note("In the worker:\n" + "".join(traceback.format_list(frames)).rstrip())
    try:
        packed: bytes = cloudpickle.dumps((None, error))
        pickle.loads(packed)
    except Exception:
        return pickle.dumps((None, Error("".join(traceback.format_exception_only(error)).rstrip())))
    return packed
