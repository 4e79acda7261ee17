"""The files that are begun and not yet yielded, and when there is room for another."""

from __future__ import annotations

from collections import deque
from concurrent.futures import CancelledError, Future
from threading import Condition

from ..ir.files import StrPath
from .runner import Answer

_USUAL_PER_CORE = 16
_UNFINISHED_PER_CORE = 64
_MOST_PER_CORE = 1024
_MOST_BYTES_HELD = 32 << 20


class Window:
    """Holds `in_flight` files.

    Without that limit it grows as long as the results are small. So large files are seen early, and
    the other cores have work while a slow file holds up the results.
    """

    def __init__(self, in_flight: int | None, cores: int) -> None:
        self._usual = in_flight or _USUAL_PER_CORE * cores
        self._most_unfinished = _UNFINISHED_PER_CORE * cores
        self._most = in_flight or _MOST_PER_CORE * cores
        self._begun: deque[tuple[StrPath, Future[Answer]]] = deque()
        self._awaited: Future[Answer] | None = None
        self._progress = Condition()
        self._unfinished = self._bytes_held = 0
        self._finished = self._bytes_in_all = 0

    def __len__(self) -> int:
        return len(self._begun)

    def add(self, path: StrPath, future: Future[Answer]) -> None:
        """Put a file behind the others."""
        self._begun.append((path, future))
        with self._progress:
            self._unfinished += 1
        future.add_done_callback(self._note_finished)

    def wait_for_room(self) -> bool:
        """Return True once another file may begin, or False if the oldest must be taken first."""
        if len(self) < self._usual:
            return True
        if len(self) >= self._most:
            return False
        with self._progress:
            _, self._awaited = self._begun[0]
            while not self._awaited.done():
                if self._finished and self._unfinished < self._most_unfinished:
                    to_come = self._unfinished * self._bytes_in_all // self._finished
                    return self._bytes_held + to_come < _MOST_BYTES_HELD
                self._progress.wait()
        return False

    def take_oldest(self) -> tuple[StrPath, Future[Answer]]:
        """Wait for the oldest file, and remove it."""
        size = _size_of_answer(self._begun[0][1])
        with self._progress:
            self._bytes_held -= size
        return self._begun.popleft()

    def cancel(self) -> None:
        """Give up the files that are not yet running."""
        for _, future in self._begun:
            future.cancel()

    def _note_finished(self, future: Future[Answer]) -> None:
        size = _size_of_answer(future)
        with self._progress:
            self._unfinished -= 1
            self._finished += 1
            self._bytes_held += size
            self._bytes_in_all += size
            # To wake the caller for each file would take time from the runners.
            if future is self._awaited or self._unfinished <= self._most_unfinished // 2:
                self._progress.notify()


def _size_of_answer(future: Future[Answer]) -> int:
    try:
        return 0 if future.exception() else sum(map(len, future.result()))
    except CancelledError:
        return 0
