"""Replaceable functions: all calls go through a jump, which leads to the latest definition."""

from __future__ import annotations

from functools import cached_property

from .. import _core
from ..errors import LinkError
from .signatures import Signature
from .units import LinkUnit


class Stub:
    """The steady address of a function, and the units that define it, oldest first."""

    def __init__(self, address: int, signature: Signature) -> None:
        self.address = address
        self.signature = signature
        self.definitions: list[LinkUnit] = []
        self.gate = _core.Gate()
        self.gate.may_print = True  # A later definition may.


class Stubs(dict[str, Stub]):
    """The stubs of one JIT, by name."""

    def __init__(self) -> None:
        self._spare: list[int] = []

    @cached_property
    def _jumps(self) -> _core.Stubs:
        return _core.Stubs()

    def check(self, unit: LinkUnit, name: str) -> None:
        """Raise unless `unit` defines a replaceable function as its callers expect."""
        old, new = self[name].signature, unit.interface.defined.get(name)
        if new is not None and not (isinstance(new, Signature) and new.agrees_with(old)):
            differs = f"is {new.type}" if new.type != old.type else "is called in another way"
            raise LinkError(
                f"@{name} is {old.type}, so it cannot be replaced by one that {differs}"
            )

    def enter(self, unit: LinkUnit, name: str) -> None:
        """Record a definition, which takes effect when its unit is linked."""
        if name not in self:
            signature = unit.interface.defined[name]
            assert isinstance(signature, Signature)
            self[name] = Stub(self._spare.pop() if self._spare else self._jumps.add(), signature)
        self[name].definitions.append(unit)

    def aim(self, name: str, without: LinkUnit | None = None) -> None:
        """Lead to the latest definition that is linked."""
        linked = [unit for unit in self[name].definitions if unit.is_linked and unit is not without]
        if linked and (address := linked[-1].address_of(name)):
            self._jumps.point(self[name].address, address)

    def withdraw(self, unit: LinkUnit, name: str) -> LinkUnit | None:
        """Take back a definition, and return the unit whose definition now counts."""
        stub = self[name]
        stub.definitions.remove(unit)
        if stub.definitions:
            return stub.definitions[-1]
        self._spare.append(self.pop(name).address)
        return None
