"""Python functions that JIT code calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _core
from ..data import FunctionType, void
from ..errors import Error, LinkError, OperandError
from . import slots
from .adapters import CALLBACK, DISPATCHER, callback_module
from .compiler import Compiler
from .linker import Linker
from .signatures import Signature
from .units import LinkUnit


class CallbackUnit(LinkUnit):
    """Its code is made when it is linked, by when a module may have declared its type."""

    def __init__(
        self,
        symbol: str,
        function: Callable[..., Any],
        type: FunctionType | None,
        compiler: Compiler,
    ) -> None:
        super().__init__(f"the callback @{symbol}")
        self.defines[symbol] = False
        self.gate.may_print = True
        self._symbol, self._function, self._compiler = symbol, function, compiler
        if type is not None:
            _check_callable(symbol, type)
            self.interface.defined[symbol] = Signature.of_c(type.params, type.result)

    def prepare(self, linker: Linker) -> None:
        """Compile the function that leads into Python."""
        if self.code:
            return
        signature = self._signature(linker)
        try:
            _check_callable(self._symbol, signature.type)
            bitcode = self._compiler.bitcode_of(callback_module(self._symbol, signature))
            self.take_code(self._compiler.compile(bitcode))
        except Error as error:  # As a LinkError it holds up only the units that need this one.
            raise LinkError(f"cannot link {self.name}: {error}") from None
        self.interface.defined[self._symbol] = signature
        type = signature.type
        is_plain = all(
            each == void or slots.takes_one_slot(each) for each in (type.result, *type.params)
        )
        function = self._function if is_plain else _on_slots(self._function, type)
        kinds = slots.slot_kinds(type.params), slots.slot_kinds([type.result])
        callback = _core.Callback(self._symbol, function, self.gate, *kinds, not is_plain)
        self.keeps_alive = function, callback
        self.entries = {CALLBACK: callback.address, DISPATCHER: callback.dispatcher}

    def _signature(self, linker: Linker) -> Signature:
        given = self.interface.defined.get(self._symbol)
        declared = (unit.interface.declared.get(self._symbol) for unit in linker.units)
        for known in (*declared, linker.declaration_of(self._symbol)):
            if isinstance(known, Signature) and (given is None or given.type == known.type):
                return known
        raise LinkError(f"no module declares a function @{self._symbol}; give define its type")

    def check_user(self, user: LinkUnit) -> None:
        """Raise if `user` declares the callback as something else."""
        own, declared = (
            self.interface.defined[self._symbol],
            user.interface.declared.get(self._symbol),
        )
        assert isinstance(own, Signature)
        if declared and not (isinstance(declared, Signature) and declared.agrees_with(own)):
            raise LinkError(f"{self.name} is {own.type}, but {user.name} declares {declared.type}")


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
