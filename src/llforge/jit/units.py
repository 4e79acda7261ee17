"""The pieces of code that a JIT links."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

from .. import _core
from ..errors import LinkError
from .process import tell_perf
from .signatures import Interface

if TYPE_CHECKING:
    from .linker import Linker

STUB_PREFIX = "llforge.stub."
"""Code asks for one of its own functions under this prefix, so that the JIT can step between."""

_MADE_BY_THE_LINKER = frozenset({"_GLOBAL_OFFSET_TABLE_"})

Source: TypeAlias = "int | LinkUnit"
"""An address, or the unit that will have it once it is linked."""


class LinkUnit:
    """An object file, on its way into memory or there. Without one, it merely names addresses."""

    def __init__(self, name: str, code: bytes = b"", interface: Interface | None = None) -> None:
        self.name = name
        self.interface = interface or Interface({}, {})
        self.gate = _core.Gate()
        self.dso_handle = id(self.gate)
        self.is_linked = False
        self.image: _core.Image | None = None

        # These tell by name whether a symbol is weak.
        self.exports: dict[str, bool] = {}
        """What the object itself defines."""
        self.defines: dict[str, bool] = {}
        """What the unit offers to others."""
        self.needs: dict[str, bool] = {}

        self.places: dict[str, tuple[int, int]] = {}
        """The address and size of each symbol of the object, once linked."""
        self.entries: dict[str, int] = {}
        """The addresses that the unit has beside those of its object."""
        self.replaceable: frozenset[str] = frozenset()
        self.pieces: list[LinkUnit] = []
        """Further objects that live and die with this one."""
        self.keeps_alive: object = None
        self.take_code(code)

    def take_code(self, code: bytes) -> None:
        """Read what an object defines and needs."""
        self.code = code
        self.functions: list[str] = []
        self.thread_locals: list[str] = []
        for symbol, kind, binding, section, _, _ in _core.object_symbols(code) if code else ():
            if kind == "thread_local":
                self.thread_locals.append(symbol)
            elif kind == "function" and section:
                self.functions.append(symbol)
            if binding != "local" and symbol not in _MADE_BY_THE_LINKER:
                (self.needs if section is None else self.exports)[symbol] = binding == "weak"
        self.defines.update(self.exports)

    def prepare(self, linker: Linker) -> None:
        """Get ready to be linked."""
        if self.thread_locals:
            raise LinkError(
                f"{self.name} uses the thread-local @{self.thread_locals[0]}, which only the "
                "system's loader can place; put it in a shared library, or add it as IR"
            )

    def check_user(self, user: LinkUnit) -> None:
        """Raise if `user` would call this unit wrongly."""

    def address_of(self, name: str) -> int | None:
        """Return where a symbol lies, if that is known yet."""
        return self.entries.get(name) or self.places.get(name, (None,))[0]

    def extent_of(self, name: str) -> tuple[int, int] | None:
        """Return the address and size of a function's code, if the unit holds that."""
        return self.places[name] if name in self.functions and name in self.places else None

    def map(self, own: Mapping[str, bool]) -> None:
        """Start to link the object, keeping the `own` ones of its definitions."""
        self.image = _core.Image(self.code, dict(own)) if self.code else None

    def connect(self, sources: Mapping[str, Source]) -> None:
        """Say where each symbol comes from."""
        for name, source in sources.items():
            assert self.image
            if isinstance(source, int):
                self.image.import_address(name, source)
            else:
                self.image.import_from(name, source.image_with(name))

    def image_with(self, name: str) -> _core.Image:
        """Return the image that is about to hold `name`."""
        assert self.image
        return self.image

    def finish(self, for_perf: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Put the object into memory, and return its constructors and destructors."""
        if self.image is None:
            return (), ()
        try:
            constructors, destructors, self.places = self.image.link()
        except LinkError as error:
            hint = "; compile it with -fPIC" if "out of range" in error.message else ""
            raise LinkError(f"cannot link {self.name}: {error}{hint}") from None
        if for_perf:
            tell_perf((name, *self.places[name]) for name in self.functions if name in self.places)
        return constructors, destructors

    def unmap(self) -> None:
        """Free whatever is in memory."""
        while self.pieces:
            self.pieces.pop().unmap()
        if self.image:
            self.image.remove()
        self.image, self.places, self.is_linked = None, {}, False
