"""The convention of Windows on x64."""

from __future__ import annotations

from ..data import IntType, VectorType, f64, i1, i16, i64, i128, ptr, x86_f80
from .shapes import Convention, Passing, Shape, extended, in_callers_memory


class Windows(Convention):
    """What has the size of an integer goes as one, and all else by the address of a copy."""

    name = "Windows x64"
    long_double = f64
    wchar = (i16, False)

    def result(self, shape: Shape) -> Passing:
        """Decide how the result comes back."""
        if shape.ir == i128:
            return Passing("reread", VectorType(i64, 2))
        return _in_a_register(shape) or in_callers_memory(shape)

    def argument(self, shape: Shape) -> Passing:
        """Decide how the next argument is passed."""
        return _in_a_register(shape) or Passing("by_address", ptr)


class MinGW(Windows):
    """GCC's flavour, whose `long double` is that of the x87."""

    name = "Windows x64 (MinGW)"
    long_double = x86_f80


def _in_a_register(shape: Shape) -> Passing | None:
    if shape.size not in (1, 2, 4, 8):
        return None
    if shape.members:
        return Passing("reread", IntType(shape.size * 8))
    return extended(shape) if shape.ir == i1 else Passing("as_is", shape.ir)
