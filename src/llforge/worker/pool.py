"""Worker processes that are started when needed, one for each job that runs at once."""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .process import Worker

_pools: weakref.WeakSet[Pool] = weakref.WeakSet()


class WorkerDied(Exception):
    """A worker ended, or was ended, before it answered. The message says how."""


class Pool:
    """Workers that Python starts with the arguments that `arguments` gives.

    Each change to a pool is one atomic step, so it has no lock that a fork could leave held.
    """

    def __init__(self, arguments: Callable[[], list[str]]) -> None:
        self._arguments = arguments
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._is_closed = False
        _pools.add(self)

    @contextmanager
    def borrow(self, *, reuse: bool = True) -> Iterator[Worker]:
        """Lend a worker. It is ended if the block raises, be it for Ctrl-C, or unless `reuse`."""
        worker = self._take()
        try:
            yield worker
        except BaseException:
            self._discard(worker)
            raise
        if worker.output and sys.stderr:
            sys.stderr.write(worker.output.decode(errors="replace"))
        if reuse:
            self._idle.append(worker)
        else:
            self._discard(worker)

    def close(self) -> None:
        """End all workers, for good. The threads that wait for busy ones get `WorkerDied`."""
        self._is_closed = True
        for worker in list(self._all):
            worker.kill()

    def stop_idle(self) -> None:
        """End the workers that have no job."""
        with suppress(IndexError):
            while True:
                self._discard(self._idle.pop())

    def _take(self) -> Worker:
        from .process import Worker  # Its imports are slow, and many programs start no worker.

        with suppress(IndexError):
            while not (worker := self._idle.pop()).is_alive():
                self._discard(worker)
            return worker
        try:
            worker = Worker(self._arguments())
        except OSError as error:
            raise WorkerDied(f"could not be started in a worker process: {error}") from None
        self._all.add(worker)
        if self._is_closed:
            worker.kill()
        return worker

    def _discard(self, worker: Worker) -> None:
        self._all.discard(worker)
        worker.kill()
        worker.disown()

    def _leave_to_parent(self) -> None:
        self._idle.clear()
        while self._all:
            self._all.pop().disown()


def _for_each_pool(action: Callable[[Pool], None]) -> None:
    for pool in list(_pools):
        action(pool)


atexit.register(_for_each_pool, Pool.stop_idle)
os.register_at_fork(after_in_child=lambda: _for_each_pool(Pool._leave_to_parent))
