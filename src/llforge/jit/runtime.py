"""Code that llforge itself puts into the JIT."""

from __future__ import annotations

from functools import cache

from ..ir import Module, parse
from ..target import Target
from .linker import Linker, LinkUnit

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


@cache
def companion_object() -> bytes:
    """Compile the part of the C runtime that each unit has its own copy of."""
    return Target()._emit(parse(_COMPANION, isolate=False), "jit", None, False, None)


_permanent: list[Linker] = []


def load_for_good(module: Module, name: str, target: Target, isolate: bool) -> int:
    """Compile `module` into memory that is never freed, and return the address of `name`."""
    linker = Linker(companion_object)
    linker.add(LinkUnit("llforge's own code", target._emit(module, "jit", None, isolate, None)))
    address = linker.address_of(name)
    assert address is not None
    _permanent.append(linker)
    return address
