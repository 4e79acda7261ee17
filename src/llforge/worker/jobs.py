"""Jobs of the core, which take and give plain values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar

from .. import _core
from ..errors import Error, OperandError, describe, make_error
from . import serve
from .pool import Pool, WorkerDied

P = ParamSpec("P")
T = TypeVar("T")

options: list[tuple[str, str | None]] = []
"""LLVM's options, in the order in which they were set."""

_pool = Pool(lambda: ["-I", "-S", serve.__file__, _core.__file__])


def check_timeout(timeout: float | None) -> None:
    """Raise unless `timeout` is None or a time."""
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise OperandError(f"a timeout is a positive number of seconds, not {describe(timeout)}")


def limits_for_reading(content: bytes, isolate: bool) -> dict[str, Any]:
    """Short input can ask for any time or memory; these are far above what real input takes."""
    timeout, memory_limit = 20 + len(content) / 100_000, (1 << 30) + 400 * len(content)
    return {"timeout": timeout, "memory_limit": memory_limit} if isolate else {}


def run(
    job: str,
    *arguments: object,
    failure: type[Error],
    doing: str,
    isolate: bool = True,
    timeout: float | None = None,
    memory_limit: int | None = None,
    spoils_worker: bool = False,
) -> Any:
    """Call the core's function `job`, in a worker if `isolate`.

    If the worker dies or passes a limit, this raises `failure`, saying what it was `doing`.
    """
    check_timeout(timeout)
    if not isolate:
        if timeout is not None:
            raise OperandError("a timeout needs isolate=True, as only a worker can be stopped")
        return getattr(_core, job)(*arguments)
    try:
        with _pool.borrow(reuse=not spoils_worker) as worker:
            for option in options[worker.options_set :]:
                worker.ask(("set_option", option, None), None)
                worker.options_set += 1
            succeeded, result = worker.ask((job, arguments, memory_limit), timeout)
    except WorkerDied as death:
        raise failure(f"while {doing}, LLVM {death}") from None
    if not succeeded:
        raise make_error(*result)
    return result


def job(function: Callable[P, T], *, failure: type[Error], **how: Any) -> Callable[P, T]:
    """Return a function of the core, with its types, to be called by way of `run`."""
    return partial(run, function.__name__, failure=failure, **how)


def set_option(name: str, value: str | None) -> None:
    """Set one of LLVM's options, here and in every worker."""
    _core.set_option(name, value)
    options.append((name, value))
    _pool.stop_idle()  # LLVM reads some options only once in a process.
