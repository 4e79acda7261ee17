"""Running the core's jobs, here or in workers."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple, Protocol, TypeVar

from .. import _core
from ..errors import Error, OperandError, describe
from .pool import Pool, WorkerDied

Result = TypeVar("Result", covariant=True)

PROGRAM = os.path.join(os.path.dirname(_core.__file__), "llforge-worker")
_MOST_MEMORY_KEPT = 100 << 20

options: list[tuple[str, str | None]] = []
"""LLVM's options, in the order in which they were set."""


class Job(Protocol[Result]):
    """A request that needs neither Python nor live IR. `native/worker/jobs.h` makes these."""

    def run_here(self) -> Result:
        """Do the work in this process."""

    def request(self, memory_limit: int | None, /) -> bytes:
        """Return the message that asks a worker to do it."""

    @staticmethod
    def result_in(reply: bytes, /) -> Result:
        """Return the result in a worker's reply, or raise the error in it."""


class Limits(NamedTuple):
    """The seconds and the bytes that a worker may spend on one job."""

    timeout: float | None = None
    memory: int | None = None


_NO_LIMITS = Limits()


def _command() -> tuple[str, ...]:
    # LLVM reads some options only once in a process, so a worker has them from its start.
    return PROGRAM, _core.__file__, str(os.getpid()), *_core.option_arguments()


_pool = Pool(_command, _MOST_MEMORY_KEPT)


def start_early() -> None:
    """Have a worker get ready for a job that will probably come."""
    _pool.start_spare()


def check_timeout(timeout: float | None) -> None:
    """Raise unless `timeout` is None or a time."""
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise OperandError(f"a timeout is a positive number of seconds, not {describe(timeout)}")


def limits_for_reading(content: bytes, isolate: bool) -> Limits:
    """Short input can ask for any time or memory; these are far above what real input takes."""
    size = len(content)
    return Limits(20 + size / 100_000, (1 << 30) + 400 * size) if isolate else _NO_LIMITS


def run(
    job: Job[Result],
    *,
    failure: type[Error],
    doing: str,
    isolate: bool = True,
    limits: Limits = _NO_LIMITS,
    reuse_worker: bool = True,
) -> Result:
    """Run a job, in a worker if `isolate`.

    If the worker dies or passes a limit, this raises `failure`, saying what it was `doing`.
    """
    return run_all(
        [job],
        failure=failure,
        doing=doing,
        isolate=isolate,
        limits=limits,
        reuse_worker=reuse_worker,
    )[0]


def run_all(
    jobs: Iterable[Job[Result]],
    *,
    failure: type[Error],
    doing: str,
    isolate: bool = True,
    limits: Limits = _NO_LIMITS,
    reuse_worker: bool = True,
) -> list[Result]:
    """Do as `run` does, with a worker on each core. Any exception, Ctrl-C too, ends them all."""
    check_timeout(limits.timeout)
    if not isolate:
        if limits.timeout is not None:
            raise OperandError("a timeout needs isolate=True, as only a worker can be stopped")
        return [job.run_here() for job in jobs]

    kinds: list[type[Job[Result]]] = []  # Not the jobs, which each hold a copy of their input.

    def request(job: Job[Result]) -> bytes:
        kinds.append(type(job))
        return job.request(limits.memory)

    try:
        with closing(_pool.ask(map(request, jobs), limits.timeout, reuse_worker)) as replies:
            return [kinds[index].result_in(reply) for index, reply in enumerate(replies)]
    except WorkerDied as death:
        raise failure(f"while {doing}, LLVM {death}") from None


def set_option(name: str, value: str | None) -> None:
    """Set one of LLVM's options, here and in every worker."""
    _core.set_option(name, value)
    options.append((name, value))
