"""Worker processes that are started when needed, one for each job that runs at once."""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..errors import Error

if TYPE_CHECKING:
    from .process import Worker

_pools: weakref.WeakSet[Pool] = weakref.WeakSet()


class WorkerDied(Exception):
    """A worker ended, or was ended, before it answered. The message says how."""


def usable_cores() -> int:
    """Return the number of cores that this process may run on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Pool:
    """Workers that run the program that `command` gives.

    A worker serves only while that command and the current directory are those of its start, and
    until it holds `most_memory` bytes. At most one for each core stays idle.

    Each change to a pool is one atomic step, so it has no lock that a fork could leave held.
    """

    def __init__(
        self, command: Callable[[], tuple[str, ...]], most_memory: int | None = None
    ) -> None:
        self._command, self._most_memory = command, most_memory
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._is_closed = False
        _pools.add(self)

    def ask(
        self,
        requests: Iterable[bytes],
        timeout: float | None,
        reuse: bool = True,
        appendix: bytes = b"",
    ) -> Generator[bytes, None, None]:
        """Yield the reply to each request in order, with up to one worker for each core.

        `timeout` holds for each request. Closing the generator ends the workers that are busy.
        `appendix` follows a request only to a worker that last got another one, or none.
        """
        from .process import wait_for_any  # Its imports are slow, and many programs need none.

        cores, waiting = usable_cores(), enumerate(requests)
        busy: dict[Worker, tuple[int, bytes]] = {}
        replies: dict[int, bytes] = {}
        yielded = 0

        def begin(index: int, request: bytes) -> None:
            worker = self._take()
            busy[worker] = index, request
            if worker.appendix != appendix:
                request += appendix
            worker.appendix = appendix
            worker.send(request, timeout)

        try:
            while True:
                while len(busy) < cores and (entry := next(waiting, None)):
                    begin(*entry)
                if not busy:
                    return
                worker = wait_for_any(busy)
                if worker.reply is None:
                    self._raise_unless_it_died_idle(worker)
                    self._discard(worker)
                    begin(*busy.pop(worker))
                    continue
                replies[busy.pop(worker)[0]] = worker.reply
                self._give_back(worker, cores if reuse else None)
                while yielded in replies:
                    yield replies.pop(yielded)
                    yielded += 1
        finally:
            for worker in busy:
                self._discard(worker)

    def close(self) -> None:
        """End all workers, for good. The threads that wait for busy ones get an exception."""
        self._is_closed = True
        for worker in list(self._all):
            worker.kill()

    def stop_idle(self, but_for: int = 0) -> None:
        """End the workers that have no job, the longest idle first."""
        with suppress(IndexError):
            while len(self._idle) > but_for:
                self._discard(self._idle.pop(0))

    def _take(self) -> Worker:
        from .process import Worker

        command, directory = self._command(), _identify_directory()
        with suppress(IndexError):
            while True:
                worker = self._idle.pop()
                if (worker.command, worker.directory) == (command, directory):
                    return worker
                self._discard(worker)
        try:
            worker = Worker(command, directory)
        except OSError as error:
            raise Error(f"llforge cannot start its worker {command[0]}: {error.strerror}") from None
        self._all.add(worker)
        if self._is_closed:
            worker.kill()
        return worker

    def _raise_unless_it_died_idle(self, worker: Worker) -> None:
        cause = worker.cause_of_death()
        if worker.has_read_its_request() or self._is_closed:
            raise WorkerDied(cause)
        if not worker.has_answered:
            raise Error(f"llforge cannot start its worker {worker.command[0]}: it {cause}")

    def _give_back(self, worker: Worker, most_idle: int | None) -> None:
        output, worker.reply = worker.take_output(), None
        if most_idle is None or (self._most_memory and worker.memory > self._most_memory):
            self._discard(worker)
        else:
            self._idle.append(worker)
            self.stop_idle(but_for=most_idle)
        if output and sys.stderr:
            sys.stderr.write(output)

    def _discard(self, worker: Worker) -> None:
        self._all.discard(worker)
        worker.kill()
        worker.disown()

    def _leave_to_parent(self) -> None:
        self._idle.clear()
        while self._all:
            self._all.pop().disown()


def _identify_directory() -> object:
    """Not by its path, since a directory can be renamed, or removed and made again."""
    try:
        status = os.stat(os.curdir)
    except OSError:
        return object()
    return status.st_dev, status.st_ino


def _for_each_pool(action: Callable[[Pool], None]) -> None:
    for pool in list(_pools):
        action(pool)


atexit.register(_for_each_pool, Pool.stop_idle)
os.register_at_fork(after_in_child=lambda: _for_each_pool(Pool._leave_to_parent))
