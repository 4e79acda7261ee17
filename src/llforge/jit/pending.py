"""The units that wait to be linked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .table import Index
from .units import Unit


class Obstacle:
    """Why a unit could not be linked, and all units that wait because of it."""

    def __init__(self, message: str, missing: Sequence[str] = (), epoch: int = 0) -> None:
        self.message = message
        self.missing = missing
        self.epoch = epoch
        """That of the symbol table, when they were found missing."""
        self.units: list[Unit] = []


class Pending:
    """A unit that has failed is not tried again until something may have changed for it."""

    def __init__(self) -> None:
        self.ready: dict[Unit, None] = {}
        self.blocked: dict[Unit, Obstacle] = {}
        self._awaiting: Index[Obstacle] = Index()

    def block(self, unit: Unit, obstacle: Obstacle) -> None:
        """Put a unit aside."""
        if not obstacle.units:
            self._awaiting.enter(obstacle.missing, obstacle)
        self.ready.pop(unit, None)
        self.blocked[unit] = obstacle
        obstacle.units.append(unit)

    def obstacles_lacking(self, names: Iterable[str]) -> list[Obstacle]:
        """Return the obstacles that a definition of one of `names` may remove."""
        if not self._awaiting:
            return []
        return [obstacle for name in names for obstacle in self._awaiting.get(name, ())]

    def retry(self, obstacles: Iterable[Obstacle]) -> list[Unit]:
        """Make the units behind `obstacles` ready again, and return them."""
        units = []
        for obstacle in dict.fromkeys(obstacles):
            self._awaiting.withdraw(obstacle.missing, obstacle)
            units += obstacle.units
        for unit in units:
            del self.blocked[unit]
            if not unit.is_linked_on_demand:
                self.ready[unit] = None
        return units

    def forget(self, unit: Unit) -> None:
        """Drop a unit that is removed. Those that waited with it get another try."""
        if unit in self.blocked:
            self.retry([self.blocked[unit]])
        self.ready.pop(unit, None)
