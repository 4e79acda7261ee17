"""Running a test that is a program, which gets a path and exits with 0 for "interesting"."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Timer
from typing import IO

from ...errors import Error, OperandError
from .function_tests import time_limit_after
from .search import Candidate, Tester

_LONGEST_QUOTE = 2000


class _Run:
    """The program at work on one candidate, in a process group so that its children end too."""

    def __init__(
        self,
        command: Sequence[str],
        candidate: Candidate,
        suffix: str,
        timeout: float | None,
        output: IO[bytes] | int = subprocess.DEVNULL,
    ) -> None:
        # A test may write files beside its input.
        self._directory = TemporaryDirectory(prefix="llforge-reduce-", ignore_cleanup_errors=True)
        path = Path(self._directory.name, f"candidate{suffix}")
        try:
            path.write_bytes(candidate.bitcode if suffix == ".bc" else candidate.text)
            self._process = subprocess.Popen(
                [*command, path],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            self._directory.cleanup()
            raise Error(f"cannot run the test {command[0]}: {error.strerror}") from None
        self.timed_out = False
        # `wait(timeout)` polls, and would be late by as much as a short test takes.
        self._timer = Timer(timeout, self._time_out) if timeout else None
        if self._timer:
            self._timer.start()

    def status(self) -> int:
        """Wait for the program's exit status."""
        try:
            return self._process.wait()
        finally:
            self.close()

    def close(self) -> None:
        """End the program if it still runs, and remove its files."""
        if self._timer:
            self._timer.cancel()
        self._kill()
        self._process.wait()
        self._directory.cleanup()

    def _time_out(self) -> None:
        self.timed_out = True
        self._kill()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)


def program_tester(
    command: Sequence[str], original: Candidate, suffix: str, jobs: int, timeout: float | None
) -> Tester:
    """Return a tester whose files end in `.ll` or `.bc`. Raise unless `original` is interesting."""
    with TemporaryFile() as output:
        start, first = time.monotonic(), _Run(command, original, suffix, timeout, output)
        if status := first.status():
            output.seek(max(0, output.seek(0, os.SEEK_END) - _LONGEST_QUOTE))
            said = output.read().decode(errors="replace").strip()
            how = f"exits with {status}" if status > 0 else f"ends by signal {-status}"
            raise OperandError(
                f"the original module is not interesting: {command[0]} must exit with 0 for it, "
                f"but {'runs past its time limit' if first.timed_out else how}\n{said}".rstrip()
            )
    limit = timeout or time_limit_after(time.monotonic() - start)

    def verdicts(candidates: Iterator[Candidate]) -> Generator[bool, None, None]:
        running: deque[_Run] = deque()
        try:
            for candidate in candidates:
                running.append(_Run(command, candidate, suffix, limit))
                if len(running) == jobs:
                    yield running.popleft().status() == 0
            while running:
                yield running.popleft().status() == 0
        finally:
            for run in running:
                run.close()

    return verdicts
