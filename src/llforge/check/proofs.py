"""Proving that one function refines another."""

from __future__ import annotations

from typing import Any, Literal

from ..data.base import Data
from ..ir import Function
from .model.refinement import UNDEFINED, find_counterexample
from .model.snapshots import Snapshot, take_snapshot
from .model.solver import Solver, Undecided
from .pairs import as_seconds, require_pair
from .values import show, show_arguments

__all__ = ["Proof", "prove"]


class Proof(Data, frozen=True):
    """The answer of `prove`. It is true only if the `verdict` is `"proved"`, and `str` explains it.

    `reason` says why the verdict is `"refuted"` or `"unknown"`. A refutation has the `args` on
    which the functions part, and what each then gives as `before` and `after`. Integers are signed,
    an `i1` is a `bool`, vectors and aggregates are tuples, and poison is a `Poison`. `after` may
    also be the string `"undefined behaviour"`.
    """

    verdict: Literal["proved", "refuted", "unknown"]
    reason: str | None = None
    args: tuple[Any, ...] | None = None
    before: Any = None
    after: Any = None

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}" if self.reason else self.verdict


def prove(before: Function, after: Function, timeout: float = 10) -> Proof:
    """Decide whether `after` may replace `before`, for all arguments.

    It may if it refines `before` as LangRef defines that: where `before` is undefined it may do
    anything, where that gives poison it may give any value, and otherwise it gives a result that
    `before` can give. An argument may be poison, and is assumed never to be `undef`.

    The functions may be in any modules and contexts. The verdict is `"unknown"` if either has
    memory, floats, `undef`, loops, calls or anything else that is not modelled, or after `timeout`
    seconds. Raises `OperandError` if their signatures differ, and `Error` if Z3 is not installed.

    Examples:
        >>> m = ll.parse('''
        ... define i8 @half(i8 %x) {
        ...   %y = sdiv i8 %x, 2
        ...   ret i8 %y
        ... }
        ... define i8 @shift(i8 %x) {
        ...   %y = ashr i8 %x, 1
        ...   ret i8 %y
        ... }''')
        >>> proof = ll.check.prove(m.functions["half"], m.functions["shift"])
        >>> proof.verdict, proof.args[0] < 0, proof.before - proof.after
        ('refuted', True, 1)
    """
    seconds = as_seconds(timeout)
    require_pair(before, after)
    return prove_snapshots(take_snapshot(before), take_snapshot(after), seconds)


def prove_snapshots(before: Snapshot, after: Snapshot, timeout: float) -> Proof:
    """Do the work of `prove`, for two functions of one signature."""
    try:
        found = find_counterexample(before, after, Solver(timeout))
    except Undecided as obstacle:
        return Proof("unknown", str(obstacle))
    if found is None:
        return Proof("proved")
    first = "returns" if found.before is None else f"gives {show(found.before)}"
    if found.is_one_of_several:
        first = f"{first}, or whatever else its freeze allows"
    second = f"has {UNDEFINED}" if found.after == UNDEFINED else f"gives {show(found.after)}"
    reason = (
        f"{show_arguments(before.parameter_names, found.args)}, before {first}, but after {second}"
    )
    return Proof("refuted", reason, found.args, found.before, found.after)
