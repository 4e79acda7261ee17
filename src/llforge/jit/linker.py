"""Takes the units of one JIT through resolving, loading and starting."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterable
from itertools import count
from typing import TYPE_CHECKING

from .. import _core
from ..errors import LinkError, StaleHandleError
from . import startup
from .compiler import Compiler
from .formats import FORMAT
from .gil import PythonUsers, check_replacement
from .host import flush_output
from .loader import Batch, LoadError, connected_groups, dependents_in, load, reached_from
from .pending import Obstacle, Pending
from .resolver import Resolver
from .stubs import Stub
from .units import Unit

if TYPE_CHECKING:
    from .profiler import Profiler


class Linker:
    """The caller holds the JIT's lock. Initialisers may call back, and find all in order."""

    def __init__(self, compiler: Compiler) -> None:
        self.resolver = Resolver(compiler)
        self.units: dict[Unit, None] = {}
        self.tracked: dict[int, Unit | Stub] = {}
        """All that Python can call into, by the number of its tracker."""
        self.outside_tracker = _core.CallTracker()
        self.outside_tracker.may_print = True
        self.pending = Pending()
        self.profiler: Profiler | None = None
        """There is one once an instrumented unit has come."""
        self._python_users = PythonUsers()
        self._positions = count()
        self._unfinished_start: deque[startup.Step] = deque()

    def add(self, unit: Unit) -> None:
        """Take in a unit, or raise and change nothing."""
        unit.position = (next(self._positions),)
        self._link_replacements([unit, *self._enter(unit)])

    def add_archive(self, members: Iterable[Unit]) -> None:
        """Offer the members of an archive."""
        self.resolver.libraries.add_archive(members, next(self._positions))
        self._link_replacements(self.pending.retry(self.pending.blocked.values()))

    def add_library(self, handle: int) -> None:
        """Offer the symbols of a shared library."""
        self.resolver.libraries.add_shared(handle, next(self._positions))
        self._link_replacements(self.pending.retry(self.pending.blocked.values()))

    def _enter(self, unit: Unit) -> list[Unit]:
        """Return the units that were waiting for what this one defines."""
        unit.complete(self.resolver)
        resolver, symbols = self.resolver, unit.symbols
        for section, reason in FORMAT.NAMES.refused_sections.items():
            if section in symbols.sections:
                raise LinkError(f"cannot add {unit.name}: {reason}")
        resolver.sections.check(unit)
        resolver.stubs.check(unit, resolver.compiler)
        check_replacement(unit, self)
        resolver.table.add(unit)
        resolver.stubs.enter(unit)
        resolver.sections.enter(unit)
        self.units[unit] = None
        if unit.counters:
            from .profiler import Profiler

            self.profiler = self.profiler or Profiler()
            self.profiler.units[unit] = unit.counters
        self.tracked[unit.tracker.id] = unit
        self.tracked |= {stub.tracker.id: stub for stub in resolver.stubs.defined_by(unit)}
        if not unit.is_linked_on_demand:
            self.pending.ready[unit] = None
        bounds = (
            b for name in FORMAT.bounded_sections(symbols.sections) for b in FORMAT.bounds_of(name)
        )
        return self.pending.retry(self.pending.obstacles_lacking((*symbols.defined, *bounds)))

    def _link_replacements(self, units: Iterable[Unit]) -> None:
        """Link those that replace linked code, since its callers may be called with no look-up."""
        stubs = self.resolver.stubs
        if urgent := [u for u in units if any(stub.current for stub in stubs.defined_by(u))]:
            self._link(urgent)

    def look_up(self, name: str, owner: Unit | None = None) -> Unit | None:
        """Link whatever can be linked, and return the unit that defines `name`, or else `owner`."""
        winners = self.resolver.table.winners
        if self._unfinished_start:
            self._start([])
        if self.pending.ready:
            self._link(list(self.pending.ready))
        if not (owner or name in winners) and (member := self.resolver.libraries.member_for(name)):
            self._enter(member)
        # What was missing may have come into the process, so each old obstacle gets another try.
        fresh: set[Obstacle] = set()
        while (unit := owner or winners.get(name)) and not unit.linked:
            if unit not in self.units:
                raise StaleHandleError("the unit is removed")
            if obstacle := self.pending.blocked.get(unit):
                if obstacle in fresh or self._still_stands(obstacle):
                    raise LinkError(obstacle.message)
                self.pending.retry([obstacle])
            fresh |= self._link([unit, *self.pending.ready])
        return unit

    def _still_stands(self, obstacle: Obstacle) -> bool:
        """Whether it is certain that another try would find the same symbols missing."""
        libraries = self.resolver.libraries
        return (
            bool(obstacle.missing)
            and obstacle.epoch == self.resolver.table.epoch
            and not any(
                libraries.find(name) or name in libraries.members for name in obstacle.missing
            )
        )

    def _link(self, roots: list[Unit]) -> set[Obstacle]:
        """Link `roots` and what they need, as far as can be. Return the new obstacles."""
        batch = self._resolve(roots)
        epoch = self.resolver.table.epoch
        failures = {u: Obstacle(r.error, r.missing, epoch) for u, r in batch.items() if r.error}
        obstacles = set(failures.values())
        if self.pending.blocked:
            for unit, resolution in batch.items():
                for needed in self.pending.blocked.keys() & resolution.needs.keys():
                    failures.setdefault(unit, self.pending.blocked[needed])
        groups = connected_groups(self._block(batch, failures))
        loaded: list[Unit] = []
        while groups:
            group = groups.pop()
            try:
                load(group, self.resolver)
                loaded += group
            except LoadError as error:
                obstacles.add(obstacle := Obstacle(str(error)))
                groups += connected_groups(self._block(group, {error.culprit: obstacle}))
        self._python_users.note_load({u: batch[u] for u in loaded}, self.units, self.resolver)
        for unit in loaded:
            self.pending.ready.pop(unit, None)
            for stub in self.resolver.stubs.defined_by(unit):
                unit.accept_user(None)
                stub.aim()
        self._start(loaded)
        return obstacles

    def _resolve(self, roots: list[Unit]) -> Batch:
        """Resolve `roots`, and all that they need and that is neither linked nor blocked."""
        refusals: dict[str, str] = {}
        batch: Batch = {}

        def resolve(unit: Unit) -> list[Unit]:
            resolution = batch[unit] = self.resolver.resolve(unit)
            wanted = (*resolution.needs, *resolution.replacements)
            return [other for other in wanted if other not in self.pending.blocked]

        members = self._extract_members(roots, refusals)
        while members or not batch:
            roots = roots + members
            batch.clear()
            reached_from(roots, resolve)
            # A new member may hold a stronger definition than one that was just chosen.
            members = self._extract_members(batch, refusals)
        for unit, resolution in batch.items() if refusals else ():
            for name in refusals.keys() & resolution.outside:
                if unit.symbols.needed[name]:
                    resolution.error = refusals[name]
        return batch

    def _extract_members(self, units: Iterable[Unit], refusals: dict[str, str]) -> list[Unit]:
        """Take from archives what `units` require, and place each member where lld would.

        That is the archive's own place; or right after the unit that needs it, if that comes later.
        """
        libraries, winners = self.resolver.libraries, self.resolver.table.winners
        wanted: list[tuple[tuple[int, ...], str]] = []

        def note_needs(unit: Unit) -> None:
            for index, (name, is_required) in enumerate(unit.symbols.needed.items()):
                if is_required and name not in winners and (member := libraries.member_for(name)):
                    heapq.heappush(wanted, (max(member.position, (*unit.position, index)), name))

        for unit in units if libraries.members else ():
            note_needs(unit)
        extracted = []
        while wanted:
            position, name = heapq.heappop(wanted)
            if name in winners:
                continue
            member = libraries.members[name]
            try:
                self._enter(member)
            except LinkError as error:
                refusals[name] = f"{member.name} is needed for @{name}, but: {error}"
                continue
            member.position = position
            extracted.append(member)
            note_needs(member)
        return extracted

    def _block(self, batch: Batch, failures: dict[Unit, Obstacle]) -> Batch:
        """Put aside the failed units and those that need them, and return the others."""
        if not failures:
            return batch
        dependents, blocked = dependents_in(batch), self.pending.blocked

        def block_dependents(unit: Unit) -> list[Unit]:
            waiting = [other for other in dependents[unit] if other not in blocked]
            for other in waiting:
                self.pending.block(other, blocked[unit])
            return waiting

        for unit, obstacle in failures.items():
            self.pending.block(unit, obstacle)
        reached_from(failures, block_dependents)
        return {unit: resolution for unit, resolution in batch.items() if unit not in blocked}

    def _start(self, units: list[Unit]) -> None:
        # The list is this call's own, so that a look-up from an initialiser does not run the next.
        steps, self._unfinished_start = self._unfinished_start, deque()
        steps += startup.schedule(units, self.resolver.stubs)
        try:
            startup.run(steps)
        finally:
            self._unfinished_start += steps

    def run_finalizers(self, units: Iterable[Unit], of_all_threads: bool) -> None:
        """End `units`, with their thread-locals, but leave their code in memory."""
        handles = {unit: unit.linked.dso_handle for unit in units if unit.linked}
        if any(unit.tracker.may_print for unit in handles):
            flush_output()
        needs_gil = any(unit.uses_python for unit in handles)
        _core.end_units(list(handles.values()), of_all_threads, needs_gil)

    def running_calls(self) -> list[_core.RunningCall]:
        """Return the calls that are known to be in any of the code."""
        return [
            call
            for call in _core.running_calls()
            if call.tracker_id in self.tracked or call.tracker_id == self.outside_tracker.id
        ]

    def close(self) -> bool:
        """End and free all units, or return False if code is running."""
        trackers = [self.outside_tracker, *(each.tracker for each in self.tracked.values())]
        if not _core.close_trackers(trackers, "its JIT is closed"):
            return False
        units, self.units = self.units, {}
        self.run_finalizers(units, of_all_threads=True)
        for unit in reversed(units):
            unit.free()
        self.resolver, self.pending = Resolver(self.resolver.compiler), Pending()
        self.tracked.clear()
        self.profiler = None
        self._unfinished_start.clear()
        return True
