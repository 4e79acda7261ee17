"""What the built-in linker supplies in place of a C compiler's own libraries.

Each helper is built as IR and compiled when a link first needs it, so the package holds no machine
code. It is an object of its own, which gives way to any other definition of its name.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ... import _core
from ...ir import Module
from ...ir.triples import parse_triple
from ...target.compiling import compile_all
from ...target.target import Target
from . import atomics, complex_numbers, floats, glibc, integers, webassembly, x86_cpu
from .definitions import Helper


class Runtime:
    """The helpers and start-up files for one triple."""

    def __init__(self, triple: str) -> None:
        parsed = parse_triple(triple)
        machine = parsed.architecture
        self.helpers: dict[str, Helper] = {}
        if parsed.object_format == "wasm":
            self._target = Target(triple, "mvp")  # Adds no feature to those of the program.
            self.helpers |= webassembly.helpers(parsed)
        elif glibc.is_supported(parsed):
            self._target = Target(triple)
            self.helpers |= glibc.helpers(machine)
            self.helpers |= x86_cpu.helpers() if machine == "x86_64" else atomics.helpers()
        if self.helpers:
            self.helpers |= integers.helpers()
            self.helpers |= floats.helpers(machine) | complex_numbers.helpers(machine)
        self._compiled: dict[str, bytes] = {}

    def objects_for(self, symbols: Iterable[str]) -> dict[str, bytes]:
        """Return the helpers among `symbols`, and the helpers that those call, by name."""
        objects: dict[str, bytes] = {}
        wanted = self.helpers.keys() & symbols
        while wanted:
            new = self.compile({name: self.helpers[name] for name in sorted(wanted)})
            objects |= new
            wanted = (self.helpers.keys() & undefined_in(new.values())) - objects.keys()
        return dict(sorted(objects.items()))

    def compile(self, helpers: dict[str, Helper]) -> dict[str, bytes]:
        """Return an object file for each of `helpers`. They are kept for the next link."""
        target, jobs = self._target, {}
        for name, build in helpers.items():
            if name not in self._compiled:
                with Module(name, target=target) as module:
                    build(module, name)
                    jobs[name] = target._job(target._bitcode_of(module), "object")
        if jobs:
            self._compiled |= zip(jobs, compile_all(jobs.values(), target.triple)[0], strict=True)
        return {name: self._compiled[name] for name in helpers}


@cache
def runtime_for(triple: str) -> Runtime:
    """Return the runtime, with all that earlier links have compiled."""
    return Runtime(triple)


def undefined_in(objects: Iterable[bytes]) -> set[str]:
    """Return the symbols that objects from our own code generator refer to, and do not define."""
    symbols = [symbol for code in objects for symbol in _core.ListSymbols(content=code).run_here()]
    defined = {s.name for s in symbols if s.section is not None and s.binding != "local"}
    return {symbol.name for symbol in symbols if symbol.section is None} - defined
