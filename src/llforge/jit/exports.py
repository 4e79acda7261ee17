"""What the core asks of Python around a call. Importing this hands it over."""

from __future__ import annotations

import sys
import threading

from .. import _core
from ..data import IntType
from ..errors import OperandError, describe
from .buffers import has_foreign_order, items_fit
from .host import flush_output
from .pointers import address_in, points_into_python
from .slots import bits_of
from .traps import trap_error


def _describe_items(buffer: object, format: str, size: int) -> str:
    items = str(getattr(buffer, "dtype", f"items of format {format!r} and size {size}"))
    return (
        f"{items}, in a byte order that is not this CPU's" if has_foreign_order(format) else items
    )


def _integer_bits(value: object, bits: int, is_unsigned: bool) -> int:
    return bits_of(IntType(bits), value, is_unsigned)


def _check_array_class(array_class: type) -> bool:
    """Return whether it is NumPy's own."""
    if (masked := sys.modules.get("numpy.ma")) and issubclass(array_class, masked.MaskedArray):
        raise OperandError(
            "this array is masked, and the code would not see the mask; pass its filled() or data"
        )
    return array_class is getattr(sys.modules.get("numpy"), "ndarray", None)


def _exception_named(name: str, message: str) -> BaseException:
    from .raising import exception_named  # It needs the builder, which is slow to import.

    return exception_named(name, message)


def _import_tensor(value: object) -> tuple[object, ...]:
    if not (hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__")):
        raise OperandError(f"expected an array, such as NumPy's, not {describe(value)}")
    from .dlpack import import_tensor  # It needs ctypes, which is slow to import.

    return import_tensor(value)


_core.set_main_thread(threading.main_thread().ident or 0)
_core.export_jit(
    address_in=address_in,
    check_array_class=_check_array_class,
    describe_items=_describe_items,
    exception_named=_exception_named,
    flush_output=flush_output,
    import_tensor=_import_tensor,
    integer_bits=_integer_bits,
    items_fit=items_fit,
    points_into_python=points_into_python,
    trap_error=trap_error,
)
