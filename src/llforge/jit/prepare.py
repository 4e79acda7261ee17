"""Turns a module into a unit. Whole, split and lazy modules differ only in how they are cut."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ..errors import Diagnostic, OperandError
from ..ir import Module
from ..target.compiling import Product
from ..target.parts import archive_parts, private_prefix
from .compiler import Compiler
from .interfaces import Interface
from .objects import ObjectSymbols, Strength
from .optimizing import Optimization, optimized
from .signatures import Signature
from .units import Unit

# In bytes of bitcode. A smaller module would make but one part.
_WORTH_SPLITTING = 20_000


class Mode(NamedTuple):
    """The options of `JIT.add`."""

    lazy: bool
    replaceable: bool
    private: bool
    optimize: Optimization | None


def prepare(module: Module, compiler: Compiler, stubbed: Collection[str], mode: Mode) -> Unit:
    """Compile a copy of `module`. `stubbed` are the functions that can be replaced so far."""
    if mode.private and mode.replaceable:
        raise OperandError("a private unit offers no names, so it cannot be replaceable")
    stubbed = () if mode.private else stubbed
    if mode.optimize is None:
        return _unit_of(module, compiler, stubbed, mode)

    def is_replaceable(name: str) -> bool:
        return mode.replaceable or name in stubbed

    with optimized(module, mode.optimize, compiler, is_replaceable) as copy:
        return _unit_of(copy, compiler, stubbed, mode)


def _unit_of(module: Module, compiler: Compiler, stubbed: Collection[str], mode: Mode) -> Unit:
    name = f"the module {module.name!r}" if module.name else "a module"
    bitcode, interface = compiler.bitcode_of(module), Interface.of(module, compiler.target)
    has_stubs = mode.replaceable or any(symbol in stubbed for symbol in interface.defined)
    product: Product = "jit with stubs" if has_stubs else "jit"
    if mode.lazy:
        from .lazy import LazyUnit

        unit: Unit = LazyUnit(name, module, bitcode, interface, product, compiler)
    else:
        objects, prefix = _compile(module, bitcode, product, compiler)
        unit = Unit(name, objects, ObjectSymbols.of(objects, prefix), interface)
    if mode.private:
        unit.symbols = unit.symbols.hidden()
    if mode.replaceable:
        unit.replaceable = frozenset(
            symbol
            for symbol, summary in interface.defined.items()
            if isinstance(summary, Signature)
            and unit.symbols.defined.get(symbol) is Strength.STRONG
        )
    return unit


def _compile(
    module: Module, bitcode: bytes, product: Product, compiler: Compiler
) -> tuple[tuple[bytes, ...], str | None]:
    """Return the objects, and how the names start that they share only among themselves."""
    if not compiler.isolate or len(bitcode) <= _WORTH_SPLITTING:
        return (compiler.compile(bitcode, product),), None

    def in_parts() -> tuple[tuple[tuple[bytes, ...], str | None], list[Diagnostic]]:
        parts = archive_parts(module, bitcode)
        is_split = len(parts) > 1
        objects, warnings = compiler.generate(bitcode, product, parts if is_split else [None])
        return (tuple(objects), private_prefix(parts[0].tag) if is_split else None), warnings

    # All the parts make one entry, so that a hit need not split the module.
    return compiler.cached(bitcode, (product, "parts"), in_parts)
