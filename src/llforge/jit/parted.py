"""Large modules, which are compiled in parts on all cores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import _core
from ..ir import Module
from .compiler import Compiler
from .signatures import Interface
from .units import LinkUnit, Source

# In bytes of bitcode. A smaller module would make but one part.
_WORTH_SPLITTING = 20_000


def compile_unit(name: str, module: Module, product: str, compiler: Compiler) -> LinkUnit:
    """Compile a whole module, in parts if that is quicker."""
    bitcode, interface = compiler.bitcode_of(module), Interface.of(module)
    # Functions that can be replaced reach each other through stubs, which parts know nothing of.
    if product == "jit" and compiler.isolate and len(bitcode) > _WORTH_SPLITTING:
        tag, codes = compiler.compile_in_parts(module, bitcode)
        if len(codes) == 1:
            return LinkUnit(name, codes[0], interface)
        return PartedUnit(name, codes, tag, interface)
    return LinkUnit(name, compiler.compile(bitcode, product), interface)


class PartedUnit(LinkUnit):
    """Several objects that need each other, and look like one from outside.

    They share the module's local symbols under names that hold `tag`.
    """

    def __init__(self, name: str, codes: Sequence[bytes], tag: str, interface: Interface) -> None:
        super().__init__(name, interface=interface)
        self._parts = [LinkUnit(name, code) for code in codes]
        self._homes = {symbol: part for part in self._parts for symbol in part.exports}
        for part in self._parts:
            self.functions += part.functions
            self.exports |= {s: weak for s, weak in part.exports.items() if tag not in s}
            for symbol, is_weak in part.needs.items():
                if symbol not in self._homes:
                    self.needs[symbol] = is_weak and self.needs.get(symbol, True)
        self.defines.update(self.exports)

    def map(self, own: Mapping[str, bool]) -> None:
        """Start to link each part."""
        given_up = self.exports.keys() - own.keys()
        for part in self._parts:
            part.map({s: weak for s, weak in part.exports.items() if s not in given_up})

    def image_with(self, name: str) -> _core.Image:
        """Return the image of the part that defines `name`."""
        return self._homes[name].image_with(name)

    def connect(self, sources: Mapping[str, Source]) -> None:
        """Give each part what it needs of `sources`, and of the other parts."""
        for part in self._parts:
            siblings = {s: self._homes[s] for s in part.needs if s in self._homes}
            wanted = part.needs.keys() | part.exports.keys()
            part.connect(siblings | {s: sources[s] for s in sources.keys() & wanted})

    def finish(self, for_perf: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Put all parts into memory. The first holds the module's constructors and destructors."""
        first, *_ = [part.finish(for_perf) for part in self._parts]
        for part in self._parts:
            self.places |= part.places
        return first

    def unmap(self) -> None:
        """Free all parts."""
        for part in self._parts:
            part.unmap()
        super().unmap()
