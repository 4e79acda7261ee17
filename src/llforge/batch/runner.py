"""The process in which a user's function meets a file, and where it may crash or hang."""

from __future__ import annotations

import io
import os
import pickle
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
from ..worker.serve import serve

Answer = tuple[bytes, str, bytes]
"""A pickled pair of a value and an error, what the function printed, and its pickled warnings."""

# It must find the user's modules as its parent does, so it gets that one's search path.
_START = "import sys; sys.path[:] = sys.argv[1:-1]; import llforge.batch.runner as r; r.main()"


def new_pool() -> Pool:
    """Return a pool of runners."""
    return Pool(lambda: ["-c", _START, *map(str, sys.path)])


def main() -> None:
    """Serve the parent, whose id is the last argument."""
    _core.exit_with_parent(int(sys.argv[-1]))
    serve(_answer)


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
    return outcome, printed.getvalue(), cloudpickle.dumps(warned)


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
