"""Puts resolved units into memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias, TypeVar

from .. import _core
from ..errors import LinkError
from .c_library import ARITHMETIC
from .formats import FORMAT
from .host import tell_perf
from .resolver import Resolution, Resolver, may_print
from .stubs import Stub
from .units import Linked, Unit

T = TypeVar("T")

Batch: TypeAlias = dict[Unit, Resolution]


class LoadError(Exception):
    """A group of units could not be loaded, because of one of them."""

    def __init__(self, culprit: Unit, reason: str) -> None:
        super().__init__(f"cannot link {culprit.name}: {reason}")
        self.culprit = culprit


def reached_from(starts: Iterable[T], next_to: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """Return `starts` and all that can be reached from them."""
    reached = dict.fromkeys(starts)
    unvisited = list(reached)
    while unvisited:
        for each in next_to(unvisited.pop()):
            if each not in reached:
                reached[each] = None
                unvisited.append(each)
    return reached


def reachable(entry: Unit | Stub, serial: int) -> dict[Unit | Stub, None]:
    """Return all into which the call with this serial number may go from `entry`."""

    def next_to(each: Unit | Stub) -> Iterable[Unit | Stub]:
        if isinstance(each, Stub):
            return each.reachable_by(serial)
        return list(each.linked.uses) if each.linked else ()

    return reached_from([entry], next_to)


def dependents_in(batch: Batch) -> Mapping[Unit, list[Unit]]:
    """Return for each unit those that cannot be linked without it."""
    dependents = defaultdict(list)
    for unit, resolution in batch.items():
        for needed in resolution.needs:
            dependents[needed].append(unit)
    return dependents


def connected_groups(batch: Batch) -> list[Batch]:
    """Split a batch into the smallest groups that must each be loaded as one."""
    if len(batch) == 1:
        return [batch]
    neighbours: dict[object, list[object]] = defaultdict(list)  # Units, and names of sections.
    for unit, resolution in batch.items():
        for other in (*resolution.needs, *FORMAT.bounded_sections(unit.symbols.sections)):
            neighbours[unit].append(other)
            neighbours[other].append(unit)
    groups, remaining = [], dict(batch)
    for unit in batch:
        if unit in remaining:
            members = reached_from(neighbours[unit] + [unit], neighbours.__getitem__)
            units = sorted((u for u in members if isinstance(u, Unit)), key=lambda u: u.position)
            groups.append({member: remaining.pop(member) for member in units})
    return groups


def load(group: Batch, resolver: Resolver) -> None:
    """Link all units of a group, or raise `LoadError` and link none. No code runs."""
    images = {unit: _core.Image(resolution.objects) for unit, resolution in group.items()}
    joined: set[str] = set()
    for unit, resolution in group.items():
        joined |= _write_plan(unit, resolution, images, resolver)
    try:
        _core.load_together(list(images.values()))
    except LinkError as error:
        culprits = (unit for unit, image in images.items() if image.is_at_fault)
        raise LoadError(next(culprits, next(iter(group))), error.message) from None

    for unit, resolution in group.items():
        image = images[unit]
        own_handle = image.find("__dso_handle")
        handle = own_handle.address if own_handle else image.dso_handle
        for name, sibling in resolution.siblings.items():
            if definition := images[sibling].find(name):
                resolution.bindings[name] = definition
        unit.finish_link(Linked(image, handle, resolution.uses, []), resolution.bindings)
        unit.has_own_arithmetic = bool(
            ARITHMETIC.intersection(unit.symbols.needed).difference(resolution.outside)
        )
        resolver.table.referrers.withdraw(resolution.outside, unit)
        resolver.sections.note_walker(unit, resolution.walked_sections)
        if resolver.compiler.for_perf:
            tell_perf(image.list_functions())
    resolver.sections.note_load(group, joined)
    for unit in _with_dependents(group, lambda unit: may_print(group[unit])):
        unit.tracker.may_print = True
    for unit in _with_dependents(group, lambda unit: _calls_pointers(unit, group[unit])):
        unit.tracker.calls_pointers = True


def _with_dependents(group: Batch, holds: Callable[[Unit], bool]) -> Iterable[Unit]:
    units = list(filter(holds, group))
    return units and reached_from(units, dependents_in(group).__getitem__)


def _calls_pointers(unit: Unit, resolution: Resolution) -> bool:
    trackers = (each.tracker for each in resolution.uses)
    return unit.interface.reach.calls_pointers or any(each.calls_pointers for each in trackers)


def _write_plan(
    unit: Unit, resolution: Resolution, images: Mapping[Unit, _core.Image], resolver: Resolver
) -> set[str]:
    """Return the sections that are joined with those of the other images."""
    image = images[unit]
    for name in unit.symbols.repeated:
        image.bind_to_sibling(name, image)
    for name, definition in resolution.bindings.items():
        image.bind(name, definition)
    for name, sibling in resolution.siblings.items():
        image.bind_to_sibling(name, images[sibling])
    for comdat in resolver.table.discarded_comdats(unit):
        image.discard_comdat(comdat)
    for name, room in resolution.commons.items():
        image.size_common(name, *room)
    joined = set(FORMAT.bounded_sections(unit.symbols.sections))
    for section in resolution.walked_sections:
        if not next(iter(resolver.sections.contributors[section])).linked:
            joined.add(section)
    for section in joined:
        image.join_section(section, *FORMAT.bounds_of(section))
    return joined
