"""Decides where each symbol of JIT code comes from, and links units when they are first needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from .. import _core
from ..errors import Error, LinkError
from .process import find_outside, flush_output
from .signatures import Signature, Storage
from .stubs import Stubs
from .units import STUB_PREFIX, LinkUnit, Source

_THREAD_LOCAL_PREFIX = "__emutls_v."


class Linker:
    """The units of one JIT. `make_companion` gives an object that defines `COMPANION_SYMBOLS`."""

    COMPANION_SYMBOLS = frozenset({"atexit", "at_quick_exit", "pthread_atfork"})

    def __init__(self, make_companion: Callable[[], bytes], for_perf: bool = False) -> None:
        self.units: dict[LinkUnit, None] = {}
        self.providers: dict[str, LinkUnit] = {}
        self.stubs = Stubs()
        self.libraries: list[int] = []
        self.archived: dict[str, LinkUnit] = {}
        """The members of archives, which become units when one of their symbols is needed."""
        self._pending: dict[LinkUnit, None] = {}
        self._started: dict[LinkUnit, None] = {}
        self._make_companion = make_companion
        self._for_perf = for_perf
        self._outside = _core.Gate()
        self._outside.may_print = True

    def add(self, unit: LinkUnit) -> None:
        """Take in a unit, unless it defines what another does."""
        for name, is_weak in unit.defines.items():
            if is_weak or (other := self.providers.get(name)) is None:
                continue
            if name in other.replaceable:
                self.stubs.check(unit, name)
            elif other.is_linked or not other.defines[name] or name in unit.replaceable:
                raise LinkError(f"duplicate symbol @{name}: {other.name} defines it already")
        for name, is_weak in unit.defines.items():
            if not is_weak or name not in self.providers:
                self.providers[name] = unit
                if name in unit.replaceable or name in self.stubs:
                    self.stubs.enter(unit, name)
        self.units[unit] = self._pending[unit] = None

    def link_replacements(self) -> None:
        """Link what replaces linked code, since its callers may be called with no look-up."""
        if self.stubs:
            self._try_to_link(filter(self._replaces_linked_code, list(self._pending)))

    def _replaces_linked_code(self, unit: LinkUnit) -> bool:
        stubs = filter(None, map(self.stubs.get, unit.defines))
        return any(other.is_linked for stub in stubs for other in stub.definitions)

    def _try_to_link(self, units: Iterable[LinkUnit]) -> None:
        for unit in units:
            # One that fails may yet get what it lacks, and raises when it is asked for.
            with suppress(LinkError):
                self._link(unit)

    def provider_of(self, name: str) -> LinkUnit | None:
        """Return the unit that defines `name`, taking it from an archive if need be."""
        member = self.archived.get(name)
        if member and name not in self.providers and member not in self.units:
            self.add(member)
        return self.providers.get(name)

    def address_of(self, name: str) -> int | None:
        """Link whatever can be linked, and return where a unit's symbol lies."""
        self._try_to_link(list(self._pending))
        if (provider := self.provider_of(name)) is None:
            return None
        self._link(provider)
        return self.stubs[name].address if name in self.stubs else provider.address_of(name)

    def gate_of(self, name: str) -> _core.Gate:
        """Return the gate through which Python calls `name`."""
        holder = self.stubs.get(name) or self.providers.get(name)
        return holder.gate if holder else self._outside

    def declaration_of(self, name: str) -> Signature | Storage | None:
        """Return what the IR of any unit says that `name` is."""
        if (provider := self.providers.get(name)) and name in provider.interface.defined:
            return provider.interface.defined[name]
        if name in self.stubs:
            return self.stubs[name].signature
        return next(filter(None, (unit.interface.declared.get(name) for unit in self.units)), None)

    def _imports(self, unit: LinkUnit) -> Iterator[str]:
        yield from unit.needs
        yield from (name for name in unit.exports if self._gives_way(unit, name))

    def _gives_way(self, unit: LinkUnit, name: str) -> bool:
        return unit.exports[name] and self.providers.get(name, unit) is not unit

    def _dependencies(self, unit: LinkUnit) -> Iterator[LinkUnit]:
        for symbol in self._imports(unit):
            name = symbol.removeprefix(STUB_PREFIX)
            # As in any linker, a weak reference takes nothing out of an archive.
            find = self.providers.get if unit.needs.get(symbol) else self.provider_of
            if provider := find(name):
                yield provider

    def _unlinked_closure(self, root: LinkUnit) -> list[LinkUnit]:
        """Return `root` and the pending units that it needs, each after those that it needs."""
        ordered, seen, path = [], {root}, [(root, self._dependencies(root))]
        while path:
            unit = next((u for u in path[-1][1] if u in self._pending and u not in seen), None)
            if unit is None:
                ordered.append(path.pop()[0])
            else:
                seen.add(unit)
                path.append((unit, self._dependencies(unit)))
        return ordered

    def _link(self, root: LinkUnit) -> None:
        if root not in self._pending:
            return
        group = self._unlinked_closure(root)
        try:
            for unit in group:
                unit.prepare(self)
            sources = [self._resolve(unit, self._imports(unit), unit.needs) for unit in group]
            for unit in group:
                unit.map(
                    {n: weak for n, weak in unit.exports.items() if not self._gives_way(unit, n)}
                )
            for unit, found in zip(group, sources, strict=True):
                unit.connect(found)
            structors = [unit.finish(self._for_perf) for unit in group]
        except BaseException:
            for unit in group:
                unit.unmap()
            raise
        may_print = any(self._may_print(unit) for unit in group)
        for unit in group:
            del self._pending[unit]
            unit.is_linked, unit.code, unit.gate.may_print = True, b"", may_print
            for name in self._stubs_of(unit):
                self.stubs.aim(name)
        for unit, (constructors, destructors) in zip(group, structors, strict=True):
            self._start(unit, constructors, destructors)

    def link_piece(self, owner: LinkUnit, piece: LinkUnit) -> None:
        """Link a further object of `owner`. This changes nothing that other threads look at."""
        sources = self._resolve(owner, piece.needs, piece.needs, is_piece=True)
        try:
            piece.map(piece.exports)
            piece.connect(sources)
            piece.finish(self._for_perf)
        except BaseException:
            piece.unmap()
            raise
        piece.code = b""
        owner.pieces.append(piece)

    def _stubs_of(self, unit: LinkUnit) -> list[str]:
        names = self.stubs.keys() & unit.defines.keys() if self.stubs else ()
        return [name for name in names if unit in self.stubs[name].definitions]

    def _may_print(self, unit: LinkUnit) -> bool:
        names = [name.removeprefix(STUB_PREFIX) for name in self._imports(unit)]
        return unit.gate.may_print or any(
            name in self.stubs or name not in self.providers or self.providers[name].gate.may_print
            for name in names
        )

    def _resolve(
        self, unit: LinkUnit, symbols: Iterable[str], weak: dict[str, bool], is_piece: bool = False
    ) -> dict[str, Source]:
        sources: dict[str, Source] = {}
        missing = []
        for symbol in symbols:
            source = self._source(unit, symbol.removeprefix(STUB_PREFIX))
            if source and not (is_piece and isinstance(source, LinkUnit)):
                sources[symbol] = source
            elif not weak[symbol]:
                missing.append(symbol)
        if missing:
            raise LinkError(_explain_missing(unit, missing))
        return sources

    def _source(self, unit: LinkUnit, name: str) -> Source | None:
        if name in self.stubs:
            return self.stubs[name].address
        if provider := self.providers.get(name):
            provider.check_user(unit)
            return provider.address_of(name) or provider
        if name == "__dso_handle":
            return unit.dso_handle
        if name in self.COMPANION_SYMBOLS:
            return self._companion_of(unit).address_of(name)
        return unit.address_of(name) or find_outside(name, self.libraries)

    def _companion_of(self, unit: LinkUnit) -> LinkUnit:
        """The C library leaves a few functions to each program, as they pass its __dso_handle."""
        companion = next((piece for piece in unit.pieces if piece.name == "the C runtime"), None)
        if companion is None:
            self.link_piece(unit, companion := LinkUnit("the C runtime", self._make_companion()))
        return companion

    def _start(
        self, unit: LinkUnit, constructors: Iterable[int], destructors: Iterable[int]
    ) -> None:
        if not unit.is_linked:  # An earlier constructor has had it removed.
            return
        self._started[unit] = None
        for address in destructors:
            _core.add_destructor(address, unit.dso_handle)
        for address in constructors:
            _core.run_constructor(unit.gate, address)

    def _gates(self) -> Iterator[_core.Gate]:
        yield self._outside
        yield from (unit.gate for unit in self.units)
        yield from (stub.gate for stub in self.stubs.values())

    def remove(self, unit: LinkUnit) -> None:
        """Run a unit's destructors and free it."""
        stubbed = self._stubs_of(unit)
        if not self._shut_out(unit, stubbed):
            raise Error(f"{unit.name} cannot be removed while its code may be running")
        heirs = {name: self.stubs.withdraw(unit, name) for name in stubbed}
        self._stop(unit)
        unit.unmap()
        del self.units[unit]
        self._pending.pop(unit, None)
        for name in unit.defines:
            if self.providers.get(name) is unit:
                del self.providers[name]
                waiting = (other for other in self._pending if name in other.defines)
                if heir := heirs.get(name) or next(waiting, None):
                    self.providers[name] = heir

    def _shut_out(self, unit: LinkUnit, stubbed: list[str]) -> bool:
        """Keep all further calls from the unit, unless one may be running there."""
        # There is no telling which code a stub has led to, or which has called back unseen.
        watched = [gate for gate in self._gates() if stubbed or gate.entered_unseen]
        if any(gate.running for gate in (unit.gate, *watched)):
            return False
        self._require_unused(unit, stubbed)
        ending = [self.stubs[n].gate for n in stubbed if self.stubs[n].definitions == [unit]]
        for name in stubbed:
            self.stubs.aim(name, without=unit)
        if _core.close_gates([unit.gate, *ending], "its unit was removed", watched):
            return True
        for name in stubbed:
            self.stubs.aim(name)
        return False

    def _require_unused(self, unit: LinkUnit, stubbed: list[str]) -> None:
        own = {name for name in unit.defines if self.providers.get(name) is unit}
        for name in stubbed:
            others = [other for other in self.stubs[name].definitions if other is not unit]
            if others and (not unit.is_linked or any(other.is_linked for other in others)):
                own.discard(name)
            else:
                own.add(name)
        for other in self.units:
            wanted = [*other.needs, *other.defines] if other.is_linked else other.needs
            if other is not unit and (used := own.intersection(wanted)):
                raise LinkError(
                    f"{unit.name} cannot be removed: {other.name} uses its @{min(used)}"
                )

    def _stop(self, unit: LinkUnit) -> None:
        if unit in self._started:
            del self._started[unit]
            if unit.gate.may_print:
                flush_output()
            _core.run_destructors(unit.dso_handle)

    def run_destructors(self) -> None:
        """End all units, latest first, but leave their code in memory."""
        while self._started:
            self._stop(next(reversed(self._started)))

    @property
    def is_running(self) -> bool:
        """Whether any of the code is known to be running."""
        return any(gate.running for gate in self._gates())

    def close(self) -> None:
        """End and free all units."""
        if not _core.close_gates(list(self._gates()), "its JIT is closed", []):
            raise Error("a JIT cannot be closed while its code is running")
        self.run_destructors()
        for unit in self.units:
            unit.unmap()
        self.units, self.providers, self.archived, self._pending = {}, {}, {}, {}
        self.stubs = Stubs()


def _explain_missing(unit: LinkUnit, missing: list[str]) -> str:
    names = ", ".join(f"@{name.removeprefix(_THREAD_LOCAL_PREFIX)}" for name in missing[:10])
    if any(name.startswith(_THREAD_LOCAL_PREFIX) for name in missing):
        advice = "a thread-local must be defined in IR, as JIT code cannot reach the process's"
    else:
        advice = "add a module that defines it, load a library that does, or use jit.define"
    more = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
    return f"undefined symbol {names}{more}, needed by {unit.name}; {advice}"
