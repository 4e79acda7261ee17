"""What object files define and need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from .. import _core
from .c_library import RAISE
from .formats import FORMAT

COUNTER_TABLE = "__llforge_counters"
"""Each instrumented unit has its own."""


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
    repeated: tuple[str, ...] = ()
    """The weak symbols that several of the objects define. The first counts for all."""

    @classmethod
    def of(cls, objects: tuple[bytes, ...], private_prefix: str | None = None) -> ObjectSymbols:
        """Read them from objects that are known to be sound."""
        return cls.from_lists(_core.ReadSymbols(objects=objects).run_here()).without_private(
            private_prefix
        )

    @classmethod
    def from_lists(cls, lists: _core.SymbolLists) -> ObjectSymbols:
        """Take over what the core has read."""
        commons = {each.name: Common(each.size, each.align) for each in lists.commons}
        symbols = cls(
            dict.fromkeys(lists.strong, Strength.STRONG)
            | dict.fromkeys(lists.weak, Strength.WEAK)
            | dict.fromkeys(commons, Strength.COMMON),
            dict.fromkeys(lists.required, True) | dict.fromkeys(lists.optional, False),
            commons,
            lists.comdats,
            dict(lists.comdat_of),
            lists.aliases,
            lists.sections,
            tuple(name for name, count in Counter(lists.weak).items() if count > 1),
        )
        if RAISE in symbols.defined:
            defined = {name: each for name, each in symbols.defined.items() if name != RAISE}
            return symbols._replace(defined=defined, needed={**symbols.needed, RAISE: True})
        return symbols

    def hidden(self) -> ObjectSymbols:
        """Return them as other units see them if they are private."""
        return ObjectSymbols(needed=self.needed, sections=self.sections, repeated=self.repeated)

    def without_private(self, prefix: str | None = None) -> ObjectSymbols:
        """Leave out what the format keeps to one unit, and the names with `prefix`."""
        prefixes = FORMAT.NAMES.private_prefixes + ((prefix,) if prefix else ())

        def is_shared(name: str) -> bool:
            is_own = name in FORMAT.NAMES.made_for_each_unit or name == COUNTER_TABLE
            return not is_own and not name.startswith(prefixes)

        return self._replace(
            defined={name: each for name, each in self.defined.items() if is_shared(name)},
            needed={
                name: each
                for name, each in self.needed.items()
                if is_shared(name) and name not in self.defined
            },
            comdats=tuple(filter(is_shared, self.comdats)),
        )
