"""Compiling modules into this process."""

from __future__ import annotations

import atexit
import threading
import weakref
from functools import cache
from typing import Self

from msgspec.structs import replace

from .. import _core
from ..data import FunctionType
from ..errors import CompileError, LinkError, OperandError, StaleHandleError, describe, suggestion
from ..ir import Function, Module
from ..ir.files import StrPath, as_path
from ..ir.triples import host_triple, parse_triple
from ..target import Target
from .functions import Details, JITFunction, make_function
from .linker import Linker, LinkUnit
from .runtime import companion_object
from .signatures import Signature, slot_kinds, trampoline

__all__ = ["JIT", "Unit"]

_open_linkers: weakref.WeakSet[Linker] = weakref.WeakSet()


@atexit.register
def _run_destructors() -> None:
    for linker in list(_open_linkers):
        linker.run_destructors()


@cache
def _for_jit(target: Target | None) -> Target:
    # The dynamic loader knows nothing of JIT code, so it cannot give it real thread-locals.
    return replace(target or Target.host(), relocation="pic", emulated_tls=True)


class JIT:
    """Compiles modules and runs them in this process.

    `target` defaults to this very CPU. Code is generated in a worker process unless `isolate` is
    False. Modules may be added in any order: they are linked, and their constructors run, at the
    next look-up. Destructors run when the JIT is closed or dropped, or Python exits.
    """

    def __init__(self, target: Target | None = None, *, isolate: bool = True) -> None:
        if not isinstance(target, Target | None):
            raise OperandError(f"expected a Target, not {describe(target)}")
        if target and not parse_triple(target.triple).fits(parse_triple(host_triple())):
            raise CompileError(
                f"code for {target.triple} cannot run in this {host_triple()} process"
            )
        self._target = _for_jit(target)
        self._isolate = isolate
        self._lock = threading.RLock()
        self._signatures: dict[LinkUnit, dict[str, Signature]] = {}
        self._linker = Linker(companion_object)
        _open_linkers.add(self._linker)
        # At exit the code stays in memory, since other threads may still be in it.
        self._finalizer = weakref.finalize(self, self._linker.close)
        self._finalizer.atexit = False

    @property
    def target(self) -> Target:
        """What the code is compiled for."""
        return self._target

    def add(self, module: Module) -> Unit:
        """Compile a copy of `module` as it stands. If this raises, the JIT is as it was."""
        self._check_open()
        code = self._target._emit(module, "jit", None, self._isolate, None)
        unit = LinkUnit(f"the module {module.name!r}" if module.name else "a module", code)
        signatures = {name: s for name in unit.defines if (s := _signature(module, name))}
        with self._lock:
            self._check_open()
            self._linker.add(unit)
            self._signatures[unit] = signatures
        return Unit(self, unit)

    def load_library(self, path: StrPath) -> None:
        """Let JIT code use the symbols of a shared library, given by its path or its soname."""
        self._check_open()
        self._linker.libraries.append(_core.open_library(as_path(path)))

    def address(self, name: str) -> int:
        """Return where a function or variable lies: one of the JIT's own, or else the process's."""
        if not isinstance(name, str):
            raise OperandError(f"a symbol is looked up by its name, not by {describe(name)}")
        with self._lock:
            self._check_open()
            address = self._linker.address_of(name) or self._linker.find_outside(name)
            if address is None:
                raise self._unknown(name)
            return address

    def __getitem__(self, name: str) -> JITFunction:
        """Return a function of a module that was added, to be called with Python's values."""
        with self._lock:
            address = self.address(name)
            if (unit := self._linker.providers.get(name)) is None:
                raise self._unknown(name)
            if (signature := self._signatures[unit].get(name)) is None:
                raise OperandError(f"@{name} is no function; jit.address gives where it lies")
        slot_kinds([*signature.type.params, signature.type.result])
        entry = trampoline(signature, self._target, self._isolate)
        return make_function(Details(name, signature.type, address, self), unit.gate, entry)

    def __contains__(self, name: str) -> bool:
        """Whether something that was added defines `name`."""
        return name in self._linker.providers

    def _unknown(self, name: str) -> LinkError:
        hint = (
            suggestion(name, self._linker.providers) or "; private and internal names are not kept"
        )
        return LinkError(f"no module in the JIT defines @{name}{hint}")

    def _check_open(self) -> None:
        if not self._finalizer.alive:
            raise StaleHandleError("the JIT is closed")

    def close(self) -> None:
        """Run the destructors and free all code. Its functions raise from now on."""
        with self._lock:
            self._linker.close()
            self._finalizer.detach()
            self._signatures.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = f"{len(self._linker.units)} units" if self._finalizer.alive else "closed"
        return f"<JIT for {self._target.cpu or self._target.triple}: {state}>"


class Unit:
    """What one `JIT.add` added."""

    def __init__(self, jit: JIT, unit: LinkUnit) -> None:
        self._jit = jit
        self._unit = unit

    def remove(self) -> None:
        """Run its destructors and free its code. Raises while it runs, or another unit needs it."""
        with self._jit._lock:
            if self._unit not in self._jit._linker.units:
                raise StaleHandleError("the unit is removed already, or its JIT closed")
            self._jit._linker.remove(self._unit)
            del self._jit._signatures[self._unit]

    def __repr__(self) -> str:
        return f"<Unit of {self._unit.name}>"


def _signature(module: Module, name: str) -> Signature | None:
    value = module.get(name)
    target = getattr(value, "aliasee", value)
    if isinstance(target, Function):
        return Signature.of(target)
    if value is not None and isinstance(value.value_type, FunctionType):
        return Signature(value.value_type, "ccc", ())
    return None
