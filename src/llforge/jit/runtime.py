"""The part of the C runtime that each unit has a copy of, so that its handlers end with it."""

from __future__ import annotations

import re

from .. import _core
from ..ir import parse
from ..target import Target
from .compiler import Compiler
from .formats import IS_MACHO
from .libraries import Libraries
from .objects import ObjectSymbols

_SOURCE = """
@__dso_handle = external global i8
declare i32 @llforge.at_exit(ptr, ptr, ptr)
declare i32 @llforge.at_thread_exit(ptr, ptr, ptr)
declare void @llforge.finalize(ptr)

define i32 @atexit(ptr %function) {
  %status = tail call i32 @llforge.at_exit(ptr %function, ptr null, ptr @__dso_handle)
  ret i32 %status
}
define i32 @__cxa_atexit(ptr %function, ptr %argument, ptr %owner) {
  %status = tail call i32 @llforge.at_exit(ptr %function, ptr %argument, ptr @__dso_handle)
  ret i32 %status
}
define i32 @__cxa_thread_atexit(ptr %function, ptr %object, ptr %owner) {
  %status = tail call i32 @llforge.at_thread_exit(ptr %function, ptr %object, ptr @__dso_handle)
  ret i32 %status
}
define void @__cxa_finalize(ptr %owner) {
  tail call void @llforge.finalize(ptr @__dso_handle)
  ret void
}
"""
_FOR_LINUX = """
declare i32 @llforge.on_exit(ptr, ptr, ptr)
declare i32 @__cxa_at_quick_exit(ptr, ptr)
declare i32 @__register_atfork(ptr, ptr, ptr, ptr)

define i32 @on_exit(ptr %function, ptr %argument) {
  %status = tail call i32 @llforge.on_exit(ptr %function, ptr %argument, ptr @__dso_handle)
  ret i32 %status
}
@__cxa_thread_atexit_impl = alias i32 (ptr, ptr, ptr), ptr @__cxa_thread_atexit
define i32 @at_quick_exit(ptr %function) {
  %status = tail call i32 @__cxa_at_quick_exit(ptr %function, ptr @__dso_handle)
  ret i32 %status
}
define i32 @pthread_atfork(ptr %prepare, ptr %parent, ptr %child) {
  %status = tail call i32 @__register_atfork(
      ptr %prepare, ptr %parent, ptr %child, ptr @__dso_handle)
  ret i32 %status
}
"""
_FOR_MACOS = """
define void @_tlv_atexit(ptr %function, ptr %object) {
  tail call i32 @llforge.at_thread_exit(ptr %function, ptr %object, ptr @__dso_handle)
  ret void
}
"""
_SOURCE += _FOR_MACOS if IS_MACHO else _FOR_LINUX

FUNCTIONS = frozenset(re.findall(r"(?m)^(?:define \w+ )?@(\w+)(?:\(| = alias)", _SOURCE))

_compiled: dict[Target, tuple[bytes, dict[str, _core.Definition]]] = {}


def runtime_object(compiler: Compiler) -> tuple[bytes, dict[str, _core.Definition]]:
    """Return the object that defines `FUNCTIONS`, and the symbols that it needs."""
    if compiler.target not in _compiled:
        code = compiler.compile(compiler.bitcode_of(parse(_SOURCE, isolate=False)))
        imports = Libraries().find_all(ObjectSymbols.of((code,)).needed)
        _compiled[compiler.target] = code, imports
    return _compiled[compiler.target]
