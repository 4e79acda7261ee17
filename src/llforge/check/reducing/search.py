"""Delta debugging over the steps: all of a step's edits at once, then halves, down to each alone.

The candidates form one sequence, in which each assumes that those before it are not interesting.
A tester may take several ahead; after an interesting one, their verdicts are thrown away. So the
result is the same on any number of cores.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple

from ...errors import Error
from ...ir import Module, parse
from .order import STEPS
from .step import Step, count_instructions


class Candidate(NamedTuple):
    """A valid module, in the forms that a test may want."""

    name: str
    bitcode: bytes
    text: bytes
    instructions: int

    @classmethod
    def of(cls, module: Module) -> Candidate:
        """Raise `VerifyError` unless the module is valid."""
        bitcode, text = module.to_bitcode(), str(module).encode(errors="surrogateescape")
        return cls(module.name, bitcode, text, count_instructions(module))

    def module(self) -> Module:
        """Return a fresh copy. Unlike a clone it has the same order of uses, which passes heed."""
        return parse(self.bitcode, name=self.name)

    def can_be_read(self) -> bool:
        """Whether `module` works. LLVM's reader crashes on some IR that its verifier accepts."""
        try:
            self.module()
        except Error:
            return False
        return True


Tester = Callable[[Iterator[Candidate]], Generator[bool, None, None]]
"""Yields whether each candidate is interesting, in order."""


class _Place(NamedTuple):
    """Where the search stands: it has still to try the edits before `stop`, `size` at a time."""

    turn: int
    """How many steps were begun before this one."""
    size: int | None = None
    stop: int | None = None


class _Trial(NamedTuple):
    base: Candidate
    candidate: Candidate
    digest: bytes
    rest: _Place


class Search:
    """One reduction. `best` is always a module for which the test holds."""

    def __init__(self, original: Candidate) -> None:
        self.best = original
        self.tests = 0
        self.step = STEPS[0].name
        self._seen = {_digest(original)}
        self._trials = self._trials_from(_Place(0), len(STEPS))

    def run(self, tester: Tester, after_each_test: Callable[[], None]) -> None:
        """Go on until no step finds anything in the best module."""
        in_flight: deque[_Trial] = deque()

        def candidates(first: _Trial) -> Iterator[Candidate]:
            trial: _Trial | None = first
            while trial:
                in_flight.append(trial)
                yield trial.candidate
                trial = next(self._trials, None)

        # A verdict can bring new candidates after the tester has taken what seemed to be the last.
        while first := next(self._trials, None):
            with closing(tester(candidates(first))) as verdicts:
                for is_interesting in verdicts:
                    self._take(in_flight.popleft(), is_interesting)
                    after_each_test()

    def _take(self, trial: _Trial, is_interesting: bool) -> None:
        self.tests += 1
        if trial.base is not self.best or trial.digest in self._seen:
            return
        self._seen.add(trial.digest)
        self.step = STEPS[trial.rest.turn % len(STEPS)].name
        if is_interesting and trial.candidate.can_be_read():
            self.best = trial.candidate
            self._trials = self._trials_from(trial.rest, trial.rest.turn + len(STEPS) + 1)

    def _trials_from(self, place: _Place, end: int) -> Iterator[_Trial]:
        base = self.best
        for turn in range(place.turn, end):
            step = STEPS[turn % len(STEPS)]
            with base.module() as module:
                count = sum(1 for _ in step.edits(module))
            for start, stop, size in _runs(step, count, place if turn == place.turn else None):
                candidate = _edited(base, step, start, stop)
                if candidate and (digest := _digest(candidate)) not in self._seen:
                    yield _Trial(base, candidate, digest, _Place(turn, size, start))


def _runs(step: Step, count: int, place: _Place | None) -> Iterator[tuple[int, int, int]]:
    """From the end, since users go before what they use, and earlier edits keep their numbers."""
    size, stop = 1 if step.one_at_a_time else count, count
    if place and place.size is not None and place.stop is not None:
        size, stop = min(place.size, count), min(place.stop, count)
    while size:
        for end in range(stop, 0, -size):
            yield max(end - size, 0), end, size
        size, stop = (size + 1) // 2 if size > 1 else 0, count


def _edited(base: Candidate, step: Step, start: int, stop: int) -> Candidate | None:
    module = base.module()
    with suppress(Error):
        with step.around(module):
            for edit in reversed(list(islice(step.edits(module), start, stop))):
                with suppress(Error):
                    module = made if isinstance(made := edit(), Module) else module
        return Candidate.of(module)
    return None


def _digest(candidate: Candidate) -> bytes:
    return blake2b(candidate.text, digest_size=16).digest()
