"""Compiled functions as Python callables."""

from __future__ import annotations

import sys
from typing import Any

from .. import _core
from ..data import ArrayType, FunctionType, IntType, PointerType, StructType, Type, f32, f64, void
from ..errors import OperandError, describe
from . import signatures
from .linker import flush_output

__all__ = ["JITFunction"]

JITFunction = _core.JITFunction


class Details:
    """What a `JITFunction` tells about itself. `owner` is whatever keeps its code in memory."""

    __slots__ = ("address", "name", "owner", "type")

    def __init__(self, name: str, type: FunctionType, address: int, owner: object) -> None:
        self.name, self.type, self.address, self.owner = name, type, address, owner

    @property
    def ctypes(self) -> Any:
        """The function as a ctypes function pointer."""
        import ctypes

        prototype = ctypes.CFUNCTYPE(*map(_c_type, (self.type.result, *self.type.params)))
        pointer: Any = prototype(self.address)
        pointer._llforge_owner = self.owner
        return pointer

    def __repr__(self) -> str:
        return f"<JITFunction @{self.name}: {self.type} at {self.address:#x}>"


def make_function(details: Details, gate: _core.Gate, trampoline: int) -> JITFunction:
    """Make the native callable, with help from Python for types that take several slots."""
    params, result = details.type.params, details.type.result

    def flatten(*arguments: object) -> list[object]:
        if len(arguments) != len(params):
            raise OperandError(
                f"@{details.name} takes {len(params)} arguments but got {len(arguments)}"
            )
        pairs = zip(params, arguments, strict=True)
        return [slot for type, value in pairs for slot in signatures.flatten(type, value)]

    def assemble(slots: tuple[object, ...]) -> object:
        return signatures.assemble(result, iter(slots))

    return _core.make_callable(
        details,
        gate,
        trampoline,
        signatures.slot_kinds(params),
        signatures.slot_kinds([result]),
        None if all(map(signatures.takes_one_slot, params)) else flatten,
        None if result == void or signatures.takes_one_slot(result) else assemble,
    )


def _c_type(type: Type) -> Any:
    import ctypes

    integers = {
        1: ctypes.c_bool,
        8: ctypes.c_int8,
        16: ctypes.c_int16,
        32: ctypes.c_int32,
        64: ctypes.c_int64,
    }
    simple: dict[Type, Any] = {void: None, f32: ctypes.c_float, f64: ctypes.c_double}
    if isinstance(type, PointerType):
        return ctypes.c_void_p
    if isinstance(type, IntType) and type.bits in integers:
        return integers[type.bits]
    if type in simple:
        return simple[type]
    why = (
        "; IR passes aggregates differently from C"
        if isinstance(type, StructType | ArrayType)
        else ""
    )
    raise OperandError(f"ctypes has no type for {type}{why}")


def _resolve_pointer(value: Any) -> object:
    """Return the address that `value` stands for, or a buffer whose own address is meant."""
    if isinstance(value, JITFunction):
        return value.address
    # A ctypes pointer is a buffer too, but of the address.
    if ctypes := sys.modules.get("ctypes"):
        pointers = (
            ctypes._Pointer,
            ctypes._CFuncPtr,
            ctypes.c_void_p,
            ctypes.c_char_p,
            ctypes.c_wchar_p,
        )
        if isinstance(value, (*pointers, type(ctypes.byref(ctypes.c_int())))):
            return ctypes.cast(value, ctypes.c_void_p).value or 0
    try:
        view = memoryview(value)
    except (TypeError, ValueError, BufferError):
        hint = "; encode it to bytes" if isinstance(value, str) else ""
        raise OperandError(
            f"expected an address, None or a buffer, not {describe(value)}{hint}"
        ) from None
    return value.__index__() if not view.ndim and hasattr(value, "__index__") else view


_core.export({"resolve_pointer": _resolve_pointer, "flush_output": flush_output})
