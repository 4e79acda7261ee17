"""Large modules, which are compiled in parts on all cores."""

from __future__ import annotations

from collections.abc import Mapping

from .. import _core
from ..errors import DiagnosticRows
from ..ir import Module
from ..target.parts import archive_parts, on_all_cores
from .compiler import Compiler
from .signatures import Interface
from .units import LinkUnit, Source

# In bytes of bitcode. A smaller module would make but one part.
_WORTH_SPLITTING = 20_000


Symbols = dict[str, bool]
Parts = tuple[list[bytes], Symbols, Symbols]
"""The objects, and what they export and need as a whole."""


def compile_unit(name: str, module: Module, product: str, compiler: Compiler) -> LinkUnit:
    """Compile a whole module, in parts if that is quicker."""
    bitcode, interface = compiler.bitcode_of(module), Interface.of(module)
    # Functions that can be replaced reach each other through stubs, which parts know nothing of.
    if product != "jit" or not compiler.isolate or len(bitcode) <= _WORTH_SPLITTING:
        return LinkUnit(name, compiler.compile(bitcode, product), interface)
    # All the parts make one entry, so that a hit need neither split the module nor read them.
    parts = compiler.cached(bitcode, "parts", lambda: _compile_parts(module, bitcode, compiler))
    codes = parts[0]
    return PartedUnit(name, parts, interface) if codes[1:] else LinkUnit(name, codes[0], interface)


def _compile_parts(
    module: Module, bitcode: bytes, compiler: Compiler
) -> tuple[Parts, DiagnosticRows]:
    parts = archive_parts(module, bitcode)
    if len(parts) == 1:  # It becomes a plain unit, which reads its own symbols.
        whole, warnings = compiler.generate(bitcode, "jit", None)
        return ([whole], {}, {}), warnings
    compiled = on_all_cores(lambda part: compiler.generate(bitcode, "jit", part), parts)
    units = [LinkUnit("", code) for code, _ in compiled]
    defined = {symbol: is_weak for unit in units for symbol, is_weak in unit.exports.items()}
    needs: Symbols = {}
    for unit in units:
        for symbol, is_weak in unit.needs.items():
            if symbol not in defined:
                needs[symbol] = is_weak and needs.get(symbol, True)
    # The parts share the module's local symbols under names that hold their tag.
    exports = {symbol: weak for symbol, weak in defined.items() if parts[0].tag not in symbol}
    warnings = list(dict.fromkeys(row for _, rows in compiled for row in rows))
    return ([unit.code for unit in units], exports, needs), warnings


class PartedUnit(LinkUnit):
    """Several objects that need each other, and look like one from outside."""

    def __init__(self, name: str, parts: Parts, interface: Interface) -> None:
        super().__init__(name, interface=interface)
        self._codes, self.exports, self.needs = parts
        self.defines.update(self.exports)
        self._parts: list[LinkUnit] = []

    def map(self, own: Mapping[str, bool]) -> None:
        """Start to link each part."""
        self._parts = [LinkUnit(self.name, code) for code in self._codes]
        self._homes = {symbol: part for part in self._parts for symbol in part.exports}
        self.functions = [function for part in self._parts for function in part.functions]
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
