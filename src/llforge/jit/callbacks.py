"""Python functions that JIT code calls."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any

from .. import _core
from ..data import FunctionType, void
from ..errors import Error, LinkError, OperandError
from . import slots
from .adapters import CALLBACK, DISPATCHER, callback_module
from .compiler import Compiler
from .interfaces import Interface
from .objects import ObjectSymbols, Strength
from .pointers import identity_of_memory
from .resolver import Resolver
from .signatures import Signature
from .units import Unit


class KeptResults:
    """The objects whose memory a callback has handed to JIT code."""

    def __init__(self) -> None:
        self.are_used_briefly = True
        """Whether each is of no more use once the call from Python has ended."""
        self._for_good: dict[Hashable, object] = {}
        self._of_thread = threading.local()

    def keep(self, value: object, call: int) -> object:
        """Return the object to hand over. `call` is the call from Python that runs, or 0."""
        if (key := identity_of_memory(value)) is None:
            return value
        if not (call and self.are_used_briefly):
            return self._for_good.setdefault(key, value)
        own = self._of_thread
        if getattr(own, "call", None) != call:
            own.call, own.objects = call, {}
        return own.objects.setdefault(key, value)


class CallbackUnit(Unit):
    """Its code is made when it is needed, by when a module may have declared its type."""

    is_linked_on_demand = True

    def __init__(
        self,
        symbol: str,
        function: Callable[..., Any],
        type: FunctionType | None,
        compiler: Compiler,
    ) -> None:
        symbols = ObjectSymbols({symbol: Strength.STRONG})
        super().__init__(f"the callback @{symbol}", (), symbols, Interface({}))
        self.tracker.may_print = True
        self._symbol, self._compiler = symbol, compiler
        self._function: Callable[..., Any] | None = function
        self._results = KeptResults()
        self._used_by_core: object = None
        if type is not None:
            _check_callable(symbol, type)
            self.interface.defined[symbol] = Signature.of_c(type.params, type.result)

    def prepare(self, resolver: Resolver) -> None:
        """Compile the function that leads into Python."""
        if self._used_by_core:
            return
        signature = self._signature(resolver)
        try:
            _check_callable(self._symbol, signature.type)
            bitcode = self._compiler.bitcode_of(callback_module(self._symbol, signature))
            self.objects = (self._compiler.compile(bitcode),)
        except Error as error:  # As a LinkError it holds up only the units that need this one.
            raise LinkError(f"cannot link {self.name}: {error}") from None
        self.interface.defined[self._symbol] = signature
        callback = self._make_callback(signature.type)
        self.addresses = {
            CALLBACK: _core.Definition(callback.address),
            DISPATCHER: _core.Definition(callback.dispatcher),
        }
        helpers = ObjectSymbols.of(self.objects).needed.keys() - self.addresses.keys()
        self.addresses |= resolver.libraries.find_all(helpers)

    def _signature(self, resolver: Resolver) -> Signature:
        for known in resolver.declarations_of(self._symbol):
            if isinstance(known, Signature):
                return known.for_callback()
        raise LinkError(f"no module declares a function @{self._symbol}; give define its type")

    def _make_callback(self, type: FunctionType) -> _core.Callback:
        assert self._function is not None
        is_plain = all(
            each == void or slots.takes_one_slot(each) for each in (type.result, *type.params)
        )
        function = self._function if is_plain else _on_slots(self._function, type)
        keep = self._results.keep
        kinds = slots.slot_kinds(type.params), slots.slot_kinds([type.result])
        callback = _core.Callback(self._symbol, function, keep, self.tracker, *kinds, not is_plain)
        self._used_by_core = function, keep, callback
        return callback

    def accept_user(self, user: Unit | None) -> None:
        """Raise if `user` declares the callback as something else."""
        own = self.interface.defined[self._symbol]
        assert isinstance(own, Signature)
        declared = user.interface.declared.get(self._symbol) if user else None
        if user and declared:
            registers_for = self._compiler.registers_for
            if not (isinstance(declared, Signature) and own.accepts(declared, registers_for)):
                how = declared.type if declared.type != own.type else "it to be called otherwise"
                raise LinkError(f"{self.name} is {own.type}, but {user.name} declares {how}")
        if not user or self._symbol not in user.interface.briefly_used_results:
            self._results.are_used_briefly = False

    def free(self) -> None:
        """Let go of the function and its results too."""
        super().free()
        self._function, self._used_by_core, self._results = None, None, KeptResults()


def _check_callable(symbol: str, type: FunctionType) -> None:
    if type.vararg:
        raise OperandError(f"the callback @{symbol} cannot be variadic")
    slots.slot_kinds([*type.params, type.result])


def _on_slots(function: Callable[..., Any], type: FunctionType) -> Callable[..., list[object]]:
    """Wrap `function` so that it takes and returns the contents of slots."""

    def call(*flat: object) -> list[object]:
        incoming = iter(flat)
        result = function(*[slots.assemble(param, incoming) for param in type.params])
        return [] if type.result == void else list(slots.flatten(type.result, result))

    return call
