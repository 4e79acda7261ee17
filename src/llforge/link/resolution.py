"""A linker's decisions, by lld's rules: which members are taken, and which definitions count."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from .. import _core
from ..errors import LinkError
from .inputs import Archive, Input, Library, Object


class Selection:
    """The objects of a link, in order. A member follows the first object that needs it."""

    def __init__(self, inputs: Sequence[Input], roots: Iterable[str], takes_all: bool) -> None:
        self.objects: list[Object] = []
        self._taken: set[Object] = set()
        self._defined: set[str] = set()
        self._wanted = set(roots)
        self._offers: dict[str, Object | None] = {}  # None stands for a shared library.
        for each in inputs:
            if isinstance(each, Object):
                self._take(each)
            elif isinstance(each, Archive):
                for member in each.members:
                    self._take(member) if takes_all else self._offer(member)
            else:
                self._offers = dict.fromkeys(each.defined) | self._offers
                self._wanted -= each.defined
                self.require(each.required)

    def require(self, names: Iterable[str]) -> bool:
        """Take the members that define `names`, and return whether there were any."""
        count = len(self.objects)
        for name in names:
            if member := self._member_for(name):
                self._take(member)
        return len(self.objects) > count

    def _member_for(self, name: str) -> Object | None:
        if name in self._defined:
            return None
        if name not in self._offers:
            self._wanted.add(name)
        member = self._offers.get(name)
        return None if member in self._taken else member

    def _offer(self, member: Object) -> None:
        names = [symbol.name for symbol in member.symbols if symbol.is_defined]
        if any(name in self._wanted and name not in self._defined for name in names):
            self._take(member)
        for name in names:
            self._offers.setdefault(name, member)

    def _take(self, first: Object) -> None:
        # Depth first, with a stack of its own, since a chain of members can be long.
        stack = [self._enter(first)]
        while stack:
            if (name := next(stack[-1], None)) is None:
                stack.pop()
            elif member := self._member_for(name):
                stack.append(self._enter(member))

    def _enter(self, new: Object) -> Iterator[str]:
        """Return the names that it requires. A weak reference takes no member."""
        self.objects.append(new)
        self._taken.add(new)
        self._defined.update(symbol.name for symbol in new.symbols if symbol.is_defined)
        return (s.name for s in new.symbols if not s.is_defined and not s.is_weak)


class Definition(NamedTuple):
    """A symbol, and the object that defines it."""

    symbol: _core.LinkSymbol
    home: Object

    @property
    def rank(self) -> tuple[int, int]:
        """A strong definition beats a common one, a large common a small, and all a weak one."""
        if self.symbol.is_common:
            return 1, self.symbol.size
        return (0, 0) if self.symbol.is_weak else (2, 0)


def prevailing_definitions(
    objects: Sequence[Object], allows_duplicates: bool
) -> dict[str, Definition]:
    """Return the definition that counts for each name. Of equals, that is the first."""
    winners: dict[str, Definition] = {}
    comdats: dict[str, Object] = {}
    duplicates: list[str] = []
    for home in objects:
        for symbol in home.symbols:
            if not symbol.is_defined:
                continue
            if symbol.comdat and comdats.setdefault(symbol.comdat, home) is not home:
                continue
            new = Definition(symbol, home)
            old = winners.setdefault(symbol.name, new)
            if new.rank > old.rank:
                winners[symbol.name] = new
            elif new.rank == old.rank == (2, 0) and _can_clash(old, new):
                duplicates.append(f"{symbol.name} is defined in {old.home.name} and in {home.name}")
    if duplicates and not allows_duplicates:
        more = [f"and {len(duplicates) - 20} more"] if duplicates[20:] else []
        raise LinkError("\n".join([*(f"duplicate symbol: {d}" for d in duplicates[:20]), *more]))
    return winners


def _can_clash(old: Definition, new: Definition) -> bool:
    """The linker itself will judge two native objects, and a native group by its real name."""
    natives = [each for each in (old, new) if not each.home.is_bitcode]
    in_groups = bool(natives and old.symbol.comdat and new.symbol.comdat)
    return old.home is not new.home and len(natives) < 2 and not in_groups


class Surroundings(NamedTuple):
    """What may use the symbols of the objects, from outside them."""

    libraries: Sequence[Library]
    roots: Collection[str]
    is_shared: bool
    exports_all: bool
    is_opaque: bool


class Visibility(NamedTuple):
    """What LTO must know of symbols beside which definition counts. `RunLTO` describes each."""

    kept: tuple[str, ...]
    exported: tuple[str, ...]
    local: tuple[str, ...]


def visibility_of(
    together: Collection[Object],
    objects: Sequence[Object],
    winners: dict[str, Definition],
    outside: Surroundings,
) -> Visibility:
    """Return what holds for the symbols of those `objects` that are optimised `together`."""
    used = {s.name for each in objects if each not in together for s in each.symbols}
    used |= {name.removeprefix("__emutls_v.") for name in used} | set(outside.roots)
    symbols = [symbol for each in objects for symbol in each.symbols]
    hidden = {s.name for s in symbols if s.is_hidden}
    protected = {s.name for s in symbols if s.is_protected}
    needs_address = {s.name for s in symbols if s.is_defined and not s.is_omittable}

    kept, exported, local = [], [], []
    for name in dict.fromkeys(s.name for each in objects if each in together for s in each.symbols):
        winner = winners.get(name)
        is_shared_with_library = any(name in each.mentioned for each in outside.libraries)
        is_offered = outside.exports_all and name in needs_address
        is_exported = name not in hidden and (is_offered or is_shared_with_library)
        if is_exported or outside.is_opaque:
            exported.append(name)
        # A program finds what is in a named section by that section's bounds.
        is_placed = bool(winner and winner.symbol.has_section)
        is_used = name in used or is_shared_with_library or _is_reserved(name)
        if is_exported or is_placed or is_used or outside.is_opaque:
            kept.append(name)
        is_final = not outside.is_shared or name in hidden or name in protected
        # What other objects define may be an absolute address, which is not near.
        if is_final and winner and winner.home in together:
            local.append(name)
    return Visibility(tuple(kept), tuple(exported), tuple(local))


def _is_reserved(name: str) -> bool:
    """The start files and runtimes that a driver adds may use these. `_Zn` and `_Zd` allocate."""
    if name.startswith("_Z"):
        return name.startswith(("_Zn", "_Zd"))
    return name.startswith("_") or name == "main"


def is_underaligned(symbol: _core.LinkSymbol, winners: dict[str, Definition]) -> bool:
    """Whether the common symbol that counts lacks the alignment that this one asks for."""
    if not symbol.is_common:
        return False
    winner = winners[symbol.name].symbol
    return winner.is_common and winner.align < symbol.align
