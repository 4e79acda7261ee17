"""Code generation for the JIT, and the code that llforge itself puts there."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from .. import errors
from ..errors import DiagnosticRows
from ..ir import Module, parse
from ..target import Target
from ..target.parts import Part
from .adapters import TRAMPOLINE, trampoline_module
from .cache import CodeCache
from .linker import Linker
from .signatures import Signature
from .units import LinkUnit

T = TypeVar("T")

_COMPANION = """
@__dso_handle = external global i8
declare i32 @__cxa_atexit(ptr, ptr, ptr)
declare i32 @__cxa_at_quick_exit(ptr, ptr)
declare i32 @__register_atfork(ptr, ptr, ptr, ptr)

define i32 @atexit(ptr %function) {
  %status = call i32 @__cxa_atexit(ptr %function, ptr null, ptr @__dso_handle)
  ret i32 %status
}
define i32 @at_quick_exit(ptr %function) {
  %status = call i32 @__cxa_at_quick_exit(ptr %function, ptr @__dso_handle)
  ret i32 %status
}
define i32 @pthread_atfork(ptr %prepare, ptr %parent, ptr %child) {
  %status = call i32 @__register_atfork(ptr %prepare, ptr %parent, ptr %child, ptr @__dso_handle)
  ret i32 %status
}
"""

# Both are shared by all JITs, and never freed.
_companions: dict[Target, bytes] = {}
_trampolines: dict[tuple[Signature, Target], LinkUnit] = {}


class Compiler(NamedTuple):
    """How one JIT makes objects."""

    target: Target
    isolate: bool
    timeout: float | None
    cache: CodeCache | None

    def bitcode_of(self, module: Module) -> bytes:
        """Raise unless the module is valid and fits the target."""
        return self.target._bitcode_of(module, keep_use_order=False)

    def compile(self, bitcode: bytes, product: str = "jit", part: Part | None = None) -> bytes:
        """Return the object, from the cache if it is there."""
        return self.cached(bitcode, (product, part), lambda: self.generate(bitcode, product, part))

    def generate(
        self, bitcode: bytes, product: str, part: Part | None
    ) -> tuple[bytes, DiagnosticRows]:
        """Return a new object, and LLVM's warnings."""
        return self.target._compile(bitcode, product, part, self.isolate, self.timeout)

    def cached(
        self, bitcode: bytes, what: object, make: Callable[[], tuple[T, DiagnosticRows]]
    ) -> T:
        """Return `what` is made of the bitcode, which is plain values, and issue its warnings."""
        key = self.cache._key(bitcode, self.target._settings, what) if self.cache else ""
        entry: tuple[T, DiagnosticRows] | None = self.cache._load(key) if self.cache else None
        if entry is None:
            entry = make()
            if self.cache:
                self.cache._store(key, entry)
        errors.warn(entry[1])
        return entry[0]

    def companion(self) -> bytes:
        """Return the part of the C runtime that each unit has its own copy of."""
        if self.target not in _companions:
            _companions[self.target] = self.compile(
                self.bitcode_of(parse(_COMPANION, isolate=False))
            )
        return _companions[self.target]

    def trampoline(self, signature: Signature) -> int:
        """Return the address of `void (function, slots)`, which makes calls with `signature`."""
        unit = _trampolines.get((signature, self.target))
        if unit is None:
            code = self.compile(self.bitcode_of(trampoline_module(signature)))
            unit = LinkUnit("llforge's own code", code)
            Linker(self.companion).link_piece(LinkUnit(unit.name), unit)
            unit = _trampolines.setdefault((signature, self.target), unit)
        return unit.places[TRAMPOLINE][0]
