"""Turns a module into a unit. Whole, split and lazy modules differ only in how they are cut."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from ..errors import Diagnostic, OperandError
from ..ir import Module
from ..target.compiling import Product
from ..target.instrumented import is_instrumented
from ..target.parts import archive_parts, private_prefix
from .compiler import Compiler
from .interfaces import Interface
from .objects import ObjectSymbols, Strength
from .signatures import Signature
from .units import Unit

if TYPE_CHECKING:
    from ..passes.compiling import Optimization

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
        return _finish(_unit_of(module, compiler, stubbed, mode), mode)
    return _finish(_optimized_unit_of(module, mode.optimize, compiler, stubbed, mode), mode)


def _unit_of(module: Module, compiler: Compiler, stubbed: Collection[str], mode: Mode) -> Unit:
    if not is_instrumented(module):
        return _plain_unit_of(module, compiler, stubbed, mode)
    from ..passes.running import copy_of
    from .counters import gather_counters

    with copy_of(module.to_bitcode(), module.name) as copy:
        counters = gather_counters(copy)
        unit = _plain_unit_of(copy, compiler, stubbed, mode)
    unit.counters = counters
    return unit


def _plain_unit_of(
    module: Module, compiler: Compiler, stubbed: Collection[str], mode: Mode
) -> Unit:
    bitcode, interface = compiler.bitcode_of(module), Interface.of(module, compiler.target)
    name, product = _name_of(module), _product_for(interface, stubbed, mode)
    if mode.lazy:
        from .lazy import LazyUnit

        return LazyUnit(name, module, bitcode, interface, product, compiler)
    objects, prefix = _compile(module, bitcode, product, compiler)
    return Unit(name, objects, ObjectSymbols.of(objects, prefix), interface)


def _optimized_unit_of(
    module: Module, how: Optimization, compiler: Compiler, stubbed: Collection[str], mode: Mode
) -> Unit:
    # A script that does not optimise need not load these.
    from ..passes.compiling import Optimizer, compile_optimized
    from ..passes.running import copy_of

    replaceable = [
        value.name
        for value in ((*module.functions, *module.aliases) if mode.replaceable or stubbed else ())
        if (mode.replaceable or value.name in stubbed) and value.linkage == "external"
    ]
    target, isolate, timeout = compiler.target, compiler.isolate, compiler.timeout
    optimizer = Optimizer(module, how, target, replaceable, isolate=isolate, timeout=timeout)
    if optimizer.level is None or mode.lazy or is_instrumented(module):
        # These need to look at the result: any passes may change what a module offers.
        if optimizer.has_python_passes:
            bitcode, _ = optimizer.optimize_whole()
        else:
            bitcode = compiler.cached(optimizer.bitcode, optimizer.key, optimizer.optimize_whole)
        with copy_of(bitcode, module.name) as copy:
            return _unit_of(copy, compiler, stubbed, mode)

    interface = Interface.of(module, target)
    product = _product_for(interface, stubbed, mode)

    def compile() -> tuple[tuple[tuple[bytes, ...], str | None], list[Diagnostic]]:
        [(objects, prefix)], warnings = compile_optimized([optimizer], product)
        return (objects, prefix), warnings

    objects, prefix = compiler.cached(optimizer.bitcode, (product, optimizer.key), compile)
    return Unit(_name_of(module), objects, ObjectSymbols.of(objects, prefix), interface)


def _name_of(module: Module) -> str:
    return f"the module {module.name!r}" if module.name else "a module"


def _product_for(interface: Interface, stubbed: Collection[str], mode: Mode) -> Product:
    has_stubs = mode.replaceable or any(symbol in stubbed for symbol in interface.defined)
    return "jit with stubs" if has_stubs else "jit"


def _finish(unit: Unit, mode: Mode) -> Unit:
    if mode.private:
        unit.symbols = unit.symbols.hidden()
    if mode.replaceable:
        unit.replaceable = frozenset(
            symbol
            for symbol, summary in unit.interface.defined.items()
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
