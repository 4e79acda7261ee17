"""One worker process, seen from its parent. `native/worker/serve.cpp` is the other end."""

from __future__ import annotations

import fcntl
import math
import os
import select
import signal
import struct
import subprocess
import time
from collections.abc import Collection
from contextlib import suppress

from .pool import WorkerDied

_REQUEST_HEADER = struct.Struct("=Q")  # The size.
_REPLY_HEADER = struct.Struct("=QQ")  # The size, and the worker's use of memory.
_PIPE_SIZE = 1 << 16
_LONGEST_OUTPUT = 1 << 24
_LONGEST_POLL = 3600


class Worker:
    """A process that runs one job at a time. Only `wait_for_any` blocks on it."""

    def __init__(self, command: tuple[str, ...], directory: object) -> None:
        self.command, self.directory = command, directory
        self.reply: bytes | None = None
        self.has_answered = False
        self.appendix = b""
        self.memory = 0
        self.timeout, self.deadline = math.inf, math.inf
        self._unsent = memoryview(b"")
        self._received, self._output = bytearray(), bytearray()
        # The worker's end stays open here too. That tells whether a dead worker had read its
        # request, and it spares a program that has not turned SIGPIPE off.
        self._their_requests, self._requests = map(_above_standard_streams, os.pipe())
        try:
            self._process = subprocess.Popen(
                command,
                stdin=self._their_requests,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,  # Ctrl-C is for the parent to act on.
            )
        except BaseException:
            os.close(self._their_requests)
            os.close(self._requests)
            raise
        assert self._process.stdout
        assert self._process.stderr
        self._files = [self._process.stdout, self._process.stderr]
        self._replies, self._printed = (file.fileno() for file in self._files)
        self._may_print = True
        for pipe in self._requests, self._replies, self._printed:
            os.set_blocking(pipe, False)

    def send(self, request: bytes, timeout: float | None) -> None:
        """Begin a job."""
        self.timeout = timeout or math.inf
        self.deadline = time.monotonic() + self.timeout
        self._unsent = memoryview(_REQUEST_HEADER.pack(len(request)) + request)
        self._write_request()

    def watch(self, pipes: select.poll) -> None:
        """Register the pipes on which the job waits."""
        pipes.register(self._replies, select.POLLIN)
        if self._may_print:
            pipes.register(self._printed, select.POLLIN)
        if self._unsent:
            pipes.register(self._requests, select.POLLOUT)

    def advance(self, ready: Collection[int]) -> bool:
        """Use the pipes that are ready. Return whether the worker has replied or died."""
        if self._requests in ready:
            self._write_request()
        if self._printed in ready:
            self._read_output()
        if self._replies not in ready:
            return False
        if not (chunk := os.read(self._replies, _PIPE_SIZE)):
            return True
        self._received += chunk
        if len(self._received) < _REPLY_HEADER.size:
            return False
        size, self.memory = _REPLY_HEADER.unpack_from(self._received)
        if len(self._received) < _REPLY_HEADER.size + size:
            return False
        self.reply = bytes(memoryview(self._received)[_REPLY_HEADER.size :])
        self._received, self.has_answered = bytearray(), True
        return True

    def take_output(self) -> str:
        """Return what the job has printed."""
        self._read_output()
        output, self._output = self._output, bytearray()
        return output.decode(errors="replace")

    def has_read_its_request(self) -> bool:
        """Whether the job had begun."""
        unread = select.poll()
        unread.register(self._their_requests, select.POLLIN)
        return not self._unsent and not unread.poll(0)

    def cause_of_death(self) -> str:
        """Say how the worker ended, as the predicate of a sentence."""
        status = self._process.wait()
        said = self.take_output()[-2000:].strip()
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
        if self._files:
            os.close(self._their_requests)
            os.close(self._requests)
        while self._files:
            self._files.pop().close()

    def _write_request(self) -> None:
        with suppress(BlockingIOError):
            written = os.write(self._requests, self._unsent)
            self._unsent = self._unsent[written:] or memoryview(b"")

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._printed, _PIPE_SIZE)
            self._may_print = bool(chunk)
            self._output += chunk
            del self._output[:-_LONGEST_OUTPUT]


def _above_standard_streams(pipe: int) -> int:
    """If a daemon has closed those, what it prints must not end up in a request."""
    try:
        return fcntl.fcntl(pipe, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(pipe)


def wait_for_any(workers: Collection[Worker]) -> Worker:
    """Return a worker that has replied or died. Raise `WorkerDied` if one runs out of time."""
    first_due = min(workers, key=lambda worker: worker.deadline)
    while True:
        pipes = select.poll()
        for worker in workers:
            worker.watch(pipes)
        left = first_due.deadline - time.monotonic()
        if left <= 0:
            raise WorkerDied(f"ran past its time limit of {first_due.timeout:.4g} s")
        ready = dict(pipes.poll(min(left, _LONGEST_POLL) * 1000))
        for worker in workers:
            if worker.advance(ready):
                return worker
