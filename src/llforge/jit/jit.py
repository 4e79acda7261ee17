"""Compiling modules into this process."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, NoReturn, Self

from msgspec.structs import replace

from .. import _core, hints
from ..data import FunctionType, void
from ..data.arguments import as_tuple
from ..errors import (
    CompileError,
    Error,
    LinkError,
    OperandError,
    StaleHandleError,
    counted,
    describe,
    suggestion,
)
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
from .host import require_runnable
from .interfaces import Interface
from .linker import Linker
from .prepare import prepare
from .removal import close, remove
from .signatures import Signature, Storage
from .trampolines import trampoline_for
from .units import AddressUnit, Unit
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
        jit._linker.run_finalizers(list(jit._linker.units), of_all_threads=False)


def _renew_locks() -> None:
    """The thread that held one does not exist in a forked child."""
    for jit in _open:
        jit._lock = threading.RLock()
        jit._linker.resolver.references_lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)


@lru_cache(maxsize=64)
def _for_jit(target: Target | None) -> Target:
    if target:
        require_runnable(target)
    fixed = {"relocation": "pic", "pie": False, "emulated_tls": False, "init_array": True}
    return replace(target or Target.host(), **fixed, compress_debug_sections=None)


class _Symbol(NamedTuple):
    """What a look-up finds. `interface` is that of the unit which knows most about it."""

    address: int
    declaration: Signature | Storage | None
    interface: Interface
    tracker: _core.CallTracker


@hints.hinting(hints.JIT)
class JIT:
    """Compiles modules and runs them in this process.

    `target` defaults to this very CPU. `cache` is a directory, or a `CodeCache`, in which to keep
    compiled code. Code is generated in a worker process unless `isolate` is False, and given up
    after `timeout` seconds. With `perf`, Linux's profiler learns the names of the functions.

    Modules may be added in any order: they are linked, and their constructors run, at the next
    look-up. Destructors run when the JIT is closed or dropped, or Python exits.

    Examples:
        >>> with ll.JIT() as jit:
        ...     unit = jit.add(ll.parse("define i32 @seven() { ret i32 7 }"))
        ...     jit["seven"]()
        7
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
        self._compiler = Compiler(_for_jit(target), isolate, timeout, store, perf)
        self._linker = Linker(self._compiler)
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

        Raises `VerifyError` for invalid IR, `CompileError` for what LLVM cannot compile, and
        `LinkError` for a name that is defined already. A missing symbol raises at look-up.

        Examples:
            >>> jit = ll.JIT()
            >>> old = jit.add(ll.parse("define i32 @f() { ret i32 1 }"), replaceable=True)
            >>> f = jit["f"]
            >>> new = jit.add(ll.parse("define i32 @f() { ret i32 2 }"))
            >>> f()
            2
        """
        self._check_open()
        if not isinstance(module, Module):
            raise OperandError(f"expected a module, not {describe(module)}")
        stubbed = self._linker.resolver.stubs
        return self._add(prepare(module, self._compiler, stubbed, lazy, replaceable))

    def define(
        self,
        name: str,
        function_or_address: Callable[..., object] | int,
        type: FunctionType | None = None,
    ) -> JITUnit:
        """Let JIT code use `name` for a Python function, a ctypes function or any address.

        `type` defaults to what a module declares. What a Python function raises comes out of the
        call that led to it.

        Examples:
            >>> jit = ll.JIT()
            >>> unit = jit.define("twice", lambda x: 2 * x, ll.FunctionType(ll.i64, [ll.i64]))
            >>> jit["twice"](21)
            42
        """
        _check_name(name)
        if not isinstance(type, FunctionType | None):
            raise OperandError(f"expected a FunctionType, not {describe(type)}")
        given = function_or_address
        type = type or (given.function_type if isinstance(given, JITFunction) else None)
        ctypes = sys.modules.get("ctypes")
        if callable(given) and not (ctypes and isinstance(given, ctypes._CFuncPtr)):
            return self._add(CallbackUnit(name, given, type, self._compiler))
        signature = Signature.of_c(type.params, type.result, type.vararg) if type else None
        return self._add(AddressUnit(name, slots.as_address(given, least=1), signature, given))

    def add_object(self, path: StrPath | bytes) -> JITUnit:
        """Add an object file, by its path or content. It should be position-independent."""
        name = "an object" if isinstance(path, bytes) else f"the object {as_path(path)}"
        return self._add(ForeignUnit(name, content_of(path), self._compiler.isolate))

    def add_archive(self, path: StrPath) -> None:
        """Add a static library, of which only the members that are needed get linked."""
        name, isolate = as_path(path), self._compiler.isolate
        content = content_of(name)
        members = [
            ForeignUnit(f"{member} of {name}", code, isolate)
            for member, code in read_object(_core.ReadArchive(content=content), content, isolate)
        ]
        with self._lock:
            self._check_open()
            self._linker.add_archive(members)

    def load_library(self, path: StrPath) -> None:
        """Let JIT code use the symbols of a shared library, given by its path or its soname."""
        self._check_open()
        name = as_path(path)
        library = _core.open_library(os.path.abspath(name) if os.path.exists(name) else name)
        with self._lock:
            self._check_open()
            self._linker.add_library(library)

    def _add(self, unit: Unit) -> JITUnit:
        with self._lock:
            self._check_open()
            self._linker.add(unit)
        return JITUnit(self, unit)

    def address(self, name: str) -> int:
        """Return where a function or variable lies: one of the JIT's own, or else the process's."""
        return self._look_up(name).address

    def _look_up(self, name: str) -> _Symbol:
        _check_name(name)
        with self._lock:
            self._check_open()
            linker = self._linker
            unit = linker.look_up(name)
            self._check_open()  # A constructor's callback may have closed it.
            if unit is None:
                definition, tracker = linker.resolver.libraries.find(name), linker.outside_tracker
            elif stub := linker.resolver.stubs.get(name):
                definition, tracker = stub.definition, stub.tracker
            else:
                definition, tracker = unit.definition_of(name), unit.tracker
                unit.accept_user(None)
            if definition is None:
                raise self._unknown(name)
            if definition.is_thread_local:
                raise OperandError(f"@{name} is thread-local, so only JIT code can reach it")
            declaration = next(linker.resolver.declarations_of(name), None)
            source = unit or next(iter(linker.resolver.table.declarers.get(name, ())), None)
            interface = source.interface if source else Interface({})
            return _Symbol(definition.address, declaration, interface, tracker)

    def __getitem__(self, name: str) -> JITFunction:
        """Return a function whose type a module gives, to be called with Python's values."""
        return self.function(name)

    def function(
        self, name: str, params: Sequence[UsageLike] | None = None, result: UsageLike = None
    ) -> JITFunction:
        """Return a function, and say more of it than the IR does.

        Each of `params`, and `result`, is a type, an `Unsigned`, a `Buffer`, or None for what the
        IR says. A function that no module defines or declares is called as C would call it.

        Raises `LinkError` if the function, or a symbol that it needs, is defined nowhere.

        Examples:
            >>> jit = ll.JIT()
            >>> unit = jit.add(ll.parse("define i8 @most() { ret i8 -1 }"))
            >>> jit.function("most", result=ll.Unsigned(ll.i8))()
            255
        """
        address, signature, interface, tracker = self._look_up(name)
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
        usages, returned = _usages(name, signature, params, result)
        signature = signature.for_usages(usages) if signature else Signature.of_c(usages, returned)
        demands = interface.pointer_demands.get(name, ())
        converting = conversions(name, usages, returned, demands)
        trampoline = trampoline_for(signature, self._compiler)
        owners = self, trampoline
        details = Details(
            name, signature, address, usages, returned, demands, self.target, tracker, owners
        )
        return _core.make_callable(details, trampoline.address, *converting)

    def variable(self, name: str) -> JITVariable:
        """Return a global variable that a module defines or declares."""
        address, storage, _, tracker = self._look_up(name)
        if not isinstance(storage, Storage):
            raise OperandError(f"no module in the JIT has a variable @{name}")
        return JITVariable(name, storage, address, self.target.layout, tracker, self)

    def disassemble(self, name: str) -> str:
        """Return the instructions of a function, as they lie in memory."""
        import ctypes

        with self._lock:
            self._look_up(name)
            unit = self._linker.resolver.table.winners.get(name)
            if (code := unit.code_of(name) if unit else None) is None:
                raise OperandError(f"@{name} is not a function whose code the JIT holds")
            return listing(self.target, ctypes.string_at(code.address, code.size), code.address)

    def __contains__(self, name: str) -> bool:
        """Whether something that was added defines `name`."""
        _check_name(name)
        resolver = self._linker.resolver
        return name in resolver.table.winners or name in resolver.libraries.members

    def _unknown(self, name: str) -> LinkError:
        resolver = self._linker.resolver
        hint = suggestion(name, [*resolver.table.winners, *resolver.libraries.members])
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
            if not close(self._linker):
                raise Error("a JIT cannot be closed while its code is running")
            self._is_open = False
            _open.pop(self, None)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if self._is_open and not is_finalizing() and not close(self._linker):
            _never_freed.append(self._linker)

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

    def __init__(self, jit: JIT, unit: Unit) -> None:
        self._jit = jit
        self._unit = unit

    def remove(self) -> None:
        """Run its destructors and free its code.

        This raises if another unit needs it. It waits a second for calls of other threads that may
        be in its code, and raises if they go on.
        """
        remove(self._unit, self._jit._linker, self._jit._lock)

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
