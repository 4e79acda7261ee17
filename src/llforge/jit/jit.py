"""Compiling modules into this process."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NoReturn, Self

from msgspec.structs import replace

from .. import _core, hints
from ..data import FunctionType, Type
from ..errors import (
    Error,
    LinkError,
    OperandError,
    StaleHandleError,
    UnknownNameError,
    counted,
    describe,
    suggestion,
    unknown_symbol,
)
from ..ir import Module
from ..ir.files import StrPath, as_path
from ..target import Target
from .cache import CodeCache
from .compiler import Compiler
from .functions import JITFunction
from .host import require_runnable
from .linker import Linker
from .pointers import as_address, is_foreign_pointer
from .prepare import Mode, prepare
from .removal import close, remove
from .signatures import Signature, Storage
from .symbols import Request, Symbol, find, find_own, function_for
from .units import AddressUnit, Unit
from .usages import UsageLike

if TYPE_CHECKING:
    from .variables import JITVariable

if TYPE_CHECKING:
    from ..passes import Profile
    from ..passes.compiling import Optimization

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

    def add(
        self,
        module: Module,
        lazy: bool = False,
        replaceable: bool = False,
        *,
        optimize: Optimization | None = None,
        private: bool = False,
    ) -> JITUnit:
        """Compile a copy of `module` as it stands. If this raises, the JIT is as it was.

        With `lazy`, each function is compiled when it is first called. With `replaceable`, its
        external functions may be defined again, and all callers then reach the new ones.
        `optimize` is a level, passes or a `Pipeline`, for the copy. A `private` unit offers no
        names to others, and so clashes with none: look its functions up in the unit.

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
        mode = Mode(lazy, replaceable, private, optimize)
        return self._add(prepare(module, self._compiler, self._linker.resolver.stubs, mode))

    def define(
        self,
        name: str,
        function_or_address: Callable[..., object] | int,
        type: FunctionType | None = None,
    ) -> JITUnit:
        """Let JIT code use `name` for a Python function, one of ctypes or cffi, or any address.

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
        if callable(given) and not isinstance(given, Type) and not is_foreign_pointer(given):
            from .callbacks import CallbackUnit

            return self._add(CallbackUnit(name, given, type, self._compiler))
        signature = Signature.of_c(type.params, type.result, type.vararg) if type else None
        return self._add(AddressUnit(name, as_address(given, least=1), signature, given))

    def add_object(self, path: StrPath | bytes) -> JITUnit:
        """Add an object file, by its path or content: position-independent code, or bitcode."""
        from ..target.objects import content_of
        from .members import object_unit

        name = "an object" if isinstance(path, bytes) else f"the object {as_path(path)}"
        return self._add(object_unit(name, content_of(path), self._compiler))

    def add_archive(self, path: StrPath) -> None:
        """Add a static library, of which only the members that are needed get linked.

        It may be thin or a Rust `.rlib`. Members of bitcode are compiled when they are needed.
        """
        from ..target.objects import content_of
        from .members import archive_units

        members = archive_units(as_path(path), content_of(as_path(path)), self._compiler)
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

    def _look_up(self, name: str, owner: Unit | None = None) -> Symbol:
        """Find what the JIT means by `name`, or else the definition that `owner` has."""
        _check_name(name)
        with self._lock:
            self._check_open()
            linker = self._linker
            unit = linker.look_up(name, owner)
            self._check_open()  # A constructor's callback may have closed it.
            _core.handle_signals_first()
            symbol = find_own(name, owner, linker) if owner else find(name, unit, linker)
            if symbol is None:
                raise self._unknown(name)
            return symbol

    def __getitem__(self, name: str) -> JITFunction:
        """Return a function whose type a module gives, to be called with Python's values."""
        return self.function(name)

    def function(
        self,
        name: str,
        params: Sequence[UsageLike] | None = None,
        result: UsageLike = None,
        *,
        timeout: float | None = None,
        gil: bool | None = None,
    ) -> JITFunction:
        """Return a function, and say more of it than the IR does.

        Each of `params`, and `result`, is a type, an `Unsigned`, a `Buffer`, an `Array`,
        `ctypes.py_object`, or None for what the IR says. A function that no module defines or
        declares is called as C would call it.

        A call raises `TrapError` if the code faults, or runs for more than `timeout` seconds. It
        keeps the GIL if `gil` is True, and by default if the code can reach CPython's API.

        Raises `LinkError` if the function, or a symbol that it needs, is defined nowhere.

        Examples:
            >>> jit = ll.JIT()
            >>> unit = jit.add(ll.parse("define i8 @most() { ret i8 -1 }"))
            >>> jit.function("most", result=ll.Unsigned(ll.i8))()
            255
        """
        request = Request(params, result, timeout, gil)
        return function_for(self._look_up(name), request, self._compiler, self)

    def variable(self, name: str) -> JITVariable:
        """Return a global variable that a module defines or declares."""
        from .variables import JITVariable

        symbol = self._look_up(name)
        if not isinstance(storage := symbol.declaration, Storage):
            raise OperandError(f"no module in the JIT has a variable @{name}")
        return JITVariable(name, storage, symbol.address, self.target.layout, symbol.tracker, self)

    def disassemble(self, name: str) -> str:
        """Return the instructions of a function, as they lie in memory."""
        import ctypes

        from ..target.objects import listing

        with self._lock:
            self._look_up(name)
            unit = self._linker.resolver.table.winners.get(name)
            if (code := unit.code_of(name) if unit else None) is None:
                raise OperandError(f"@{name} is not a function whose code the JIT holds")
            return listing(self.target, ctypes.string_at(code.address, code.size), code.address)

    def profile(self) -> Profile:
        """Return what the instrumented units have counted so far, removed and replaced ones too.

        A unit is instrumented by `passes.Default(level, profile_generate=True)`, as `optimize=` of
        `add` or beforehand. The counters run on, and other threads may be in the code meanwhile.

        Raises `Error` if no instrumented module has been added.

        Examples:
            >>> jit, m = ll.JIT(), ll.parse("define i32 @f() { ret i32 7 }")
            >>> unit = jit.add(m, optimize=ll.passes.Default(2, profile_generate=True))
            >>> jit["f"]()
            7
            >>> jit.profile().functions
            ('f',)
        """
        with self._lock:
            self._check_open()
            if self._linker.profiler is None:
                raise Error(
                    "no module in this JIT is instrumented; add one with "
                    "optimize=passes.Default(level, profile_generate=True)"
                )
            return self._linker.profiler.profile()

    def __contains__(self, name: str) -> bool:
        """Whether something that was added defines `name`."""
        _check_name(name)
        resolver = self._linker.resolver
        return name in resolver.table.winners or name in resolver.libraries.members

    def _unknown(self, name: str) -> LinkError:
        resolver = self._linker.resolver
        winners, members = resolver.table.winners, resolver.libraries.members
        message = f"no module in the JIT defines @{name}"
        return unknown_symbol(message, name, lambda: [*winners, *members])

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

    __iter__ = None  # Or Python would take `__getitem__` for a sequence's.

    def __init__(self, jit: JIT, unit: Unit) -> None:
        self._jit = jit
        self._unit = unit

    def __getitem__(self, name: str) -> JITFunction:
        """Return a function that this unit defines, also if it is private or has been replaced."""
        return self.function(name)

    def function(
        self,
        name: str,
        params: Sequence[UsageLike] | None = None,
        result: UsageLike = None,
        *,
        timeout: float | None = None,
        gil: bool | None = None,
    ) -> JITFunction:
        """Do as `JIT.function` does, for a function that this unit defines.

        Examples:
            >>> jit, text = ll.JIT(), "define i32 @main() {{ ret i32 {} }}"
            >>> queries = [jit.add(ll.parse(text.format(n)), private=True) for n in range(3)]
            >>> [query.function("main", timeout=1)() for query in queries]
            [0, 1, 2]
        """
        jit, request = self._jit, Request(params, result, timeout, gil)
        return function_for(jit._look_up(name, self._unit), request, jit._compiler, jit)

    def section(self, name: str) -> bytes:
        """Return a copy of one of the unit's sections as it is in memory, with its addresses.

        Raises `UnknownNameError` if no such section is loaded.
        """
        if not isinstance(name, str):
            raise OperandError(f"expected the name of a section, not {describe(name)}")
        jit, unit = self._jit, self._unit
        with jit._lock:
            jit._check_open()
            jit._linker.look_up(name, unit)
            pieces = [piece for image in unit.images() for _, piece in image.read_sections([name])]
        if not pieces:
            others = (other for other in unit.symbols.sections if other != name)
            raise UnknownNameError(
                f"{unit.name} has no section {name!r} in memory{suggestion(name, others)}"
            )
        return b"".join(pieces)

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
