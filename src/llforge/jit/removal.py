"""Removing a unit or all of them, once no running call can be in the way."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager

from .. import _core
from ..errors import Error, LinkError, StaleHandleError
from .linker import Linker
from .loader import reachable
from .stubs import Stub
from .units import Unit

_PATIENCE_IN_SECONDS = 1.0


def remove(unit: Unit, linker: Linker, lock: AbstractContextManager[object]) -> None:
    """Run the unit's finalisers and free it, or raise and change nothing.

    Calls of other threads get a moment to end. `lock` is not held meanwhile, as they may need it.
    """
    deadline = time.monotonic() + _PATIENCE_IN_SECONDS
    paused: list[_core.CallTracker] = []
    try:
        while True:
            with lock:
                removal = _Removal(unit, linker)
                if removal.shut_out():
                    return removal.finish()
                calls = removal.calls_in_the_way()
                if time.monotonic() > deadline or not _can_be_awaited(calls, linker):
                    raise Error(f"{unit.name} cannot be removed while its code may be running")
                # Or else a steady stream of new calls would keep the unit forever.
                for tracker in removal.ways_in(calls):
                    paused.append(tracker)
                    tracker.set_paused(True)
            for call in calls:
                _core.wait_for_call(call.serial, max(deadline - time.monotonic(), 0))
    finally:
        for tracker in paused:
            tracker.set_paused(False)


def _can_be_awaited(calls: list[_core.RunningCall], linker: Linker) -> bool:
    if any(call.is_on_this_thread for call in calls):
        return False
    # An unseen call goes on after its callback, so it needs something around it whose end shows.
    around = [*calls, *linker.running_calls()]
    return not calls or any(call.is_in_destructor or not call.is_unseen for call in around)


def close(linker: Linker) -> bool:
    """End and free all units, or return False if code is running.

    `Thread.join` returns before the thread's destructors have run, so those get a moment to end.
    """
    deadline = time.monotonic() + _PATIENCE_IN_SECONDS
    while not linker.close():
        for call in linker.running_calls():
            patience = deadline - time.monotonic()
            if patience < 0 or call.is_on_this_thread or not call.is_in_destructor:
                return False
            _core.wait_for_call(call.serial, patience)
    return True


class _Removal:
    """One attempt, under the JIT's lock."""

    def __init__(self, unit: Unit, linker: Linker) -> None:
        if unit not in linker.units:
            raise StaleHandleError("the unit is removed already, or its JIT closed")
        self._unit, self._linker, self._resolver = unit, linker, linker.resolver
        self._stubs = self._resolver.stubs.defined_by(unit)
        self._ending_stubs = [stub for stub in self._stubs if not stub.latest_linked(unit)]

    def shut_out(self) -> bool:
        """Keep all further calls and users from the unit, unless a call may be in it."""
        unit = self._unit
        with self._resolver.references_lock:
            if any(call.is_on_this_thread for call in self.calls_in_the_way()):
                return False
            self._require_unused()
            if self.calls_in_the_way():
                return False
            for stub in self._stubs:
                stub.aim(without=unit)
            # Another thread may have begun a call since the last look.
            trackers = [unit.tracker, *(stub.tracker for stub in self._ending_stubs)]
            if not self.calls_in_the_way() and _core.close_trackers(
                trackers, "its unit was removed"
            ):
                self._withdraw()
                return True
            for stub in self._stubs:
                stub.aim()
            return False

    def calls_in_the_way(self) -> list[_core.RunningCall]:
        """Return the running calls that may have the unit's code on their stacks."""
        return [call for call in _core.running_calls() if self._may_be_inside(call)]

    def _may_be_inside(self, call: _core.RunningCall) -> bool:
        entry = self._linker.tracked.get(call.tracker_id)
        if entry is None:
            return False
        # All that is known of such a call is the callback in which it has turned up.
        if call.is_unseen and entry in reachable(self._unit, 0):
            return True
        return self._leads_in(entry, call.serial)

    def _leads_in(self, entry: Unit | Stub, serial: int) -> bool:
        # Other units can come in only through stubs, or they would be users of this one.
        if entry is self._unit or not self._stubs:
            return entry is self._unit
        return self._unit in reachable(entry, serial)

    def ways_in(self, calls: Iterable[_core.RunningCall]) -> list[_core.CallTracker]:
        """Return the trackers of `calls` through which a new call would reach the unit too."""
        entries = (self._linker.tracked[call.tracker_id] for call in calls)
        return [each.tracker for each in entries if self._leads_in(each, _core.calls_begun() + 1)]

    def _require_unused(self) -> None:
        unit, table = self._unit, self._resolver.table
        for name in filter(self._is_last_definition, unit.symbols.defined):
            for user in table.users_of(name):
                if user is not unit:
                    raise LinkError(f"{unit.name} cannot be removed: {user.name} uses its @{name}")
        self._resolver.sections.require_unused(unit)

    def _is_last_definition(self, name: str) -> bool:
        unit, stub = self._unit, self._resolver.stubs.get(name)
        if stub is None or unit not in stub.bodies:
            return self._resolver.table.winners[name] is unit
        others = (other for other in reversed(stub.bodies) if name in other.symbols.defined)
        return not any(other is not unit and (other.linked or not unit.linked) for other in others)

    def _withdraw(self) -> None:
        unit, linker, resolver = self._unit, self._linker, self._resolver
        for name in list(filter(resolver.stubs.__contains__, unit.symbols.defined)):
            bodies = reversed(resolver.stubs[name].bodies)
            if not any(other is not unit and name in other.symbols.defined for other in bodies):
                del resolver.stubs[name]
        for stub in self._stubs:
            stub.withdraw(unit)
        for stub in self._ending_stubs:
            del linker.tracked[stub.tracker.id]
            if stub.bodies:  # They are not linked yet, and get callers of their own.
                stub.renew_tracker()
                linker.tracked[stub.tracker.id] = stub
        resolver.table.withdraw_definitions(unit)
        resolver.sections.withdraw(unit)
        linker.pending.forget(unit)
        del linker.units[unit]

    def finish(self) -> None:
        """End and free the unit. What it uses stays until its finalisers have run."""
        unit, linker = self._unit, self._linker
        # As a running call, they keep a callback among them from closing the JIT.
        call = linker.outside_tracker.begin_call(unit.name)
        try:
            linker.run_finalizers([unit], of_all_threads=True)
        finally:
            _core.end_call(call)
        with self._resolver.references_lock:
            late = unit.linked.late_references if unit.linked else ()
            self._resolver.table.referrers.withdraw((*unit.symbols.needed, *late), unit)
        del linker.tracked[unit.tracker.id]
        if linker.profiler:
            linker.profiler.retire(unit)
        unit.free()
