"""Finding the run of a pass that makes a module bad."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from contextlib import closing

from ..errors import OperandError, describe
from ..ir import Module
from ..passes import Change, PassLike, Pipeline
from ..passes.standard import Level
from .pass_runs import Replay, fingerprint

__all__ = ["bisect"]


def bisect(
    m: Module,
    passes: PassLike | Pipeline | Level,
    is_bad: Callable[[Module], object],
    *,
    stays_bad: bool = False,
) -> Change | None:
    """Return the `Change` of the first run of a pass after which `is_bad(module)` holds, or None.

    `passes` is a level, or passes as `optimize` takes them, Python passes too. They run several
    times on copies of `m`, and must do the same each time. `is_bad` is called in this process, with
    a copy of the whole module as it is after each run that changed it, which may be a run on one
    function or loop. If no later pass can mend the module, say `stays_bad`: a binary search then
    needs only a few calls.

    Raises `OperandError` if `m` is bad before any pass, and whatever `is_bad` or `optimize` raise.

    Examples:
        >>> m = ll.parse("define i32 @f(i32 %x) { %y = mul i32 %x, 8  ret i32 %y }")
        >>> ll.check.bisect(m, "sroa,instcombine,gvn", lambda m: m.functions["f"].find("shl"))
        <Change by instcombine on @f>
    """
    if not isinstance(m, Module):
        raise OperandError(f"expected a Module, not {describe(m)}")
    if not callable(is_bad):
        raise OperandError(f"is_bad must be a function of a module, not {describe(is_bad)}")
    replay = Replay(m, passes)
    if is_bad(replay.module()):
        raise OperandError("is_bad holds before any pass has run, so no pass is to blame")
    verdicts = {fingerprint(str(m)): False}

    def first_bad(numbers: list[int]) -> int | None:
        with closing(replay.dumps_after(numbers)) as dumps:
            for number, dump in dumps:
                if (key := fingerprint(dump)) not in verdicts:
                    verdicts[key] = bool(is_bad(replay.module(dump)))
                if verdicts[key]:
                    return number
        return None

    def search(numbers: list[int]) -> int | None:
        if not stays_bad:
            return first_bad(numbers)
        index = bisect_left(numbers, True, key=lambda number: first_bad([number]) is not None)
        return numbers[index] if index < len(numbers) else None

    runs = replay.runs()
    last = max(runs, default=0)
    suspects = [number for number, run in runs.items() if run.is_suspect or number == last]
    if (found := search(suspects)) is None:
        return None
    # A change to metadata or attributes need not show in the text of the function that has them.
    cleared = max((number for number in suspects if number < found), default=0)
    if found - 1 > cleared and first_bad([found - 1]):
        found = search([number for number in runs if cleared < number < found]) or found
    if change := runs[found].change:
        return change
    texts = dict(replay.dumps_after([number for number in (found - 1, found) if number]))
    return Change(runs[found].name, None, texts.get(found - 1) or str(m), texts[found])
