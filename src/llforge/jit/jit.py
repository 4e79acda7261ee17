"""Compiling modules into this process."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NoReturn, Self

from msgspec.structs import replace

from .. import _core, hints
from ..data import FunctionType, void
from ..data.arguments import as_tuple
from ..errors import LinkError, OperandError, StaleHandleError, counted, describe, suggestion
from ..ir import Module
from ..ir.files import StrPath, as_path
from ..target import Target
from ..target.objects import content_of, listing, read_object
from . import slots
from .cache import CodeCache
from .callbacks import CallbackUnit
from .compiler import Compiler
from .foreign import ForeignUnit
from .functions import Details, JITFunction, conversions
from .lazy import LazyUnit
from .linker import Linker
from .parted import compile_unit
from .process import find_outside, require_runnable
from .signatures import Signature, Storage
from .units import LinkUnit
from .usages import Buffer, Usage, UsageLike, as_usage
from .variables import JITVariable

__all__ = ["JIT", "JITUnit"]

# In the order of their making.
_open: weakref.WeakKeyDictionary[JIT, None] = weakref.WeakKeyDictionary()
_never_freed: list[Linker] = []


@atexit.register
def _run_destructors() -> None:
    """At exit the code stays in memory, since other threads may still be in it."""
    for jit in reversed(list(_open)):
        _never_freed.append(jit._linker)
        jit._linker.run_destructors()


def _renew_locks() -> None:
    """The thread that held one does not exist in a forked child."""
    for jit in _open:
        jit._lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)


@lru_cache(maxsize=64)
def _for_jit(target: Target | None) -> Target:
    if target:
        require_runnable(target)
    # The dynamic loader knows nothing of JIT code, so it cannot give it real thread-locals.
    fixed = {"relocation": "pic", "pie": False, "emulated_tls": True, "init_array": True}
    return replace(target or Target.host(), **fixed, compress_debug_sections=None)


@hints.hinting(hints.JIT)
class JIT:
    """Compiles modules and runs them in this process.

    `target` defaults to this very CPU. `cache` is a directory, or a `CodeCache`, in which to keep
    compiled code. Code is generated in a worker process unless `isolate` is False, and given up
    after `timeout` seconds. With `perf`, Linux's profiler learns the names of the functions.

    Modules may be added in any order: they are linked, and their constructors run, at the next
    look-up. Destructors run when the JIT is closed or dropped, or Python exits.
    """

    _is_open = False
    __iter__ = None  # Or Python would take `__getitem__` for a sequence's.

    def __init__(
        self,
        target: Target | str | None = None,
        cache: CodeCache | StrPath | None = None,
        *,
        isolate: bool = True,
        timeout: float | None = None,
        perf: bool = False,
    ) -> None:
        if not isinstance(target, Target | str | None):
            raise OperandError(f"expected a Target or a triple, not {describe(target)}")
        target = Target(target) if isinstance(target, str) else target
        store = cache if isinstance(cache, CodeCache | None) else CodeCache(cache)
        self._compiler = Compiler(_for_jit(target), isolate, timeout, store)
        self._linker = Linker(self._compiler.companion, perf)
        self._lock = threading.RLock()
        self._is_open = True
        _open[self] = None

    @property
    def target(self) -> Target:
        """What the code is compiled for."""
        return self._compiler.target

    @property
    def cache(self) -> CodeCache | None:
        """Where compiled code is kept, if anywhere."""
        return self._compiler.cache

    def add(self, module: Module, lazy: bool = False, replaceable: bool = False) -> JITUnit:
        """Compile a copy of `module` as it stands. If this raises, the JIT is as it was.

        With `lazy`, each function is compiled when it is first called. With `replaceable`, its
        external functions may be defined again, and all callers then reach the new ones.
        """
        self._check_open()
        if not isinstance(module, Module):
            raise OperandError(f"expected a module, not {describe(module)}")
        name = f"the module {module.name!r}" if module.name else "a module"
        product = "replaceable" if replaceable else "jit"
        if lazy:
            unit: LinkUnit = LazyUnit(name, module, product, self._compiler)
        else:
            unit = compile_unit(name, module, product, self._compiler)
        if replaceable:
            unit.replaceable = frozenset(
                symbol
                for symbol, summary in unit.interface.defined.items()
                if isinstance(summary, Signature) and unit.defines.get(symbol) is False
            )
        return self._add(unit)

    def define(
        self,
        name: str,
        function_or_address: Callable[..., object] | int,
        type: FunctionType | None = None,
    ) -> JITUnit:
        """Let JIT code use `name` for a Python function, a ctypes function or any address.

        `type` defaults to what a module declares. What a Python function raises comes out of the
        call that led to it.
        """
        _check_name(name)
        if not isinstance(type, FunctionType | None):
            raise OperandError(f"expected a FunctionType, not {describe(type)}")
        given = function_or_address
        type = type or (given.function_type if isinstance(given, JITFunction) else None)
        ctypes = sys.modules.get("ctypes")
        if callable(given) and not (ctypes and isinstance(given, ctypes._CFuncPtr)):
            return self._add(CallbackUnit(name, given, type, self._compiler))
        unit = LinkUnit(f"the definition of @{name}")
        unit.entries[name] = slots.as_address(given, least=1)
        unit.defines[name], unit.keeps_alive, unit.gate.may_print = False, given, True
        if type:
            unit.interface.defined[name] = Signature.of_c(type.params, type.result, type.vararg)
        return self._add(unit)

    def add_object(self, path: StrPath | bytes) -> JITUnit:
        """Add an object file, by its path or content. It should be position-independent."""
        name = "an object" if isinstance(path, bytes) else f"the object {as_path(path)}"
        return self._add(ForeignUnit(name, content_of(path), self._compiler.isolate))

    def add_archive(self, path: StrPath) -> None:
        """Add a static library, of which only the members that are needed get linked."""
        name, isolate = as_path(path), self._compiler.isolate
        members = [
            ForeignUnit(f"{member} of {name}", code, isolate)
            for member, code in read_object("read_archive", content_of(name), isolate=isolate)
        ]
        with self._lock:
            self._check_open()
            for unit in members:
                for symbol in unit.defines:
                    self._linker.archived.setdefault(symbol, unit)
            self._linker.link_replacements()

    def load_library(self, path: StrPath) -> None:
        """Let JIT code use the symbols of a shared library, given by its path or its soname."""
        self._check_open()
        name = as_path(path)
        library = _core.open_library(os.path.abspath(name) if os.path.exists(name) else name)
        with self._lock:
            self._linker.libraries.append(library)
            self._linker.link_replacements()

    def _add(self, unit: LinkUnit) -> JITUnit:
        with self._lock:
            self._check_open()
            self._linker.add(unit)
            self._linker.link_replacements()
        return JITUnit(self, unit)

    def address(self, name: str) -> int:
        """Return where a function or variable lies: one of the JIT's own, or else the process's."""
        return self._look_up(name)[0]

    def _look_up(self, name: str) -> tuple[int, Signature | Storage | None, _core.Gate]:
        _check_name(name)
        with self._lock:
            self._check_open()
            linker = self._linker
            address = linker.address_of(name) or find_outside(name, linker.libraries)
            if address is not None:
                return address, linker.declaration_of(name), linker.gate_of(name)
            if f"__emutls_v.{name}" in linker.providers:
                raise OperandError(f"@{name} is thread-local, so only JIT code can reach it")
            raise self._unknown(name)

    def __getitem__(self, name: str) -> JITFunction:
        """Return a function whose type a module gives, to be called with Python's values."""
        return self.function(name)

    def function(
        self, name: str, params: Sequence[UsageLike] | None = None, result: UsageLike = None
    ) -> JITFunction:
        """Return a function, and say more of it than the IR does.

        Each of `params`, and `result`, is a type, an `Unsigned`, a `Buffer`, or None for what the
        IR says. A function that no module defines or declares is called as C would call it.
        """
        address, signature, gate = self._look_up(name)
        if isinstance(signature, Storage):
            raise OperandError(f"@{name} is no function; jit.variable reads and writes it")
        if signature is None and params is None and result is None:
            # The process has many names that a user may have meant for the JIT's own.
            raise LinkError(
                f"no module in the JIT defines or declares @{name}, so its type is unknown; "
                "give that to jit.function"
            )
        usages, result_usage = _usages(name, signature, params, result)
        signature = signature or Signature.of_c(usages, result_usage)
        converting = conversions(name, usages, result_usage)
        details = Details(
            name, signature.type, address, usages, result_usage, signature.is_c, gate, self
        )
        return _core.make_callable(details, gate, self._compiler.trampoline(signature), *converting)

    def variable(self, name: str) -> JITVariable:
        """Return a global variable that a module defines or declares."""
        address, storage, gate = self._look_up(name)
        if not isinstance(storage, Storage):
            raise OperandError(f"no module in the JIT has a variable @{name}")
        return JITVariable(name, storage, address, self.target.layout, gate, self)

    def disassemble(self, name: str) -> str:
        """Return the instructions of a function, as they lie in memory."""
        import ctypes

        with self._lock:
            self._look_up(name)
            unit = self._linker.providers.get(name)
            if (extent := unit.extent_of(name) if unit else None) is None:
                raise OperandError(f"@{name} is no function whose code the JIT holds")
            return listing(self.target, ctypes.string_at(*extent), extent[0])

    def __contains__(self, name: str) -> bool:
        """Whether something that was added defines `name`."""
        _check_name(name)
        return name in self._linker.providers or name in self._linker.archived

    def _unknown(self, name: str) -> LinkError:
        hint = suggestion(name, [*self._linker.providers, *self._linker.archived])
        return LinkError(
            f"no module in the JIT defines @{name}"
            + (hint or "; private and internal names are not kept")
        )

    def _check_open(self) -> None:
        if not self._is_open:
            raise StaleHandleError("the JIT is closed")

    def close(self) -> None:
        """Run the destructors and free all code. Its functions raise from now on."""
        with self._lock:
            self._linker.close()
            self._is_open = False
            _open.pop(self, None)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not self._is_open or is_finalizing():
            return
        if self._linker.is_running:
            _never_freed.append(self._linker)
        else:
            self._linker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise OperandError("a JIT cannot be copied or pickled")

    def __repr__(self) -> str:
        state = counted(len(self._linker.units), "unit") if self._is_open else "closed"
        return f"<JIT for {self.target.cpu or self.target.triple}: {state}>"


class JITUnit:
    """What one call of `JIT.add`, `add_object` or `define` added."""

    def __init__(self, jit: JIT, unit: LinkUnit) -> None:
        self._jit = jit
        self._unit = unit

    def remove(self) -> None:
        """Run its destructors and free its code. Raises while it runs, or another unit needs it."""
        with self._jit._lock:
            if self._unit not in self._jit._linker.units:
                raise StaleHandleError("the unit is removed already, or its JIT closed")
            self._jit._linker.remove(self._unit)

    def __repr__(self) -> str:
        return f"<JITUnit of {self._unit.name}>"


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name or "\0" in name:
        raise OperandError(f"expected the name of a symbol, not {describe(name)}")


def _usages(
    name: str, signature: Signature | None, params: Sequence[UsageLike] | None, result: UsageLike
) -> tuple[tuple[Usage, ...], Usage]:
    if signature and params is None and result is None:
        return tuple(signature.type.params), signature.type.result
    known = signature.type.params if signature else None
    given = as_tuple([None] * len(known or ()) if params is None else params, "params")
    if known is not None and len(given) != len(known):
        raise OperandError(f"@{name} has {len(known)} parameters, but params has {len(given)}")
    if isinstance(result, Buffer):
        raise OperandError("a result cannot be a Buffer, as its length is unknown; use ptr")
    usages = tuple(
        as_usage(each, known[index] if known else None, f"parameter {index + 1} of @{name}")
        for index, each in enumerate(given)
    )
    in_ir = signature.type.result if signature else void if result is None else None
    return usages, as_usage(result, in_ir, f"the result of @{name}")
