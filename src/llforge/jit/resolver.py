"""Decides where each symbol of a unit comes from. Nothing here changes the JIT."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from .. import _core
from ..errors import LinkError
from . import runtime
from .c_library import SILENT
from .compiler import Compiler
from .formats import FORMAT
from .libraries import Libraries
from .objects import Common
from .sections import Sections
from .signatures import Signature, Storage
from .stubs import Stub, Stubs
from .table import SymbolTable
from .units import Unit

_NULL = _core.Definition(0)


class Resolution:
    """All that the loader must know of one unit, or why that cannot be loaded."""

    def __init__(self) -> None:
        self.objects: tuple[bytes, ...] = ()
        self.bindings: dict[str, _core.Definition] = {}
        self.siblings: dict[str, Unit] = {}
        """Symbols whose addresses are not known before the load."""
        self.commons: dict[str, Common] = {}
        self.walked_sections: set[str] = set()
        self.outside: list[str] = []
        """The names that it does not get from any unit."""
        self.uses: dict[Unit | Stub, None] = {}
        self.needs: dict[Unit, None] = {}
        """Units that are not linked, and without which this one cannot be."""
        self.replacements: list[Unit] = []
        """Units that are not linked, and hold later definitions of functions that it calls."""
        self.missing: list[str] = []
        self.error: str | None = None

    def use(self, unit: Unit) -> None:
        """Note that the code reaches into `unit`."""
        self.uses[unit] = None
        if not unit.linked:
            self.needs[unit] = None


class Resolver:
    """All that a JIT knows of symbols."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self.table = SymbolTable()
        self.stubs = Stubs()
        self.sections = Sections()
        self.libraries = Libraries()
        self.references_lock = threading.RLock()
        """Lazy code takes this in place of the JIT's lock, which is held while constructors run."""

    def declarations_of(self, name: str) -> Iterator[Signature | Storage]:
        """Give what the IR of any unit says that `name` is, the most reliable first."""
        if name in self.stubs:
            yield self.stubs[name].signature
        winner = self.table.winners.get(name)
        defined = winner.interface.defined.get(name) if winner else None
        if defined and not (isinstance(defined, Signature) and defined.is_assumed):
            yield defined
        for unit in self.table.declarers.get(name, ()):
            declared = unit.interface.declared[name]
            if not defined or declared.type == defined.type:
                yield declared
        if defined:
            yield defined

    def resolve(self, unit: Unit) -> Resolution:
        """Return how `unit` would be linked now."""
        resolution = Resolution()
        try:
            unit.prepare(self)
            resolution.objects = unit.objects
            resolution.bindings |= unit.addresses
            for name in unit.symbols.defined:
                self._find_in_units(unit, name, resolution)
            for name, is_required in unit.symbols.needed.items():
                if name in self.table.winners:
                    self._find_in_units(unit, name, resolution)
                elif not self._find_elsewhere(unit, name, resolution):
                    if is_required:
                        resolution.missing.append(name)
                    resolution.bindings[name] = _NULL
        except LinkError as error:
            resolution.error = error.message
        if resolution.missing:
            resolution.error = explain_missing(unit, resolution.missing)
        elif not runtime.FUNCTIONS.isdisjoint(resolution.outside):
            self._add_runtime(resolution)
        return resolution

    def _find_in_units(self, unit: Unit, name: str, resolution: Resolution) -> None:
        winner = self.table.winners[name]
        if stub := self.stubs.get(name):
            resolution.bindings[name] = stub.definition
            resolution.uses[stub] = None
            if not winner.linked and (stub.current or unit in stub.bodies):
                resolution.replacements.append(winner)
            elif not winner.linked:
                resolution.needs[winner] = None
        elif winner is not unit:
            winner.prepare(self)
            winner.accept_user(unit)
            resolution.use(winner)
            if winner.linked or name in winner.addresses:
                resolution.bindings[name] = winner.addresses.get(name) or winner.definition_of(name)
            else:
                resolution.bindings.pop(name, None)
                resolution.siblings[name] = winner
        elif name in unit.symbols.commons:
            resolution.commons[name] = self.table.room_for_common(name)

    def _find_elsewhere(self, unit: Unit, name: str, resolution: Resolution) -> bool:
        if section := FORMAT.section_bounded_by(name):
            if section not in self.sections.contributors:
                return False
            resolution.walked_sections.add(section)
            for contributor in self.sections.contributors[section]:
                resolution.use(contributor)
            if bound := self.sections.find_bound(name, section, unit):
                resolution.bindings[name] = bound
            return True
        resolution.outside.append(name)
        if name in runtime.FUNCTIONS:
            return True
        if name not in FORMAT.NAMES.not_from_process and (definition := self.libraries.find(name)):
            resolution.bindings[name] = definition
            return True
        return False

    def _add_runtime(self, resolution: Resolution) -> None:
        code, imports = runtime.runtime_object(self.compiler)
        resolution.objects += (code,)
        resolution.bindings = imports | resolution.bindings

    def resolve_late(self, unit: Unit, name: str) -> _core.Definition | None:
        """Find a symbol that only code generation has asked for, such as `memcpy`, in lazy code."""
        with self.references_lock:
            winner = self.table.winners.get(name)
            if winner is None or not winner.linked:
                return self.libraries.find(name)
            stub = self.stubs.get(name)
            self.table.referrers.enter([name], unit)
            assert unit.linked
            unit.linked.uses[stub or winner] = None
            unit.linked.late_references.append(name)
            return stub.definition if stub else winner.definition_of(name)


def may_print(resolution: Resolution) -> bool:
    """Whether the code calls anything that may write to C's streams, among what is linked."""
    is_self_contained = SILENT.issuperset(resolution.outside)
    return not is_self_contained or any(each.tracker.may_print for each in resolution.uses)


def explain_missing(unit: Unit, missing: list[str]) -> str:
    """Return the message for symbols that nothing defines."""
    names = ", ".join(f"@{name}" for name in missing[:10])
    more = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
    return (
        f"undefined symbol {names}{more}, needed by {unit.name}; "
        "add a module that defines it, load a library that does, or use jit.define"
    )
