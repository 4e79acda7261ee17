"""Units: what is added to a JIT, linked and removed as one."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from .. import _core
from .interfaces import Interface, Reach
from .objects import ObjectSymbols, Strength
from .pointers import points_into_python
from .signatures import Signature

if TYPE_CHECKING:
    from .counters import Counters
    from .resolver import Resolver
    from .stubs import Stub


class Linked(NamedTuple):
    """A unit in memory."""

    image: _core.Image
    dso_handle: int
    """Tells the C runtime whose destructors are whose."""
    uses: dict[Unit | Stub, None]
    """All else in the JIT that its code can reach in one step."""
    late_references: list[str]
    """The names that its lazy functions have turned out to need from other units."""


class Unit:
    """Some objects, and what they mean. It is added, then linked, then freed."""

    is_linked_on_demand = False
    """Whether it waits until it is needed, rather than for the next look-up."""

    def __init__(
        self,
        name: str,
        objects: tuple[bytes, ...],
        symbols: ObjectSymbols,
        interface: Interface,
    ) -> None:
        self.name = name
        self.objects = objects
        self.symbols = symbols
        self.own_names: Collection[str] = symbols.defined
        """What it defines, also if it is private and so offers none of that."""
        self.interface = interface
        self.uses_python = False
        """Whether any of its code can reach CPython's API."""
        self.has_own_arithmetic = False
        """Whether it gets a function such as `sin` from another unit, which may do anything."""
        self.replaceable: frozenset[str] = frozenset()
        self.tracker = _core.CallTracker()
        self.addresses: dict[str, _core.Definition] = {}
        """Symbols that the unit has beside those of its objects, or in their place."""
        self.position: tuple[int, ...] = ()
        """Its place on a linker's command line."""
        self.counters: Counters | None = None
        """What it counts, if it is instrumented for a profile."""
        self.linked: Linked | None = None

    def complete(self, resolver: Resolver) -> None:
        """Do what was put off until it is taken into the JIT, or raise `LinkError`."""

    def prepare(self, resolver: Resolver) -> None:
        """Get ready to be linked, or raise `LinkError`. This may be asked again."""

    def accept_user(self, user: Unit | None) -> None:
        """Raise if `user` would call this unit wrongly. None is Python, or a stub."""

    def finish_link(self, linked: Linked, bindings: Mapping[str, _core.Definition]) -> None:
        """Take over the image. `bindings` are the symbols that it got from elsewhere."""
        self.linked, self.objects = linked, ()

    def definition_of(self, name: str) -> _core.Definition:
        """Return the unit's own definition of a symbol. It must be linked."""
        assert self.linked
        definition = self.addresses.get(name) or self.linked.image.find(name)
        assert definition
        return definition

    def code_of(self, name: str) -> _core.Definition | None:
        """Return where the instructions of a function lie, if the unit holds them."""
        definition = self.linked.image.find(name) if self.linked else None
        return definition if definition and definition.is_function else None

    def images(self) -> list[_core.Image]:
        """Return all of it that is in memory."""
        return [self.linked.image] if self.linked else []

    def free(self) -> None:
        """Give back all memory, though a `JITUnit` may still refer to this."""
        if self.linked:
            if self.tracker.may_print:  # Only code that calls the C library can leave any there.
                _core.forget_handlers(self.linked.dso_handle)
                self.linked.image.forget_fault_handlers()
            self.linked.image.unload()
        self.linked, self.objects, self.addresses = None, (), {}


class AddressUnit(Unit):
    """A name for something outside the JIT. `owner` is whatever keeps that in memory."""

    def __init__(self, name: str, address: int, signature: Signature | None, owner: object) -> None:
        interface = Interface(
            {name: signature} if signature else {}, reach=Reach(calls_pointers=not callable(owner))
        )
        symbols = ObjectSymbols({name: Strength.STRONG})
        super().__init__(f"the definition of @{name}", (), symbols, interface)
        self.addresses[name] = _core.Definition(address)
        self.tracker.may_print = True
        self.uses_python = self.tracker.needs_gil = points_into_python(owner)
        self._owner = owner

    def free(self) -> None:
        """Let go of the owner too."""
        super().free()
        self._owner = None
