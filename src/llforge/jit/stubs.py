"""Replaceable functions: all calls go through a jump, which leads to the latest definition."""

from __future__ import annotations

from collections.abc import Iterator

from .. import _core
from ..errors import LinkError
from .compiler import Compiler
from .objects import Strength
from .signatures import Signature
from .units import Unit


class Stub:
    """The steady address of a function and its aliases."""

    def __init__(self, signature: Signature) -> None:
        self._jump = _core.Stub()
        self.definition = _core.Definition(self._jump.address)
        self.signature = signature
        """What callers rely on, and so every definition must accept."""
        self.renew_tracker()
        self.bodies: dict[Unit, str] = {}
        """The units that define the function, oldest first, each with one of its names there."""
        self.current: Unit | None = None
        self._retired: dict[Unit, int] = {}  # With the last call that was begun by then, in order.

    def renew_tracker(self) -> None:
        """Let Python call the function, apart from all that it has looked up so far."""
        self.tracker = _core.CallTracker()
        self.tracker.may_print = True  # A later definition may.
        self.uses_python = False

    def latest_linked(self, without: Unit | None = None) -> Unit | None:
        """Return the unit to which calls should go."""
        return next((u for u in reversed(self.bodies) if u.linked and u is not without), None)

    def aim(self, without: Unit | None = None) -> None:
        """Lead to the latest definition that is linked, if there is one."""
        unit = self.latest_linked(without)
        if unit and unit is not self.current:
            self._jump.point(unit.definition_of(self.bodies[unit]).address)
            self._retired.pop(unit, None)
            if self.current:
                self._retired[self.current] = _core.calls_begun()
            self.current = unit

    def reachable_by(self, serial: int) -> Iterator[Unit]:
        """Give the units into which the call with this serial number may have been led."""
        if self.current:
            yield self.current
        for unit, last_call in reversed(self._retired.items()):
            if last_call < serial:
                return
            yield unit

    def withdraw(self, unit: Unit) -> None:
        """Forget a definition that calls no longer reach."""
        del self.bodies[unit]
        self._retired.pop(unit, None)
        if self.current is unit:
            self.current = None


class Stubs(dict[str, Stub]):
    """The stubs of one JIT, by name."""

    def defined_by(self, unit: Unit) -> list[Stub]:
        """Return the stubs for which `unit` has a definition."""
        stubs = (self.get(name) for name in unit.symbols.defined) if self else ()
        return list({stub: None for stub in stubs if stub and unit in stub.bodies})

    def check(self, unit: Unit, compiler: Compiler) -> None:
        """Raise unless `unit` defines replaceable functions as their callers expect."""
        functions: dict[Stub, tuple[str, ...]] = {}
        for names in self._functions_of(unit):
            for name in filter(self.__contains__, names):
                if not self._is_strong(unit, name):
                    continue
                stub = self[name]
                if functions.setdefault(stub, names) is not names:
                    raise LinkError(
                        f"@{name} and @{functions[stub][0]} are aliases of one replaceable "
                        f"function, so {unit.name} cannot define them apart"
                    )
                latest, its_name = next(reversed(stub.bodies.items()))
                if its_name not in latest.replaceable:
                    raise LinkError(f"duplicate symbol @{name}: {latest.name} defines it already")
                _check_signature(name, stub.signature, unit, compiler)

    def enter(self, unit: Unit) -> None:
        """Record the definitions in `unit`, which take effect when it is linked."""
        for names in self._functions_of(unit):
            stubbed = [name for name in names if self._gets_stub(unit, name)]
            shared = next((self[name] for name in stubbed if name in self), None)
            if shared is None:
                signature = unit.interface.defined[stubbed[0]]
                assert isinstance(signature, Signature)
                shared = Stub(signature)
            for name in stubbed:
                self.setdefault(name, shared).bodies[unit] = name
            # Its weak and private aliases cannot be replaced, but they follow the function.
            unit.addresses |= {name: shared.definition for name in names if name not in stubbed}

    def _functions_of(self, unit: Unit) -> list[tuple[str, ...]]:
        """Return all names of each function in `unit` that is to be reached through a stub."""
        if not self and not unit.replaceable:
            return []
        aliases = {name: names for names in unit.symbols.aliases for name in names}
        stubbed = (name for name in unit.symbols.defined if self._gets_stub(unit, name))
        return list(dict.fromkeys(aliases.get(name, (name,)) for name in stubbed))

    def _gets_stub(self, unit: Unit, name: str) -> bool:
        return name in unit.replaceable or (name in self and self._is_strong(unit, name))

    @staticmethod
    def _is_strong(unit: Unit, name: str) -> bool:
        return unit.symbols.defined.get(name) is Strength.STRONG


def _check_signature(name: str, old: Signature, unit: Unit, compiler: Compiler) -> None:
    new = unit.interface.defined.get(name)
    if new is None or (isinstance(new, Signature) and new.accepts(old, compiler.registers_for)):
        return
    differs = f"is {new.type}" if new.type != old.type else "is called in another way"
    raise LinkError(f"@{name} is {old.type}, so it cannot be replaced by one that {differs}")
