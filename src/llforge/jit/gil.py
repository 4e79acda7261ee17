"""Which code can reach CPython's API, and so must keep the GIL.

A module's IR tells which of its functions lead to the API's names. Any other way there counts for
a whole unit: through another unit, a stub, a library, or a pointer in a JIT that uses the API.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from .. import _core
from ..errors import LinkError
from .loader import Batch, reachable, reached_from

if TYPE_CHECKING:
    from .linker import Linker
    from .resolver import Resolver
    from .stubs import Stub
    from .units import Unit


class PythonUsers:
    """Marks the units and stubs of one JIT. A mark is never taken back."""

    def __init__(self) -> None:
        self._has_any = False

    def note_load(self, loaded: Batch, units: Iterable[Unit], resolver: Resolver) -> None:
        """Mark what is `loaded`, and those of all `units` that can now reach the API through it."""
        for unit, resolution in loaded.items():
            for name in filter(resolver.libraries.leads_to_python, resolution.outside):
                unit.uses_python = True
                if not (_core.is_python_symbol(name) and name in unit.interface.declared):
                    unit.tracker.needs_gil = True
        is_first = not self._has_any and any(unit.uses_python for unit in loaded)
        self._has_any |= is_first
        if not self._has_any:
            return
        replaced = [
            stub
            for unit in loaded
            for stub in resolver.stubs.defined_by(unit)
            if stub.current and not stub.uses_python
        ]
        _spread(loaded, resolver)
        if is_first or any(stub.uses_python for stub in replaced):
            _spread(list(units), resolver)


def check_replacement(unit: Unit, linker: Linker) -> None:
    """Raise if `unit` would lead a call that is running without the GIL into the API."""
    resolver, winners = linker.resolver, linker.resolver.table.winners
    stubs = (resolver.stubs.get(name) for name in unit.symbols.defined) if resolver.stubs else ()
    replaced = {stub for stub in stubs if stub and stub.current and not stub.uses_python}
    if not replaced or not any(
        winners[name].uses_python if name in winners else resolver.libraries.leads_to_python(name)
        for name in unit.symbols.needed
    ):
        return
    for call in linker.running_calls():
        entry = linker.tracked.get(call.tracker_id)
        if (
            entry
            and not entry.tracker.needs_gil
            and replaced & reachable(entry, call.serial).keys()
        ):
            raise LinkError(
                f"{unit.name} uses CPython's API, so it cannot replace a function while a call "
                "that has released the GIL may reach that; add it once the call has ended"
            )


def _spread(units: Collection[Unit], resolver: Resolver) -> None:
    users: dict[Unit | Stub, list[Unit | Stub]] = defaultdict(list)
    for unit in units:
        if unit.linked:
            for used in unit.linked.uses:
                users[used].append(unit)
            users[unit] += resolver.stubs.defined_by(unit)
    starts = [user for used, those in users.items() if used.uses_python for user in those]
    starts += (unit for unit in units if unit.linked and unit.interface.reach.calls_pointers)
    for each in reached_from(starts, users.__getitem__):
        each.uses_python = each.tracker.needs_gil = True
