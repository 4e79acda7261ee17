"""Modules whose functions are compiled when they are first called."""

from __future__ import annotations

from .. import _core
from ..ir import Module
from ..target.parts import Part, SeparableFunction, separable_functions, tag_of
from .compiler import Compiler
from .linker import Linker
from .signatures import Interface
from .units import LinkUnit


class LazyUnit(LinkUnit):
    """Its own object holds the variables, and the few functions that cannot wait."""

    def __init__(self, name: str, module: Module, product: str, compiler: Compiler) -> None:
        bitcode = compiler.bitcode_of(module)
        tag = tag_of(bitcode)
        waiting = [function for function in separable_functions(module, tag) if function.can_wait]
        positions = tuple(function.position for function in waiting)
        rest = Part(tag, True, positions, "", "", _core.takes_block_addresses(module))
        interface, declarations = Interface.of(module), _core.used_declarations(module)
        super().__init__(name, compiler.compile(bitcode, product, rest), interface)
        self._bitcode, self._rest, self._compiler = bitcode, rest, compiler

        self._jumps = _core.Stubs()
        self._waiting: dict[int, SeparableFunction] = {}
        self._compiled: dict[str, LinkUnit] = {}
        for function in waiting:
            self.entries[function.symbol] = stub = self._jumps.add_lazy(self, self.gate)
            self._waiting[stub] = function
            self.defines[function.symbol] = function.is_weak
        local_prefix = f"llforge.{tag}."
        self.defines = {n: weak for n, weak in self.defines.items() if local_prefix not in n}
        # What is missing is reported at look-up, rather than in the middle of a call.
        self.needs = declarations | self.needs

    def prepare(self, linker: Linker) -> None:
        """Remember who links the functions."""
        self._linker = linker

    def compile(self, stub: int) -> int:
        """Return the code behind a stub. The core calls this, on any thread and with no lock."""
        function = self._waiting[stub]
        if function.symbol not in self._compiled:
            part = self._rest._replace(is_rest=False, functions=(function.position,))
            piece = LinkUnit(self.name, self._compiler.compile(self._bitcode, "jit", part))
            self._linker.link_piece(self, piece)
            self._compiled.setdefault(function.symbol, piece)
        address = self._compiled[function.symbol].places[function.symbol][0]
        self._jumps.point(stub, address)
        return address

    def extent_of(self, name: str) -> tuple[int, int] | None:
        """Compile the function, if it is still waiting."""
        if name not in self.entries:
            return super().extent_of(name)
        self.compile(self.entries[name])
        return self._compiled[name].extent_of(name)
