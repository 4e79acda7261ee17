"""The Python objects that stand for addresses. Neither ctypes nor cffi is imported for this."""

from __future__ import annotations

import operator
import sys
from collections.abc import Hashable
from typing import Any

from .. import _core
from ..data.arguments import as_int
from ..errors import OperandError, describe

_CFFI_POINTERS = ("pointer", "array", "function")


def is_cffi_pointer(value: object) -> bool:
    """Whether it is a pointer, an array or a function of cffi's."""
    cffi = sys.modules.get("_cffi_backend")
    is_data = cffi is not None and isinstance(value, cffi.FFI.CData)
    return is_data and sys.modules["_cffi_backend"].typeof(value).kind in _CFFI_POINTERS


def is_foreign_pointer(value: object) -> bool:
    """Whether it is a C function, or any pointer of cffi's: all of these can be called."""
    ctypes = sys.modules.get("ctypes")
    return bool(ctypes and isinstance(value, ctypes._CFuncPtr)) or is_cffi_pointer(value)


def points_into_python(value: object) -> bool:
    """Whether it is the address of a function that needs the GIL, as far as that shows."""
    flags = getattr(value, "_flags_", 0)
    if flags and flags & sys.modules["ctypes"]._FUNCFLAG_PYTHONAPI:
        return True
    return _core.is_python_api(_held_address(value) or 0)


def _held_address(value: Any) -> int | None:
    if ctypes := sys.modules.get("ctypes"):
        pointers = (ctypes._Pointer, ctypes._CFuncPtr, type(ctypes.byref(ctypes.c_int())))
        if isinstance(value, (*pointers, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_wchar_p)):
            return ctypes.cast(value, ctypes.c_void_p).value or 0
        if isinstance(value, ctypes.py_object):
            return id(value.value) if value else 0
    if is_cffi_pointer(value):
        return int(sys.modules["_cffi_backend"].FFI().cast("uintptr_t", value))
    # A NumPy array has __index__ too.
    is_integer = hasattr(value, "__index__") and not hasattr(value, "__len__")
    return operator.index(value) if is_integer else None


def as_address(value: object, least: int, size: int = 8) -> int:
    """Return the address in an integer or a pointer of ctypes or cffi."""
    if (address := _held_address(value)) is None:
        raise OperandError(
            f"expected an address or a pointer of ctypes or cffi, not {describe(value)}"
        )
    return as_int(address, least, (1 << 8 * size) - 1, "an address")


def identity_of_memory(value: Any) -> Hashable:
    """Return what is equal for pointers that keep the same memory alive; None if it keeps none."""
    if type(value) is bytes:
        return value
    if is_cffi_pointer(value) or (address := _held_address(value)) is None:
        return id(value)
    referents = getattr(value, "_objects", getattr(value, "_obj", None))
    return ("at", address) if callable(value) or referents not in (None, {}) else None


def address_in(value: object, is_buffer: bool) -> int | None:
    """Return the address that an argument holds, or None for a buffer whose own is meant."""
    if (address := _held_address(value)) is not None:
        return address
    # A NumPy float is a buffer too.
    if not is_buffer or (hasattr(value, "__float__") and not hasattr(value, "__len__")):
        hint = "; encode it to bytes" if isinstance(value, str) else ""
        if callable(value):
            hint = "; give it to jit.define, and pass what jit[name] returns"
        raise OperandError(f"expected an address, None or a buffer, not {describe(value)}{hint}")
    return None
