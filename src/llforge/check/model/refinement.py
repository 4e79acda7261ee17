"""The search for arguments on which one function does not refine another.

What `freeze` makes of poison is a choice. A counterexample may pick those of `after`, and must
hold for all those of `before`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from ...data import IntType, Poison, Type
from ...data.types import spell_name
from ..values import assemble, from_bits
from .attributes import PASSING, names_of
from .encoding import Behaviour, encode
from .lanes import Lane, Lanes, Unmodelled, widths_of
from .machine import Choose
from .snapshots import Name, Snapshot
from .solver import Solver, Undecided
from .terms import BOOLEAN, FALSE, TRUE, Term, any_of, number, variable

UNDEFINED = "undefined behaviour"

Unknowns = Callable[[str, int], Term]
"""Gives the term for an unknown of this name and width: a variable, or its value in a model."""


class Counterexample(NamedTuple):
    """Arguments, and what the two functions make of them."""

    args: tuple[Any, ...]
    before: Any
    after: Any
    is_one_of_several: bool
    """Whether `before` has frozen poison, and so may give other results too."""


class _Choices:
    """Makes an unknown of each choice of one function."""

    def __init__(self, role: str, snapshot: Snapshot, unknowns: Unknowns) -> None:
        self._role, self._unknowns = role, unknowns
        self._positions = {name: position for position, name in enumerate(snapshot.types)}
        self.made: dict[tuple[Name, int], Term] = {}
        self.by_operand: dict[Term, Term] = {}

    def __call__(self, name: Name, index: int, lane: Lane) -> Term:
        choice = self._unknowns(f"{self._role}{self._positions[name]}_{index}", lane.bits.width)
        self.made[name, index] = self.by_operand[lane.bits] = choice
        return choice


class _Question:
    """The two functions, applied to the same arguments."""

    def __init__(self, before: Snapshot, after: Snapshot, unknowns: Unknowns) -> None:
        self._source = before
        self.args = [_argument(n, p.type, unknowns) for n, p in enumerate(before.params)]
        self.choices_before = _Choices("before", before, unknowns)
        self.choices_after = _Choices("after", after, unknowns)
        self.before = self._encode("before", before, self.choices_before)
        self.after = self._encode("after", after, self.choices_after)

    def _encode(self, role: str, snapshot: Snapshot, choose: Choose) -> Behaviour:
        try:
            return encode(snapshot, self.args, choose)
        except Unmodelled as reason:
            raise Undecided(f"@{spell_name(snapshot.function.name)} ({role}) {reason}") from None

    def violation(self, choose: Choose | None = None) -> Term:
        """Whether `after` does what `before` does not, perhaps with other choices of `before`."""
        before = encode(self._source, self.args, choose) if choose else self.before
        pairs = zip(before.result, self.after.result, strict=True)
        differs = any_of(~a.poison & (b.poison | ~a.bits.equals(b.bits)) for a, b in pairs)
        return ~(before.is_undefined | before.breaks_returned) & (self.after.is_undefined | differs)


def find_counterexample(before: Snapshot, after: Snapshot, solver: Solver) -> Counterexample | None:
    """Return None only if `after` refines `before`. Raises `Undecided` if that is not known."""
    question = _Question(before, after, variable)
    model = _search(question, solver)
    if model is None:
        _require_same_promises(before, after, question, solver)
        return None
    replay = _Question(before, after, lambda name, width: number(model.get(name, 0), width))
    if replay.violation() is not TRUE:
        raise Undecided("the solver's counterexample does not hold")
    result = before.function.result
    return Counterexample(
        tuple(_value(p.type, arg or ()) for p, arg in zip(before.params, replay.args, strict=True)),
        _value(result, replay.before.result),
        UNDEFINED if replay.after.is_undefined is TRUE else _value(result, replay.after.result),
        bool(replay.choices_before.made),
    )


def _search(question: _Question, solver: Solver) -> dict[str, int] | None:
    violation, for_all = question.violation(), list(question.choices_before.made.values())
    if for_all:
        guessed = reduce(Term.__and__, map(question.violation, _guesses(question)))
        with suppress(Undecided):
            if solver.find(guessed, share=0.5) is None:
                return None
    model = solver.find(violation, for_all)
    if model is None:
        return None
    # The best counterexample can be run, shows two different numbers, and is easy to follow.
    lanes = [lane for arg in question.args for lane in arg or ()]
    has_poison = any_of(lane.poison for lane in lanes)
    is_large = any_of(~(lane.bits + 4).is_less(9) for lane in lanes if lane.bits.width > 3)
    after = question.after
    is_vague = after.is_undefined | any_of(lane.poison for lane in after.result)
    for flaw in has_poison | is_vague | is_large, has_poison | is_vague, has_poison:
        with suppress(Undecided):
            if (better := solver.find(violation & ~flaw, for_all, share=0.25)) is not None:
                return better
    return model


def _guesses(question: _Question) -> Iterator[Choose]:
    """Yield choices with which `before` is likely to match, since quantifiers are slow.

    If one of them matches for each input, that is a proof. If not, it shows nothing.
    """
    theirs, ours = question.choices_after.made, list(question.choices_before.made)
    by_position = dict(zip(ours, theirs.values(), strict=False))

    def from_table(table: dict[tuple[Name, int], Term]) -> Choose:
        def choose(name: Name, index: int, lane: Lane) -> Term:
            term = table.get((name, index), lane.bits)
            return term if term.width == lane.bits.width else lane.bits

        return choose

    results = question.after.result
    by_result = {key: results[key[1]].bits for key in ours if key[1] < len(results)}
    yield from map(from_table, (theirs, by_position, by_result))
    yield lambda name, index, lane: question.choices_after.by_operand.get(lane.bits, lane.bits)
    yield lambda name, index, lane: number(0, lane.bits.width)


def _require_same_promises(
    before: Snapshot, after: Snapshot, question: _Question, solver: Solver
) -> None:
    """Raise if callers could be misled, in a way of which refinement says nothing."""
    if _passing(before) != _passing(after):
        raise Undecided(
            "the functions differ in their calling convention, or in attributes such as zeroext, "
            "which is not modelled"
        )
    broken = question.before.breaks_returned | question.after.breaks_returned
    if solver.find(broken & ~question.before.is_undefined) is not None:
        raise Undecided(
            "the result may not be the argument that is marked returned, which is not modelled"
        )


def _passing(snapshot: Snapshot) -> tuple[object, ...]:
    function = snapshot.function
    places = [function.result_attributes, *(param.attributes for param in snapshot.params)]
    return function.calling_convention, *(names_of(each) & PASSING for each in places)


def _argument(position: int, type: Type, unknowns: Unknowns) -> Lanes | None:
    try:
        widths = widths_of(type)
    except Unmodelled:
        return None
    return [
        Lane(unknowns(f"arg{position}_{n}", width), unknowns(f"poison{position}_{n}", BOOLEAN))
        for n, width in enumerate(widths)
    ]


def _value(type: Type, lanes: Sequence[Lane]) -> Any:
    """Return lanes that hold only numbers as a Python value."""

    def scalar(lane: Lane) -> object:
        own = IntType(lane.bits.width)
        assert lane.bits.number is not None
        return from_bits(own, lane.bits.number) if lane.poison is FALSE else Poison(own)

    return assemble(type, map(scalar, lanes))
