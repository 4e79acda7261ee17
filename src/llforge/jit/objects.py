"""What object files define and need."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from .. import _core
from . import elf

if TYPE_CHECKING:
    from .._core import SymbolFields


class Strength(IntEnum):
    """Of two definitions of a symbol, the stronger counts."""

    DISCARDED = 0
    """In a copy of a comdat that is not used."""
    WEAK = 1
    COMMON = 2
    STRONG = 3


class Common(NamedTuple):
    """The room that a common symbol asks for."""

    size: int
    align: int


class ObjectSymbols(NamedTuple):
    """The symbols of objects that act as one. Nothing changes these, or their members."""

    defined: Mapping[str, Strength] = {}
    needed: Mapping[str, bool] = {}
    """In the objects' order, each with whether it is required: a weak reference is not."""
    commons: Mapping[str, Common] = {}
    comdats: tuple[str, ...] = ()
    comdat_of: Mapping[str, str] = {}
    aliases: tuple[tuple[str, ...], ...] = ()
    """The names of each function that has several, private ones too."""
    sections: tuple[str, ...] = ()

    @classmethod
    def of(cls, objects: tuple[bytes, ...], private_prefix: str | None = None) -> ObjectSymbols:
        """Read them from objects that are known to be sound."""
        return cls.from_fields(_core.read_symbols(objects)).without_private(private_prefix)

    @classmethod
    def from_fields(cls, fields: SymbolFields) -> ObjectSymbols:
        """Take over what the core has read."""
        return cls(
            dict.fromkeys(fields["strong"], Strength.STRONG)
            | dict.fromkeys(fields["weak"], Strength.WEAK)
            | dict.fromkeys(fields["common"], Strength.COMMON),
            dict.fromkeys(fields["required"], True) | dict.fromkeys(fields["optional"], False),
            {name: Common(*room) for name, room in fields["common"].items()},
            fields["comdats"],
            fields["comdat_of"],
            fields["aliases"],
            fields["sections"],
        )

    def without_private(self, prefix: str | None = None) -> ObjectSymbols:
        """Leave out what no other unit may see: what ELF keeps to one, and names with `prefix`."""
        prefixes = (elf.PRIVATE_PREFIX, prefix or elf.PRIVATE_PREFIX)

        def is_shared(name: str) -> bool:
            return not name.startswith(prefixes) and name not in elf.MADE_FOR_EACH_UNIT

        return self._replace(
            defined={name: each for name, each in self.defined.items() if is_shared(name)},
            needed={
                name: each
                for name, each in self.needed.items()
                if is_shared(name) and name not in self.defined
            },
            comdats=tuple(filter(is_shared, self.comdats)),
        )
