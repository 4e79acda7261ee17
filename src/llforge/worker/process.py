"""One worker process, seen from its parent."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import time
from typing import Any

from . import serve
from .pool import WorkerDied

_LONGEST_OUTPUT = 1 << 24


class Worker:
    """A process that runs one job at a time."""

    def __init__(self, arguments: list[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, *arguments, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for the parent to act on.
        )
        self._pipes: list[Any] = [self._process.stdin, self._process.stdout, self._process.stderr]
        self.options_set = 0
        self.output = bytearray()

    def is_alive(self) -> bool:
        """Whether the process is still there."""
        return self._process.poll() is None

    def ask(self, request: tuple[object, ...], timeout: float | None) -> Any:
        """Send a request and return the reply. What the job printed is left in `output`."""
        requests, replies, _ = (pipe.fileno() for pipe in self._pipes)
        self.output.clear()
        try:
            serve.send(requests, request)
            self._await_reply(timeout)
            return serve.receive(replies)
        except (EOFError, BrokenPipeError):
            raise WorkerDied(self._cause_of_death()) from None

    def _await_reply(self, timeout: float | None) -> None:
        _, replies, printed = (pipe.fileno() for pipe in self._pipes)
        deadline = None if timeout is None else time.monotonic() + timeout
        pipes = select.poll()
        pipes.register(replies, select.POLLIN)
        pipes.register(printed, select.POLLIN)
        while True:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise WorkerDied(f"ran past its time limit of {timeout:g} s")
            ready = dict(pipes.poll(None if left is None else min(left, 3600) * 1000))
            if printed in ready:
                chunk = os.read(printed, 1 << 16)
                self.output += chunk
                del self.output[:-_LONGEST_OUTPUT]
                if not chunk:
                    pipes.unregister(printed)
            elif ready:
                return

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        os.set_blocking(self._pipes[2].fileno(), False)  # A child of the worker may hold it open.
        self.output += self._pipes[2].read() or b""
        said = self.output[-2000:].decode(errors="replace").strip()
        if any(sign in said for sign in ("out of memory", "bad_alloc", "MemoryError")):
            return "ran out of memory"
        if "LLVM ERROR: " in said:
            return f"gave up: {said.partition('LLVM ERROR: ')[2]}"
        how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with {status}"
        return f"{how}: {said}" if said else how

    def kill(self) -> None:
        """End the process at once."""
        self._process.kill()
        self._process.wait()

    def disown(self) -> None:
        """Let go of the process and leave it running, as a forked child must."""
        self._process.returncode = 0
        for pipe in self._pipes:
            pipe.close()
