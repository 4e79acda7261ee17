"""Running two functions on the same inputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any

from ...data import ArrayType, IntType, Type
from ...data.arguments import as_int, as_tuple
from ...data.base import Data
from ...errors import OperandError, TrapError, counted
from ...ir import Function
from ...target import Target
from ..model.evaluation import Evaluation, evaluate
from ..model.snapshots import Snapshot, take_snapshot
from ..pairs import as_seconds, require_pair
from ..values import scalars_of, show_arguments
from . import differences
from .calls import ELSEWHERE, Input, Memory, Outcome
from .differences import Finding, Region
from .parameters import Parameter, as_input, as_values, describe_parameters
from .processes import Runner, start_runner
from .sampling import SMALL, sample_inputs

__all__ = ["Difference", "compare"]

_BEFORE, _AFTER = 0, 1
_MODEL_STEPS = 20_000
_MODEL_STEPS_FOR_A_HANG = 200
_SHORTEST_LIMIT = 0.004


class Difference(Data, frozen=True):
    """An input on which two functions differ. `str` explains it, and `args` can be run again.

    | `where` | `before` and `after` are |
    |---|---|
    | `"result"` | The results, or the exception that ended a call: a `TrapError` for a fault or a hang |
    | `"argument 1"`, `"@name"` | What the calls left in that buffer or variable |
    | `"output"` | The bytes that they printed |

    Integers are signed, an `i1` is a `bool`, and vectors and aggregates are tuples. A float that no
    Python float equals is a `ConstantFloat`.
    """  # noqa: E501

    args: tuple[Any, ...]
    before: Any
    after: Any
    where: str
    reason: str

    def __str__(self) -> str:
        return self.reason


def compare(
    before: Function,
    after: Function,
    inputs: Iterable[Sequence[object]] | None = None,
    runs: int = 1000,
    seed: int = 0,
    *,
    timeout: float = 1,
) -> Difference | None:
    """Run both functions in another process, and return the first `Difference`, or None.

    They get `inputs`, each of which is a sequence of arguments, or else `runs` inputs of edge
    values and random ones, which `seed` decides. A pointer takes a buffer, of which each call gets
    a copy. Compared are the result, the buffers, the global variables and what is printed. A crash
    is a difference, and so is a call that takes more than `timeout` seconds.

    An input does not count if `before` traps on it, or is poison or undefined there as far as the
    model of `prove` can tell. Raises `OperandError` if no input counts or the signatures differ.

    Examples:
        >>> m = ll.parse('''
        ... define double @plus_zero(double %x) {
        ...   %y = fadd double %x, 0.0
        ...   ret double %y
        ... }
        ... define double @same(double %x) { ret double %x }''')
        >>> print(ll.check.compare(m.functions["plus_zero"], m.functions["same"]))
        for %x = -0.0, before gives 0.0, but after gives -0.0
        >>> ll.check.compare(m.functions["plus_zero"], m.functions["same"], [(1.5,)]) is None
        True
    """
    runs, seed = as_int(runs, 1, 1 << 62, "runs"), as_int(seed, -1 << 64, 1 << 64, "seed")
    seconds = as_seconds(timeout)
    require_pair(before, after)
    params, snapshot = describe_parameters(before, after), take_snapshot(before)
    cases: Iterable[tuple[Input, Sequence[Parameter]]]
    if inputs is None:
        sampled = sample_inputs(params, (snapshot, take_snapshot(after)), runs, seed)
        cases = ((args, params) for args in sampled)
    elif not (cases := [as_input(params, each) for each in as_tuple(inputs, "inputs")]):
        raise OperandError("inputs is empty, so there is nothing to compare")

    variables = differences.shared_variables(before.module, after.module)
    with start_runner((before, after), list(variables)) as runner:
        judge = _Judge(runner, snapshot, variables, seconds, is_sampled=inputs is None)
        dismissed = Counter[str]()
        for args, typed in cases:
            try:
                found = judge.try_input(args, typed)
            except _Dismissed as why:
                dismissed[str(why)] += 1
                continue
            if found:
                values = as_values(typed, args)
                reason = f"{show_arguments(snapshot.parameter_names, values)}, {found.text}"
                return Difference(values, found.before, found.after, found.where, reason)
    if not judge.has_counted:
        reasons = " and ".join(f"{why} on {counted(n, 'input')}" for why, n in dismissed.items())
        raise OperandError(
            f"nothing was compared, since @{before.name} (before) {reasons}; "
            "pass inputs for which it is defined"
        )
    return None


class _Dismissed(Exception):
    """An input does not count. The message says what `before` does on it."""


class _Judge:
    """Decides what one input shows."""

    def __init__(
        self,
        runner: Runner,
        before: Snapshot,
        variables: dict[str, Type],
        timeout: float,
        is_sampled: bool,
    ) -> None:
        self._runner, self._before, self._timeout = runner, before, timeout
        self._is_sampled, self._layout = is_sampled, Target.host().layout
        self._variables: dict[int | str, Region] = {
            name: Region(type, [side[name] for side in runner.initial])
            for name, type in variables.items()
        }
        self._spent, self._durations = 0.0, list[float]()
        self.has_counted = False

    def try_input(self, args: Input, params: Sequence[Parameter]) -> Finding | None:
        """Return where the calls differ, or raise `_Dismissed`."""
        limit = self._limit()
        first = self._call(_BEFORE, args, limit)
        if first.has_timed_out and not self._is_hang(args, params):
            raise _Dismissed("takes too long")
        _require_comparable(first)
        second = self._call(_AFTER, args, limit)
        if first.has_timed_out and second.has_timed_out:
            raise _Dismissed("takes too long")
        if self.has_counted and not self._find(args, params, first, second, Evaluation()):
            return None

        model = self._evaluate(args, _MODEL_STEPS)
        if model.is_undefined:
            raise _Dismissed("is undefined")
        if model.arbitrary and len(model.arbitrary) == len(first.result):
            raise _Dismissed("gives poison")
        if not self._find(args, params, first, second, model):
            self.has_counted = True
            return None
        # Before it is reported, each side gets its full time, and `before` must repeat itself.
        if not first.has_timed_out or limit < self._timeout:
            earlier, first = first, self._call(_BEFORE, args, self._timeout)
            _require_comparable(first)
            if not earlier.has_timed_out and self._find(args, params, earlier, first, model):
                raise _Dismissed("does not do the same twice")
        if second.has_timed_out and limit < (patience := max(self._timeout, 10 * first.seconds)):
            second = self._call(_AFTER, args, patience)
        self.has_counted = True
        return self._find(args, params, first, second, model)

    def _limit(self) -> float:
        """Huge counts would make a loop use up its time again and again, so patience wears off."""
        if not self._is_sampled or self._spent < 2 * self._timeout:
            return self._timeout
        usual = median(self._durations) if self._durations else 0
        return min(self._timeout, max(_SHORTEST_LIMIT, 10 * usual))

    def _call(self, side: int, args: Input, limit: float) -> Outcome:
        outcome = self._runner.call(side, args, limit)
        self._spent += outcome.seconds
        if not outcome.error and len(self._durations) < 100:
            self._durations.append(outcome.seconds)
        return outcome

    def _is_hang(self, args: Input, params: Sequence[Parameter]) -> bool:
        """Whether a call that ran out of time is not merely counting to a huge number of ours."""
        is_huge = any(
            isinstance(type, IntType) and bits >= SMALL
            for param, arg in zip(params, args, strict=True)
            if arg and not isinstance(arg, Memory)
            for type, bits in zip(scalars_of(param.type), arg, strict=True)
        )
        if not (is_huge and self._is_sampled):
            return True
        return self._evaluate(args, _MODEL_STEPS_FOR_A_HANG).is_endless

    def _evaluate(self, args: Input, steps: int) -> Evaluation:
        numbers = [None if isinstance(arg, Memory) else arg for arg in args]
        return evaluate(self._before, numbers, steps)

    def _find(
        self,
        args: Input,
        params: Sequence[Parameter],
        first: Outcome,
        second: Outcome,
        model: Evaluation,
    ) -> Finding | None:
        regions = dict(self._variables)
        for position, (param, arg) in enumerate(zip(params, args, strict=True)):
            if isinstance(arg, Memory):
                type = ArrayType(param.element, 8 * len(arg.content) // param.element.bits)
                regions[position] = Region(type, [arg.content] * 2)
        found = differences.in_ending(self._before.function.result, first, second, model.arbitrary)
        return found or differences.in_effects(regions, self._layout, first, second)


def _require_comparable(outcome: Outcome) -> None:
    """Dismiss an input on which this outcome of `before` obliges `after` to nothing."""
    if isinstance(outcome.error, TrapError) and not outcome.has_timed_out:
        raise _Dismissed(f"traps ({outcome.error.kind})")
    if ELSEWHERE in outcome.result:
        raise _Dismissed(f"returns {ELSEWHERE}")
