"""What a look-up finds, and the function that is made of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from .. import _core
from ..data import void
from ..data.arguments import as_tuple
from ..errors import CompileError, LinkError, OperandError, describe, unknown_symbol
from ..worker.jobs import check_timeout
from .compiler import Compiler
from .functions import Details, JITFunction, conversions
from .interfaces import Interface, PointerDemands
from .linker import Linker
from .objects import Strength
from .signatures import Signature, Storage
from .trampolines import trampoline_for
from .units import Unit
from .usages import (
    Array,
    Buffer,
    PythonObject,
    Usage,
    UsageLike,
    array_from,
    as_usage,
    type_of,
    without_names,
)


class Symbol(NamedTuple):
    """`interface` is that of the unit which knows most about it."""

    name: str
    address: int
    declaration: Signature | Storage | None
    interface: Interface
    tracker: _core.CallTracker
    leads_to_python: bool = False
    is_brief: bool = False

    @property
    def needs_gil(self) -> bool:
        """Whether it can reach CPython's API, as things are linked now."""
        return self.leads_to_python or self.tracker.needs_gil


def find(name: str, unit: Unit | None, linker: Linker) -> Symbol | None:
    """Return what all units mean by `name`. `unit` defines it, and is linked."""
    resolver = linker.resolver
    declaration = next(resolver.declarations_of(name), None)
    if unit is None:
        if (definition := resolver.libraries.find(name)) is None:
            return None
        declarer = next(iter(resolver.table.declarers.get(name, ())), None)
        interface = declarer.interface if declarer else Interface({})
        address, to_python = _address(name, definition), resolver.libraries.leads_to_python(name)
        return Symbol(name, address, declaration, interface, linker.outside_tracker, to_python)
    if stub := resolver.stubs.get(name):
        return Symbol(name, stub.definition.address, declaration, unit.interface, stub.tracker)
    return _in_unit(name, unit, declaration)


def find_own(name: str, unit: Unit, linker: Linker) -> Symbol | None:
    """Return the definition in a linked unit; or for a weak one, that which the unit uses."""
    if name not in unit.own_names:
        raise unknown_symbol(f"{unit.name} does not define @{name}", name, lambda: unit.own_names)
    table = linker.resolver.table
    if name in unit.symbols.defined and table.strength_of(unit, name) is not Strength.STRONG:
        return find(name, linker.look_up(name), linker)
    is_public = name in unit.symbols.defined
    known = linker.resolver.declarations_of(name) if is_public else iter(())
    declaration = unit.interface.defined.get(name)
    if declaration is None or (isinstance(declaration, Signature) and declaration.is_assumed):
        declaration = next(known, declaration)
    return _in_unit(name, unit, declaration)


def _in_unit(name: str, unit: Unit, declaration: Signature | Storage | None) -> Symbol:
    address = _address(name, unit.definition_of(name))
    unit.accept_user(None)
    reach = unit.interface.reach
    # What stands in for the function, as a stub does for a weak alias, may lead anywhere.
    is_brief = name in reach.brief and name not in unit.addresses and not unit.has_own_arithmetic
    to_python = name in reach.to_python
    return Symbol(name, address, declaration, unit.interface, unit.tracker, to_python, is_brief)


def _address(name: str, definition: _core.Definition) -> int:
    if definition.is_thread_local:
        raise OperandError(f"@{name} is thread-local, so only JIT code can reach it")
    return definition.address


class Request(NamedTuple):
    """The options of `JIT.function`."""

    params: Sequence[UsageLike] | None
    result: UsageLike
    timeout: float | None
    gil: bool | None


def function_for(symbol: Symbol, request: Request, compiler: Compiler, jit: object) -> JITFunction:
    """Return what calls the symbol, and keeps `jit` alive."""
    name, signature, interface = symbol.name, symbol.declaration, symbol.interface
    params, result, timeout, gil = request
    check_timeout(timeout)
    if not isinstance(gil, bool | None):
        raise OperandError(f"gil is True, False or None, not {describe(gil)}")
    if isinstance(signature, Storage):
        raise OperandError(f"@{name} is not a function; jit.variable reads and writes it")
    if signature is None and params is None and result is None:
        # The process has many names that a user may have meant for the JIT's own.
        raise LinkError(
            f"no module in the JIT defines or declares @{name}, so its type is unknown; "
            "give that to jit.function"
        )
    if lacking := interface.lacking_features.get(name):
        raise CompileError(f"this CPU cannot run @{name}, as it lacks {', '.join(lacking)}")
    demands = interface.pointer_demands.get(name, ())
    usages, returned = _usages(name, signature, params, result, demands)
    signature = signature.for_usages(usages) if signature else Signature.of_c(usages, returned)
    if gil is None and (symbol.leads_to_python or PythonObject() in (*usages, returned)):
        gil = True
    converting = conversions(name, usages, returned, demands)
    trampoline = trampoline_for(signature, compiler)
    details = Details(
        name,
        signature,
        symbol.address,
        usages,
        returned,
        demands,
        compiler.target,
        symbol.tracker,
        owner=(jit, trampoline),
        gil=gil,
        is_brief=symbol.is_brief and timeout is None,
        timeout=None if timeout is None else float(min(timeout, 1e18)),
    )
    return _core.make_callable(details, trampoline.address, *converting)


def _usages(
    name: str,
    signature: Signature | None,
    params: Sequence[UsageLike] | None,
    result: UsageLike,
    demands: PointerDemands,
) -> tuple[tuple[Usage, ...], Usage]:
    viewed = {index: array_from(array) for index, _, _, array in demands if array}
    if signature and params is None and result is None and not viewed:
        return tuple(signature.type.params), signature.type.result
    known = signature.type.params if signature else None
    given = as_tuple([None] * len(known or ()) if params is None else params, "params")
    if known is not None and len(given) != len(known):
        raise OperandError(f"@{name} has {len(known)} parameters, but params has {len(given)}")
    if isinstance(result, Buffer | Array):
        kind = "a Buffer" if isinstance(result, Buffer) else "an Array"
        raise OperandError(f"a result cannot be {kind}, as its length is unknown; use ptr")
    usages = []
    for index, each in enumerate(given):
        what = f"parameter {index + 1} of @{name}"
        usage = as_usage(each, known[index] if known else None, what)
        if index in viewed:
            usage = viewed[index] if each is None else _fitted(usage, viewed[index], what)
        usages.append(usage)
    in_ir = signature.type.result if signature else void if result is None else None
    return tuple(usages), as_usage(result, in_ir, f"the result of @{name}")


def _fitted(usage: Usage, viewed: Array, what: str) -> Usage:
    """Hold a usage to the array that the code reads. A plain pointer is the caller's descriptor."""
    if not isinstance(usage, Array | Buffer | PythonObject):
        return usage
    if isinstance(usage, Array) and usage.ndim == viewed.ndim:
        element = without_names(type_of(usage.element))
        if element == type_of(viewed.element):
            return replace(usage, writable=usage.writable or viewed.writable)
    raise OperandError(f"the code views {what} as {viewed}, so it cannot be {usage}")
