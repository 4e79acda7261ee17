"""Decides where each symbol of JIT code comes from, and links units when they are first needed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from .. import _core
from ..errors import Error, LinkError

_PROCESS = 0
_THREAD_LOCAL_PREFIX = "__emutls_v."
_MADE_BY_THE_LINKER = frozenset({"_GLOBAL_OFFSET_TABLE_"})


class LinkUnit:
    """An object file, on its way into memory or there."""

    def __init__(self, name: str, code: bytes) -> None:
        self.name = name
        self.code = code
        self.gate = _core.Gate()
        self.image: _core.Image | None = None
        self.places: dict[str, tuple[int, int]] = {}
        """The address and size of each symbol, once linked."""
        self.defines: dict[str, bool] = {}
        self.needs: dict[str, bool] = {}
        """Both tell by name whether the symbol is weak."""
        self.companion: LinkUnit | None = None
        self.dso_handle = id(self)
        for symbol, _, binding, section, _, _ in _core.object_symbols(code):
            if binding != "local" and symbol not in _MADE_BY_THE_LINKER:
                (self.needs if section is None else self.defines)[symbol] = binding == "weak"


class Linker:
    """The units of one JIT. `make_companion` gives an object that defines `COMPANION_SYMBOLS`."""

    COMPANION_SYMBOLS = frozenset({"atexit", "at_quick_exit", "pthread_atfork"})

    def __init__(self, make_companion: Callable[[], bytes]) -> None:
        self.units: dict[LinkUnit, None] = {}
        self.providers: dict[str, LinkUnit] = {}
        self.libraries: list[int] = []
        self._pending: dict[LinkUnit, None] = {}
        self._started: list[LinkUnit] = []
        self._make_companion = make_companion

    def add(self, unit: LinkUnit) -> None:
        """Take in a unit, unless it defines what another does."""
        for name, is_weak in unit.defines.items():
            other = self.providers.get(name)
            if other and not is_weak and (other.image or not other.defines[name]):
                raise LinkError(f"duplicate symbol @{name}: {other.name} defines it already")
        for name, is_weak in unit.defines.items():
            if not is_weak or name not in self.providers:
                self.providers[name] = unit
        self.units[unit] = self._pending[unit] = None

    def address_of(self, name: str) -> int | None:
        """Link whatever can be linked, and return where a unit's symbol lies."""
        provider = self.providers.get(name)
        for unit in list(self._pending):
            # One that fails may yet get what it lacks, and raises when it is asked for.
            with suppress(LinkError):
                self._link(unit)
        if provider is None:
            return None
        self._link(provider)
        return provider.places[name][0]

    def find_outside(self, name: str) -> int | None:
        """Return the address of a symbol in a loaded library or the process."""
        addresses = (_core.find_symbol(library, name) for library in (*self.libraries, _PROCESS))
        return next(filter(None, addresses), None)

    def _imports(self, unit: LinkUnit) -> Iterator[str]:
        yield from unit.needs
        yield from (name for name in unit.defines if self.providers[name] is not unit)

    def _dependencies(self, unit: LinkUnit) -> Iterator[LinkUnit]:
        return filter(None, map(self.providers.get, self._imports(unit)))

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
        sources = {unit: self._resolve(unit) for unit in group}
        try:
            for unit in group:
                own = {n: weak for n, weak in unit.defines.items() if self.providers[n] is unit}
                unit.image = _core.Image(unit.code, own)
            for unit in group:
                _connect(unit, sources[unit])
            structors = [_finish(unit) for unit in group]
        except BaseException:
            for unit in group:
                _unmap(unit)
            raise
        may_print = any(self._may_print(unit) for unit in group)
        for unit in group:
            del self._pending[unit]
            unit.gate.may_print = may_print
        for unit, (constructors, destructors) in zip(group, structors, strict=True):
            self._start(unit, constructors, destructors)

    def _may_print(self, unit: LinkUnit) -> bool:
        providers = [self.providers.get(name) for name in self._imports(unit)]
        return any(provider is None or provider.gate.may_print for provider in providers)

    def _resolve(self, unit: LinkUnit) -> dict[str, LinkUnit | int]:
        sources: dict[str, LinkUnit | int] = {}
        missing = []
        for name in self._imports(unit):
            if source := self.providers.get(name) or self._find_for(unit, name):
                sources[name] = source
            elif not unit.needs[name]:
                missing.append(name)
        if missing:
            raise LinkError(_explain_missing(unit, missing))
        return sources

    def _find_for(self, unit: LinkUnit, name: str) -> int | None:
        if name == "__dso_handle":
            return unit.dso_handle
        if name not in self.COMPANION_SYMBOLS:
            return self.find_outside(name)
        # The C library leaves these few to each program, since they pass on its __dso_handle.
        if unit.companion is None:
            companion = LinkUnit("the C runtime", self._make_companion())
            companion.dso_handle = unit.dso_handle
            companion.image = _core.Image(companion.code, companion.defines)
            _connect(companion, {n: self._find_for(unit, n) or 0 for n in companion.needs})
            _finish(companion)
            unit.companion = companion
        return unit.companion.places[name][0]

    def _start(
        self, unit: LinkUnit, constructors: Iterable[int], destructors: Iterable[int]
    ) -> None:
        self._started.append(unit)
        for address in destructors:
            _core.add_destructor(address, unit.dso_handle)
        for address in constructors:
            flush_output()
            _core.run_constructor(address)

    def remove(self, unit: LinkUnit) -> None:
        """Run a unit's destructors and free it."""
        if unit.gate.running:
            raise Error(f"{unit.name} cannot be removed while its code is running")
        for other in self.units:
            wanted = self._imports(other) if other.image else other.needs
            if other is not unit and (used := [n for n in wanted if self.providers.get(n) is unit]):
                raise LinkError(f"{unit.name} cannot be removed: {other.name} uses its @{used[0]}")
        unit.gate.close("its unit was removed")
        self._stop(unit)
        _unmap(unit)
        del self.units[unit]
        self._pending.pop(unit, None)
        for name in unit.defines:
            if self.providers[name] is unit:
                del self.providers[name]
                if heir := next((other for other in self._pending if name in other.defines), None):
                    self.providers[name] = heir

    def _stop(self, unit: LinkUnit) -> None:
        if unit in self._started:
            self._started.remove(unit)
            if unit.gate.may_print:
                flush_output()
            _core.run_destructors(unit.dso_handle)

    def run_destructors(self) -> None:
        """End all units, latest first, but leave their code in memory."""
        while self._started:
            self._stop(self._started[-1])

    def close(self) -> None:
        """End and free all units."""
        if any(unit.gate.running for unit in self.units):
            raise Error("a JIT cannot be closed while its code is running")
        for unit in self.units:
            unit.gate.close("its JIT is closed")
        self.run_destructors()
        for unit in self.units:
            _unmap(unit)
        self.units, self.providers, self._pending = {}, {}, {}


def flush_output() -> None:
    """Write out what Python has printed, so that what C prints comes after it."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, ValueError, OSError):
            stream.flush()


def _connect(unit: LinkUnit, sources: dict[str, LinkUnit | int]) -> None:
    assert unit.image
    for name, source in sources.items():
        if isinstance(source, int):
            unit.image.import_address(name, source)
        elif source.places:
            unit.image.import_address(name, source.places[name][0])
        else:
            assert source.image
            unit.image.import_from(name, source.image)


def _finish(unit: LinkUnit) -> tuple[tuple[int, ...], tuple[int, ...]]:
    assert unit.image
    constructors, destructors, unit.places = unit.image.link()
    return constructors, destructors


def _unmap(unit: LinkUnit) -> None:
    if unit.companion:
        _unmap(unit.companion)
    if unit.image:
        unit.image.remove()
    unit.image, unit.companion, unit.places = None, None, {}


def _explain_missing(unit: LinkUnit, missing: list[str]) -> str:
    names = ", ".join(f"@{name.removeprefix(_THREAD_LOCAL_PREFIX)}" for name in missing[:10])
    if any(name.startswith(_THREAD_LOCAL_PREFIX) for name in missing):
        advice = "a thread-local must be defined in IR, as JIT code cannot reach the process's"
    else:
        advice = "add a module that defines it, or load a library that does"
    more = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
    return f"undefined symbol {names}{more}, needed by {unit.name}; {advice}"
