"""Sections that code walks from `__start_name` to `__stop_name`.

What units put into such a section lies end to end only if they are loaded together.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .. import _core
from ..errors import LinkError
from .formats import FORMAT
from .table import Index
from .units import Unit

_ADVICE = "add all units with that section before the first look-up"


class Sections:
    """Which units fill each section, and which walk it."""

    def __init__(self) -> None:
        self.contributors: Index[Unit] = Index()
        self._walkers: Index[Unit] = Index()
        self._whole: set[str] = set()  # Those whose one stretch holds just what is there now.

    def check(self, unit: Unit) -> None:
        """Raise if `unit` comes too late for one of its sections."""
        for section in FORMAT.bounded_sections(unit.symbols.sections):
            for walker in self._walkers.get(section, ()):
                raise LinkError(
                    f"{unit.name} has the section {section}, whose bounds {walker.name} is "
                    f"linked to already; {_ADVICE}"
                )

    def enter(self, unit: Unit) -> None:
        """Note the sections of a new unit."""
        sections = list(FORMAT.bounded_sections(unit.symbols.sections))
        self.contributors.enter(sections, unit)
        self._whole.difference_update(sections)

    def find_bound(self, symbol: str, section: str, walker: Unit) -> _core.Definition | None:
        """Return one end of a section; or None if that is to be loaded with `walker`."""
        units = self.contributors[section]
        if section in self._whole:
            return next(iter(units)).definition_of(symbol)
        if any(unit.linked for unit in units):
            raise LinkError(
                f"{walker.name} needs @{symbol}, but the section {section} does not lie in one "
                f"piece; {_ADVICE}"
            )
        return None

    def note_load(self, units: Collection[Unit], sections: Iterable[str]) -> None:
        """Record that what `units` have of each section is now joined."""
        for section in sections:
            if all(unit in units for unit in self.contributors[section]):
                self._whole.add(section)

    def note_walker(self, unit: Unit, sections: Iterable[str]) -> None:
        """Record that `unit` is linked to the bounds of `sections`."""
        self._walkers.enter(sections, unit)

    def require_unused(self, unit: Unit) -> None:
        """Raise if another unit walks over what `unit` has put into a section."""
        for section in FORMAT.bounded_sections(unit.symbols.sections):
            for walker in self._walkers.get(section, ()):
                if walker is not unit:
                    raise LinkError(
                        f"{unit.name} cannot be removed: {walker.name} uses its section {section}"
                    )

    def withdraw(self, unit: Unit) -> None:
        """Forget a unit. It leaves a hole in its sections."""
        sections = list(FORMAT.bounded_sections(unit.symbols.sections))
        self.contributors.withdraw(sections, unit)
        self._whole.difference_update(sections)
        self._walkers.withdraw(
            filter(None, map(FORMAT.section_bounded_by, unit.symbols.needed)), unit
        )
