"""How a file reaches a runner: through this process's threads, or through someone's executor."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from threading import Lock
from typing import Any
from uuid import uuid4

from ..errors import Error
from ..worker.pool import Pool, WorkerDied
from . import runner
from .runner import Answer

Submit = Callable[[str], Future[Answer]]

_BYTES_PER_PLACE = 4096
"""A file moves up the queue by one place for so many bytes of its size."""

_SMALL_JOB = 4096
"""So many bytes cost an executor less to send than to share."""

# The runners of this process, when it works for someone's executor.
_shared_pool = runner.new_pool()


@contextmanager
def on_this_machine(job: bytes, timeout: float | None, cores: int) -> Iterator[Submit]:
    """Run files on all cores, large ones early, since one that began last would end alone."""
    waiting: list[tuple[int, int, str, str, Future[Answer]]] = []
    pool, numbers, lock, free_threads = runner.new_pool(), count(), Lock(), cores

    def run_waiting() -> None:
        nonlocal free_threads
        while True:
            with lock:
                if not waiting:
                    free_threads += 1
                    return
                _, _, directory, path, future = heappop(waiting)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(_run(pool, job, directory, path, timeout))
                except BaseException as error:
                    future.set_exception(error)

    def submit(path: str) -> Future[Answer]:
        nonlocal free_threads
        future: Future[Answer] = Future()
        number, directory = next(numbers), os.getcwd()
        place = number - _size_of(path) // _BYTES_PER_PLACE
        with lock:
            if free_threads:
                threads.submit(run_waiting)
                free_threads -= 1
            heappush(waiting, (place, number, directory, path, future))
        return future

    with ExitStack() as cleanup:
        cleanup.callback(pool.stop_idle)
        threads = cleanup.enter_context(ThreadPoolExecutor(cores, "llforge-batch"))
        cleanup.callback(pool.close)
        yield submit


def _size_of(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0  # The runner will say what is wrong with the path.


@contextmanager
def on_executor(job: bytes, timeout: float | None, executor: Executor) -> Iterator[Submit]:
    """Run files wherever `executor` does, in the order given."""
    with _share(job, executor) as shared:
        # Dask answers a call that it has seen from its memory, so no two calls may be equal.
        yield lambda path: executor.submit(
            _run_for_executor, shared, os.getcwd(), path, timeout, uuid4().hex
        )


@contextmanager
def _share(job: bytes, executor: Executor) -> Iterator[Any]:
    """Give what stands for `job` in each call, so that each worker gets the job itself once."""
    # Slow to import, and each runner imports this file.
    from concurrent.futures import ProcessPoolExecutor
    from tempfile import NamedTemporaryFile

    dask = sys.modules.get("distributed.cfexecutor")
    if len(job) <= _SMALL_JOB:
        yield job
    elif dask and isinstance(executor, dask.ClientExecutor) and hasattr(executor, "_client"):
        # Dask replaces a future by its value. Unlike scattered data, that outlives a lost worker.
        yield executor._client.submit(bytes, job, pure=False)
    elif isinstance(executor, ProcessPoolExecutor):
        with NamedTemporaryFile(prefix=f"llforge-{uuid4().hex}-") as file:
            file.write(job)
            file.flush()
            yield file.name
    else:
        yield job


@lru_cache(maxsize=1)
def _read_job(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _run_for_executor(
    job: bytes | str, directory: str, path: str, timeout: float | None, _call_id: str
) -> Answer:
    content = _read_job(job) if isinstance(job, str) else job
    return _run(_shared_pool, content, directory, path, timeout)


def _run(pool: Pool, job: bytes, directory: str, path: str, timeout: float | None) -> Answer:
    try:
        (reply,) = pool.ask([pickle.dumps((directory, path))], timeout, appendix=job)
    except WorkerDied as death:
        return pickle.dumps((None, Error(f"{path}: its worker {death}"))), "", b""
    answer: Answer = pickle.loads(reply)
    return answer
