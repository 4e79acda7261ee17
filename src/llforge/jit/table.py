"""The JIT's symbol table, with the rules for which definition counts.

Each name that some unit defines has one winner. A winner that is linked stays, since code holds its
address; only a function behind a stub can be replaced. Each comdat is kept by one unit and
discarded by all others. An addition that would break any of this raises, and changes nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Generic, TypeVar

from ..errors import LinkError
from .objects import Common, Strength
from .units import Unit

T = TypeVar("T")


class Index(dict[str, dict[T, None]], Generic[T]):
    """For each name some items, in the order of their entry."""

    def enter(self, names: Iterable[str], item: T) -> None:
        """List `item` under each name."""
        for name in names:
            self.setdefault(name, {})[item] = None

    def withdraw(self, names: Iterable[str], item: T) -> None:
        """Take `item` off the lists where it is. An empty list goes."""
        for name in names:
            if item in (items := self.get(name, {})):
                del items[item]
                if not items:
                    del self[name]


class SymbolTable:
    """Who defines, uses and declares each name."""

    def __init__(self) -> None:
        self.winners: dict[str, Unit] = {}
        self.epoch = 0
        """Changes whenever a name loses its winner."""
        self.definers: Index[Unit] = Index()
        self.referrers: Index[Unit] = Index()
        """Without the units that have found the name outside the JIT."""
        self.declarers: Index[Unit] = Index()
        """By what their IR declares, which they need not use."""
        self._comdat_holders: Index[Unit] = Index()
        self._discarded: dict[Unit, set[str]] = {}

    def add(self, unit: Unit) -> None:
        """Enter a unit's symbols, or raise if one clashes."""
        symbols = unit.symbols
        discarded = self._comdats_to_discard(unit)
        won = [
            name
            for name in symbols.defined
            if name not in self.winners or self._beats_winner(unit, name, discarded)
        ]
        self.epoch += any(name in self.winners for name in won)
        self.winners.update(dict.fromkeys(won, unit))
        self.definers.enter(symbols.defined, unit)
        self.referrers.enter(symbols.needed, unit)
        self.declarers.enter(unit.interface.declared, unit)
        self._comdat_holders.enter(symbols.comdats, unit)
        if discarded:
            self._discarded[unit] = discarded

    def _beats_winner(self, unit: Unit, name: str, discarded: Collection[str]) -> bool:
        """Strong beats common, which beats weak. Of equals the first counts; two strong clash."""
        winner = self.winners[name]
        old, new = self.strength_of(winner, name), _strength(unit, name, discarded)
        if old is new is Strength.STRONG and name in winner.replaceable:
            return True
        if old is new is Strength.STRONG or (new > old and winner.linked):
            raise LinkError(f"duplicate symbol @{name}: {winner.name} defines it already")
        if old is new is Strength.COMMON and winner.linked:
            wanted, given = unit.symbols.commons[name], winner.definition_of(name)
            if wanted.size > given.size or given.address % wanted.align:
                raise LinkError(
                    f"the common symbol @{name} needs more room or alignment in {unit.name} than "
                    f"it got when {winner.name} was linked; add both before the first look-up"
                )
        return new > old

    def _comdats_to_discard(self, unit: Unit) -> set[str]:
        discarded = {name for name in unit.symbols.comdats if name in self._comdat_holders}
        if discarded:
            for name, comdat in unit.symbols.comdat_of.items():
                is_strong = unit.symbols.defined.get(name) is Strength.STRONG
                if is_strong and name in self.winners and name in self.winners[name].replaceable:
                    discarded.discard(comdat)
        return discarded

    def discarded_comdats(self, unit: Unit) -> Collection[str]:
        """Return the comdats of `unit` that another unit keeps."""
        return self._discarded.get(unit, ())

    def strength_of(self, unit: Unit, name: str) -> Strength:
        """Return how much the definition in `unit` counts."""
        return _strength(unit, name, self.discarded_comdats(unit))

    def room_for_common(self, name: str) -> Common:
        """Return the largest size and alignment that any unit asks for."""
        rooms = [u.symbols.commons[name] for u in self.definers[name] if name in u.symbols.commons]
        return Common(max(room.size for room in rooms), max(room.align for room in rooms))

    def users_of(self, name: str) -> Iterator[Unit]:
        """Give the units that need `name`, and those whose own definition is linked."""
        yield from self.referrers.get(name, ())
        yield from (unit for unit in self.definers[name] if unit.linked)

    def withdraw_definitions(self, unit: Unit) -> None:
        """Let other units' definitions and comdats take the place of those of `unit`."""
        self.epoch += 1
        discarded = self._discarded.pop(unit, ())
        self._comdat_holders.withdraw(unit.symbols.comdats, unit)
        for comdat in unit.symbols.comdats:
            if comdat not in discarded:
                self._pass_on(comdat)
        self.declarers.withdraw(unit.interface.declared, unit)
        self.definers.withdraw(unit.symbols.defined, unit)
        for name in unit.symbols.defined:
            if name not in self.definers:
                del self.winners[name]
            elif self.winners[name] is unit:
                self.winners[name] = self._next_winner(name)

    def _pass_on(self, comdat: str) -> None:
        for holder in self._comdat_holders.get(comdat, ()):
            if not holder.linked:
                self._discarded.get(holder, set()).discard(comdat)
                return

    def _next_winner(self, name: str) -> Unit:
        # Several strong definitions are replacements of each other.
        for unit in reversed(self.definers[name]):
            if self.strength_of(unit, name) is Strength.STRONG:
                return unit
        return max(self.definers[name], key=lambda unit: self.strength_of(unit, name))


def _strength(unit: Unit, name: str, discarded: Collection[str]) -> Strength:
    is_discarded = unit.symbols.comdat_of.get(name) in discarded
    return Strength.DISCARDED if is_discarded else unit.symbols.defined[name]
