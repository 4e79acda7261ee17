"""One function over many modules, on all cores or on a cluster."""

from __future__ import annotations

import os
import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, Generic, TypeVar
from uuid import uuid4

import cloudpickle

from ..data.arguments import as_int
from ..data.base import Data
from ..errors import Error, OperandError, describe
from ..ir import Module
from ..ir.files import StrPath, as_path
from ..worker import jobs
from ..worker.pool import Pool, WorkerDied, usable_cores
from . import runner
from .progress import progress_bar
from .runner import Answer

__all__ = ["Result", "map"]

T = TypeVar("T")

# The runners of this process, when it works for someone's executor.
_shared_pool = runner.new_pool()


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
    `error`, and the others go on. At most `in_flight` files are begun and not yet yielded, by
    default 16 for each core here. `progress` shows a bar, by default on a terminal.

    Those processes are Pythons, so a frozen app, which has none to start, gets `Error`.
    """
    if not callable(function):
        raise OperandError(f"expected a function, not {describe(function)}")
    if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable):
        raise OperandError(f"expected a collection of paths, not {describe(paths)}")
    jobs.check_timeout(timeout)
    if executor is None:
        runner.require_python()
    cores = usable_cores()
    window = 16 * cores if in_flight is None else as_int(in_flight, 1, 1 << 30, "in_flight")
    try:
        # The id has a runner that outlives this map unpack the next one's function afresh.
        job = cloudpickle.dumps((function, jobs.options, uuid4()))
    except Exception as error:
        raise OperandError(f"the function cannot be sent to another process: {error}") from error
    shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress

    def results() -> Generator[Result[T], None, None]:
        begun: deque[tuple[StrPath, Future[Answer]]] = deque()
        with ExitStack() as cleanup:
            run, submitter = _run_in_shared_pool, executor
            if submitter is None:
                pool = runner.new_pool()
                cleanup.callback(pool.stop_idle)
                submitter = cleanup.enter_context(ThreadPoolExecutor(cores, "llforge-batch"))
                cleanup.callback(pool.close)
                run = partial(_run, pool)
            cleanup.callback(lambda: [future.cancel() for _, future in begun])
            total = len(paths) if isinstance(paths, Sized) else None
            advance = cleanup.enter_context(progress_bar(total, shown))

            def oldest() -> Result[T]:
                result: Result[T] = _collect(*begun.popleft())
                advance(result.error is not None)
                return result

            for path in paths:
                begun.append((path, _submit(submitter, run, job, path, timeout)))
                if len(begun) >= window:
                    yield oldest()
            while begun:
                yield oldest()

    return results()


def _submit(
    executor: Executor, run: Callable[..., Answer], job: bytes, path: StrPath, timeout: float | None
) -> Future[Answer]:
    try:
        # Dask answers a call that it has seen from its memory, so no two calls may be equal.
        return executor.submit(run, job, os.getcwd(), as_path(path), timeout, uuid4().hex)
    except Exception as error:  # The path is none, or the executor is broken.
        failed: Future[Answer] = Future()
        failed.set_exception(error)
        return failed


def _collect(path: StrPath, future: Future[Answer]) -> Result[T]:
    try:
        outcome, printed, warned = future.result()
        print(printed, end="")
        for warning in pickle.loads(warned):
            warnings.warn_explicit(*warning)
        return Result(path, *pickle.loads(outcome))
    except Exception as error:
        return Result(path, error=error)


def _run(
    pool: Pool, job: bytes, directory: str, path: str, timeout: float | None, _call_id: str
) -> Answer:
    try:
        (reply,) = pool.ask([pickle.dumps((job, directory, path))], timeout)
    except WorkerDied as death:
        return pickle.dumps((None, Error(f"{path}: its worker {death}"))), "", pickle.dumps([])
    answer: Answer = pickle.loads(reply)
    return answer


def _run_in_shared_pool(*arguments: Any) -> Answer:
    return _run(_shared_pool, *arguments)
