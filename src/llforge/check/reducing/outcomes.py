"""One call of a test. A process imports this anew after each crash, so it imports little."""

from __future__ import annotations

import io
import os
import signal
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Literal, NamedTuple

from ...ir import Module

Test = Callable[[Module], object]

_LONGEST_ALARM = 10**8


class Outcome(NamedTuple):
    """What came of one call of a test."""

    kind: Literal["true", "false", "exception", "crash", "timeout", "interrupt"]
    how: str = ""
    """For a crash, what tells it from others: the signal or the exit status."""
    details: str = ""
    seconds: float = 0


def call(test: Test, read: Callable[[], Module]) -> Outcome:
    """Call the test with the module that `read` gives."""
    start = time.monotonic()
    try:
        return Outcome("true" if test(read()) else "false", seconds=time.monotonic() - start)
    except KeyboardInterrupt:
        return Outcome("interrupt")
    except (Exception, SystemExit):
        return Outcome("exception", details=traceback.format_exc().rstrip())


def call_apart(test: Test, name: str, timeout: float | None, module: Module) -> Outcome:
    """Call the test in a process of `batch`, in silence. The module is named after its file."""
    note, module.name = Path(f"{module.name}.pid"), name
    note.write_text(str(os.getpid()))
    # The alarm ends this process. The limit of `batch` would also count the start of Python.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, min(timeout or 0, _LONGEST_ALARM))
    try:
        with (
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            return call(test, lambda: module)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        note.unlink()
