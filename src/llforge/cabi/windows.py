"""The convention of Windows on x64."""

from __future__ import annotations

from ..data import IntType, VectorType, f64, i1, i16, i64, i128, ptr, x86_f80
from .passing import CLayout, Convention, Passing, extended, in_callers_memory


class Windows(Convention):
    """What has the size of an integer goes as one, and all else by the address of a copy."""

    name = "Windows x64"
    long_double = f64
    wchar = (i16, False)

    def result(self, c_layout: CLayout) -> Passing:
        """Decide how the result comes back."""
        if c_layout.ir == i128:
            return Passing("reread", VectorType(i64, 2))
        return _in_a_register(c_layout) or in_callers_memory(c_layout)

    def argument(self, c_layout: CLayout) -> Passing:
        """Decide how the next argument is passed."""
        return _in_a_register(c_layout) or Passing("by_address", ptr)


class MinGW(Windows):
    """GCC's flavour, whose `long double` is that of the x87."""

    name = "Windows x64 (MinGW)"
    long_double = x86_f80


def _in_a_register(c_layout: CLayout) -> Passing | None:
    if c_layout.size not in (1, 2, 4, 8):
        return None
    if c_layout.members:
        return Passing("reread", IntType(c_layout.size * 8))
    return extended(c_layout) if c_layout.ir == i1 else Passing("as_is", c_layout.ir)
