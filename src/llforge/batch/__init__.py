"""One function over many modules, on all cores or on a cluster."""

from __future__ import annotations

import os
import pickle
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from typing import Generic, TypeVar
from uuid import uuid4

import cloudpickle

from ..data.arguments import as_int
from ..data.base import Data
from ..errors import OperandError, describe
from ..ir import Module
from ..ir.files import StrPath, as_path
from ..worker import jobs
from ..worker.jobs import check_timeout as check_timeout
from ..worker.pool import usable_cores as usable_cores
from . import dispatch, runner
from .progress import progress_bar
from .runner import Answer
from .window import Window

__all__ = ["Result", "map"]

T = TypeVar("T")


class Result(Data, Generic[T], frozen=True):
    """What came of one file: the function's `value`, or else the `error` that stopped it."""

    path: StrPath
    value: T | None = None
    error: BaseException | None = None


def map(
    function: Callable[[Module], T],
    paths: Iterable[StrPath],
    executor: Executor | None = None,
    *,
    timeout: float | None = 600,
    in_flight: int | None = None,
    progress: bool | None = None,
) -> Generator[Result[T], None, None]:
    """Load each file, call `function` with its module, and yield the results in the same order.

    Each call runs in a process apart, also under an `executor`. A file that is invalid, makes the
    function raise, ends that process or takes more than `timeout` seconds gives a result with an
    `error`, and the others go on. At most `in_flight` files are begun and not yet yielded: by
    default 16 for each core here, and more as long as their results are small. Of those,
    large ones start early. `progress` shows a bar, by default on a terminal.

    Those processes are Pythons, so a frozen app, which has none to start, gets `Error`.
    """
    if not callable(function):
        raise OperandError(f"expected a function, not {describe(function)}")
    if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable):
        raise OperandError(f"expected a collection of paths, not {describe(paths)}")
    check_timeout(timeout)
    if executor is None:
        runner.require_python()
    cores = usable_cores()
    if in_flight is not None:
        in_flight = as_int(in_flight, 1, 1 << 30, "in_flight")
    try:
        # The id has a runner that outlives this map unpack the next one's function afresh.
        job = cloudpickle.dumps((function, jobs.options, uuid4()))
    except Exception as error:
        raise OperandError(f"the function cannot be sent to another process: {error}") from error
    shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress

    def results() -> Generator[Result[T], None, None]:
        window = Window(in_flight, cores)
        with ExitStack() as cleanup:
            submit = cleanup.enter_context(
                dispatch.on_this_machine(job, timeout, cores)
                if executor is None
                else dispatch.on_executor(job, timeout, executor)
            )
            cleanup.callback(window.cancel)
            total = len(paths) if isinstance(paths, Sized) else None
            advance = cleanup.enter_context(progress_bar(total, shown))

            def oldest() -> Result[T]:
                result: Result[T] = _collect(*window.take_oldest())
                advance(result.error is not None)
                return result

            for path in paths:
                window.add(path, _begin(submit, path))
                while not window.wait_for_room():
                    yield oldest()
            while window:
                yield oldest()

    return results()


def _begin(submit: dispatch.Submit, path: StrPath) -> Future[Answer]:
    try:
        return submit(as_path(path))
    except Exception as error:  # The path is none, or the executor is broken.
        failed: Future[Answer] = Future()
        failed.set_exception(error)
        return failed


def _collect(path: StrPath, future: Future[Answer]) -> Result[T]:
    try:
        outcome, printed, warned = future.result()
        if printed:
            print(printed, end="")
        for warning in pickle.loads(warned) if warned else ():
            warnings.warn_explicit(*warning)
        return Result(path, *pickle.loads(outcome))
    except Exception as error:
        return Result(path, error=error)
