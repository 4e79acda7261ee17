"""The process of `runner`, seen from its parent."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from tempfile import TemporaryFile
from typing import IO, Any

from ...errors import Error
from ...ir import Function
from .calls import Input, Outcome, Program

# It must find llforge as its parent does, so it gets that one's search path.
_START = (
    "import sys; sys.path[:] = sys.argv[1:-1]; import llforge.check.comparing.runner as r; r.main()"
)


class Runner:
    """Calls `before`, which is side 0, and `after` in another process."""

    def __init__(self, connection: Connection, messages: IO[bytes], job: object) -> None:
        self._connection, self._messages = connection, messages
        self.initial: list[dict[str, bytes]] = self._ask(job)
        """What the variables that are compared hold at the start, on each side."""

    def call(self, side: int, args: Input, seconds: float) -> Outcome:
        """Run one of the functions, for at most so many seconds."""
        outcome: Outcome = self._ask((side, args, seconds))
        return outcome._replace(seconds=seconds) if outcome.has_timed_out else outcome

    def _ask(self, request: object) -> Any:
        try:
            self._connection.send(request)
            reply = self._connection.recv()
        except (EOFError, OSError):
            self._messages.seek(0)
            said = self._messages.read()[-2000:].decode(errors="replace").strip()
            raise Error(
                f"the process that runs the functions has ended: {said}".rstrip(": ")
            ) from None
        if isinstance(reply, Error):
            raise reply
        return reply


@contextmanager
def start_runner(functions: Sequence[Function], compared: Sequence[str]) -> Iterator[Runner]:
    """Compile the two functions. Calls report what they write to the `compared` variables."""
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    if getattr(sys, "frozen", False) or not is_python:
        raise Error(
            f"compare runs the functions in a new Python process, but sys.executable is "
            f"{sys.executable!r}; set it to a Python of this version, which a frozen app lacks"
        )
    programs = [
        Program(f.module.to_bitcode(), f.module.name, f.module.functions.index(f))
        for f in functions
    ]
    ours, theirs = Pipe()
    with ours, theirs, TemporaryFile() as messages:
        process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path), str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=messages,
            stderr=messages,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is for the parent, which then ends the whole group.
        )
        try:
            theirs.close()
            yield Runner(ours, messages, (programs, compared))
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
