"""Code generation for the JIT, and the code that llforge itself puts there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from .. import errors
from ..ir import Module, parse
from ..target import Target
from ..target.parts import Part, archive_parts, on_all_cores
from .adapters import TRAMPOLINE, trampoline_module
from .cache import CodeCache
from .linker import Linker
from .signatures import Signature
from .units import LinkUnit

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

Compiled = tuple[bytes]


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
        """Return the object of a module, or of one part of it."""
        _, [code] = self._cached(bitcode, product, part, lambda: [part])
        return code

    def compile_in_parts(self, module: Module, bitcode: bytes) -> tuple[str, list[bytes]]:
        """Return the tag of the module's parts, and their objects, made on all cores."""

        def split() -> Sequence[Part | None]:
            parts = archive_parts(module, bitcode)
            return parts if len(parts) > 1 else [None]

        return self._cached(bitcode, "jit", "in parts", split)

    def _cached(
        self,
        bitcode: bytes,
        product: str,
        which: object,
        split: Callable[[], Sequence[Part | None]],
    ) -> tuple[str, list[bytes]]:
        """All the parts make one entry, so that a hit need not split the module."""
        key = self.cache._key(bitcode, self.target._settings, product, which) if self.cache else ""
        entry = self.cache._load(key) if self.cache else None
        if entry is None:
            parts = split()
            compile_part = partial(
                self.target._compile, bitcode, product, isolate=self.isolate, timeout=self.timeout
            )
            entry = parts[0].tag if parts[0] else "", on_all_cores(compile_part, parts)
            if self.cache:
                self.cache._store(key, entry)
        tag, compiled = entry
        errors.warn(dict.fromkeys(row for _, warnings in compiled for row in warnings))
        return tag, [code for code, _ in compiled]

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
