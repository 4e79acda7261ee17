"""`reduce`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Literal

import cloudpickle

from ...batch import check_timeout, usable_cores
from ...data.arguments import as_int
from ...errors import OperandError, counted, describe
from ...ir import Module
from .function_tests import tester_apart, tester_here
from .progress import showing_progress
from .search import Candidate, Search

__all__ = ["reduce"]


def reduce(
    m: Module,
    is_interesting: Callable[[Module], object],
    *,
    expect: Literal["true", "crash", "timeout"] = "true",
    isolate: bool | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    progress: bool | None = None,
) -> Module:
    """Return a small valid module for which `is_interesting` still holds. `m` is unchanged.

    The test gets a copy of each candidate, which it may change. It runs in other processes, `jobs`
    at once and by default one for each core; the result does not depend on their number. It runs
    in this process with `isolate=False`, or if it refers to something that cannot be pickled.

    A candidate is not interesting if the test raises, crashes, or takes more than `timeout`
    seconds: by default two, plus ten times what `m` took. With `expect="crash"` the interesting
    ones are instead those for which its process ends as it does for `m`, and with `"timeout"`
    those for which it runs out of time.

    `progress` shows a line on standard error, by default on a terminal. Ctrl-C returns the best
    module so far. Raises `OperandError` if `m` itself is not interesting.

    Examples:
        >>> m = ll.parse('''
        ...   define i32 @f(i32 %x, i32 %y) {
        ...     %sum = add nsw i32 %x, %y
        ...     %third = sdiv exact i32 %sum, 3
        ...     ret i32 %third
        ...   }''')
        >>> small = ll.check.reduce(m, lambda m: m.functions["f"].find("sdiv"))
        >>> print(str(small.functions["f"]).strip())
        define void @f() {
          %third = sdiv i32 0, 0
          ret void
        }
    """
    if not isinstance(m, Module):
        raise OperandError(f"expected a Module, not {describe(m)}")
    if not callable(is_interesting):
        raise OperandError(
            f"the test must be a function of a module, not {describe(is_interesting)}"
        )
    if expect not in ("true", "crash", "timeout"):
        raise OperandError(f'expect is "true", "crash" or "timeout", not {describe(expect)}')
    if expect == "timeout" and timeout is None:
        raise OperandError('expect="timeout" needs a timeout')
    check_timeout(timeout)
    cores = usable_cores()
    most_jobs = cores if jobs is None else min(as_int(jobs, 1, 1 << 30, "jobs"), cores)
    needs_processes = expect != "true" or timeout is not None or (jobs is not None and jobs > 1)
    if isolate is None:
        isolate = needs_processes or _can_be_sent(is_interesting)
    elif needs_processes and not isolate:
        raise OperandError(
            "expect, timeout and several jobs need other processes, not isolate=False"
        )

    search = Search(Candidate.of(m))
    if isolate:
        tester = tester_apart(is_interesting, search.best, expect, most_jobs, timeout)
    else:
        tester = tester_here(is_interesting, search.best)
    try:
        with showing_progress(search, progress) as update:
            search.run(tester, update)
    except KeyboardInterrupt:
        left = counted(search.best.instructions, "instruction")
        print(f"reduce was interrupted; the best module so far has {left}", file=sys.stderr)
    result = search.best.module()
    if m.target is not None:
        result.target, result.data_layout = m.target, m.data_layout
    return result


def _can_be_sent(test: object) -> bool:
    try:
        cloudpickle.dumps(test)
    except Exception:
        return False
    return not getattr(sys, "frozen", False)
