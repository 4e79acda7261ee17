"""Starting units that are linked together, in the order of a program's own start."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .. import _core
from .formats import FORMAT, FunctionList
from .stubs import Stubs
from .units import Unit


class Step(NamedTuple):
    """One call that starts a unit."""

    unit: Unit
    run: Callable[[_core.CallTracker, int, bool], None]
    address: int


def schedule(units: Iterable[Unit], stubs: Stubs) -> deque[Step]:
    """Register the finalisers of `units`, and return the calls that start them.

    Ifuncs are resolved first. Initialisers go by priority, then by unit, then by their place there.
    """
    steps: deque[Step] = deque()
    lists: list[tuple[Unit, FunctionList]] = []
    for unit in sorted(units, key=lambda unit: unit.position):
        assert unit.linked
        steps += (Step(unit, _core.resolve_ifunc, slot) for slot in unit.linked.image.ifunc_slots)
        lists += ((unit, each) for each in _function_lists(unit, stubs))
    for unit, functions in sorted(lists, key=lambda entry: entry[1].priority):
        assert unit.linked
        for address in functions.addresses:
            if functions.when == "start":
                steps.append(Step(unit, _core.run_initializer, address))
            else:
                _core.add_finalizer(address, unit.linked.dso_handle)
    return steps


def _function_lists(unit: Unit, stubs: Stubs) -> Iterator[FunctionList]:
    names = [name for name in unit.symbols.sections if FORMAT.lists_functions(name)]
    if not names or not unit.linked:
        return
    # A unit starts and ends with its own functions, even if they have been replaced.
    bodies = {
        stub.definition.address: unit.definition_of(stub.bodies[unit]).address
        for stub in stubs.defined_by(unit)
    }
    for name, content in unit.linked.image.read_sections(names):
        functions = FORMAT.function_list(name, content)
        yield functions._replace(addresses=tuple(bodies.get(at, at) for at in functions.addresses))


def run(steps: deque[Step]) -> None:
    """Make the calls. If one raises, those after it stay in `steps`."""
    if steps:
        _core.handle_signals_first()
    while steps:
        step = steps.popleft()
        if step.unit.linked:  # An earlier initialiser may have had it removed.
            step.run(step.unit.tracker, step.address, step.unit.uses_python)
