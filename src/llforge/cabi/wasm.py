"""The basic C ABI of 32-bit WebAssembly."""

from __future__ import annotations

from ..data import Attribute, IntType, StructType, f128, ptr
from .passing import CLayout, Convention, Passing, extended, in_callers_memory


class Wasm32(Convention):
    """A struct or union of one scalar goes as that scalar, and any other through memory."""

    name = "wasm32"
    long_double = f128
    pointer_size = 4

    def result(self, c_layout: CLayout) -> Passing:
        """Decide how the result comes back."""
        return _directly(c_layout) or in_callers_memory(c_layout)

    def argument(self, c_layout: CLayout) -> Passing:
        """Decide how the next argument is passed."""
        copy = Attribute("byval", c_layout.ir), Attribute("align", c_layout.align)
        return _directly(c_layout) or Passing("by_address", ptr, copy)

    def variadic_argument(self, c_layout: CLayout) -> Passing:
        """Pass a packed struct of one scalar in words that have the alignment of the struct.

        LLVM would align the scalar itself, and `va_arg` then misses it, in clang's own calls too.
        """
        scalar, word = _only_scalar(c_layout), max(c_layout.align, 4)
        if scalar and scalar.align > word:
            return Passing("split", StructType([IntType(word * 8)] * (scalar.size // word)))
        return self.argument(c_layout)


class Emscripten(Wasm32):
    """Its `long double` has the alignment of a `double`."""

    name = "wasm32 (Emscripten)"
    long_double_align = 8


def _directly(c_layout: CLayout) -> Passing | None:
    if not c_layout.members:
        return extended(c_layout)
    scalar = _only_scalar(c_layout)
    return Passing("reread", scalar.ir) if scalar else None


def _only_scalar(c_layout: CLayout) -> CLayout | None:
    while len(c_layout.members) == 1 and c_layout.members[0].length == 1:
        c_layout = c_layout.members[0].c_layout
    return None if c_layout.members else c_layout
