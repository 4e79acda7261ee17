"""The workers of this process: started when needed, one for each job that runs at once."""

from __future__ import annotations

import atexit
import os
import sys
from typing import TYPE_CHECKING, Any

from .. import _core
from ..errors import Error, OperandError, describe, make_error

if TYPE_CHECKING:
    from .process import Worker

# Each change to these is one atomic step, so no lock is needed, and none is held across a fork.
_all: set[Worker] = set()
_idle: list[Worker] = []
_options: list[tuple[str, str]] = []


def run(
    job: str,
    *arguments: object,
    failure: type[Error],
    doing: str,
    isolate: bool = True,
    timeout: float | None = None,
    memory_limit: int | None = None,
) -> Any:
    """Call the core's function `job` with plain values, in a worker if `isolate`.

    If the worker dies or passes a limit, this raises `failure`, saying what it was `doing`.
    """
    if timeout is not None and not (isolate and isinstance(timeout, int | float) and timeout > 0):
        raise OperandError(
            f"a timeout is a positive number of seconds and needs isolate=True: {describe(timeout)}"
        )
    if not isolate:
        return getattr(_core, job)(*arguments)

    from .process import WorkerDied  # Its imports are slow, and many programs start no worker.

    worker = _take(failure)
    try:
        for option in _options[worker.options_set :]:
            worker.ask(("set_option", option, None), None)
            worker.options_set += 1
        succeeded, result = worker.ask((job, arguments, memory_limit), timeout)
    except BaseException as error:
        _discard(worker)
        if isinstance(error, WorkerDied):
            raise failure(f"while {doing}, LLVM {error}") from None
        raise
    if worker.output and sys.stderr:
        sys.stderr.write(worker.output.decode(errors="replace"))
    _idle.append(worker)
    if not succeeded:
        raise make_error(*result)
    return result


def set_option(name: str, value: str) -> None:
    """Set one of LLVM's options, here and in every worker."""
    _core.set_option(name, value)
    _options.append((name, value))


def _take(failure: type[Error]) -> Worker:
    from .process import Worker

    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            break
        if worker.is_alive():
            return worker
        _discard(worker)
    try:
        worker = Worker()
    except OSError as error:
        raise failure(f"cannot start a worker ({error}); isolate=False needs none") from None
    _all.add(worker)
    return worker


def _discard(worker: Worker) -> None:
    _all.discard(worker)
    worker.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _discard(_idle.pop())


def _leave_to_parent() -> None:
    _idle.clear()
    while _all:
        _all.pop().disown()


os.register_at_fork(after_in_child=_leave_to_parent)
