"""Running a test that is a Python function: here, or in the processes of `batch`."""

from __future__ import annotations

import os
import re
import signal
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from ... import batch
from ...errors import Error, OperandError, ParseError, VerifyError
from .outcomes import Outcome, Test, call, call_apart
from .search import Candidate, Tester

Expected = Literal["true", "crash", "timeout"]

_DEATH = re.compile(r"its worker ([^:]*)")
_GRACE = 60


def time_limit_after(seconds: float) -> float:
    """Return the time that a test gets by default, if it took so long on the original."""
    return 10 * seconds + 2


def tester_here(test: Test, original: Candidate) -> Tester:
    """Return a tester that calls `test` in this process. Raise unless it holds for `original`."""

    def verdicts(candidates: Iterator[Candidate]) -> Generator[bool, None, None]:
        for candidate in candidates:
            yield _heeded(call(test, candidate.module)).kind == "true"

    try:
        holds = test(original.module())
    except Exception as error:
        raise _refusal(Outcome("exception", details=f"{error!r}"), "true") from error
    if not holds:
        raise _refusal(Outcome("false"), "true")
    return verdicts


def tester_apart(
    test: Test, original: Candidate, expect: Expected, jobs: int, timeout: float | None
) -> Tester:
    """Return a tester that calls `test` in other processes, and raise as `tester_here` does."""
    start = time.monotonic()
    (wanted,) = _outcomes(test, original.name, iter([original]), 1, timeout)
    if wanted.kind != expect:
        raise _refusal(wanted, expect)
    limit = timeout or time_limit_after(wanted.seconds or time.monotonic() - start)

    def verdicts(candidates: Iterator[Candidate]) -> Generator[bool, None, None]:
        with closing(_outcomes(test, original.name, candidates, jobs, limit)) as outcomes:
            for outcome in outcomes:
                yield (outcome.kind, outcome.how) == (wanted.kind, wanted.how)

    return verdicts


def _outcomes(
    test: Test, name: str, candidates: Iterator[Candidate], jobs: int, timeout: float | None
) -> Generator[Outcome, None, None]:
    with TemporaryDirectory(prefix="llforge-reduce-") as directory:

        def paths() -> Iterator[Path]:
            for number, candidate in enumerate(candidates):
                path = Path(directory, f"{number}.bc")
                path.write_bytes(candidate.bitcode)
                yield path

        results = batch.map(
            partial(call_apart, test, name, timeout),
            paths(),
            timeout=timeout and timeout + _GRACE,
            in_flight=jobs,
            progress=False,
        )
        try:
            for result in results:
                os.remove(result.path)
                if result.error:
                    _end_children(Path(f"{result.path}.pid"))
                yield _heeded(result.value or _death(result.error))
        finally:
            results.close()
            for note in Path(directory).glob("*.pid"):
                _end_children(note)


def _end_children(note: Path) -> None:
    """A test that was cut short has left the id of its process, which led a group."""
    with suppress(OSError, ValueError):
        group = int(note.read_text())
        note.unlink()
        os.killpg(group, signal.SIGKILL)


def _death(error: BaseException | None) -> Outcome:
    """The test's own exceptions come back as values, so this one is about its process."""
    if isinstance(error, ParseError | VerifyError):
        return Outcome("exception", details=repr(error))
    found = _DEATH.search(str(error)) if type(error) is Error else None
    if found is None:
        raise Error(
            f"the test cannot run in another process: {error}; try isolate=False"
        ) from error
    if found[1] == f"crashed ({signal.strsignal(signal.SIGALRM)})" or "time limit" in found[1]:
        return Outcome("timeout")
    return Outcome("crash", found[1], str(error)[found.start(1) :])


def _heeded(outcome: Outcome) -> Outcome:
    if outcome.kind == "interrupt":
        raise KeyboardInterrupt
    return outcome


def _refusal(outcome: Outcome, expect: Expected) -> OperandError:
    what = {
        "true": "it returns a true value",
        "false": "it returns a false value",
        "exception": f"it raises:\n{outcome.details}",
        "crash": f"its process {outcome.details}",
        "timeout": "it runs past its time limit",
    }[outcome.kind]
    is_fault = outcome.kind in ("crash", "timeout")
    hint = f'; if that is what to keep, pass expect="{outcome.kind}"' if is_fault else ""
    wanted = {"true": "hold", "crash": "crash", "timeout": "run out of time"}[expect]
    return OperandError(
        f"the original module is not interesting: the test must {wanted} for it, but {what}{hint}"
    )
