"""The start of a WASI command, and the tags that exceptions need."""

from __future__ import annotations

from ...builder import Builder
from ...data import FunctionType, Null, Type, i8, i32, ptr, void
from ...ir import Module, Value
from ...ir.triples import Triple
from .definitions import Helper, call, define

MAIN_WITH_ARGUMENTS = "__main_argc_argv"
"""What clang calls a `main` that has parameters."""


def has_wasi(triple: Triple) -> bool:
    """Whether a program can expect the first version of the system interface."""
    return triple.architecture == "wasm32" and triple.system in ("wasi", "wasip1")


def helpers(triple: Triple) -> dict[str, Helper]:
    """Return the helpers by name."""
    table: dict[str, Helper] = {"__cpp_exception": _tag, "__c_longjmp": _tag}
    return table | ({"_start": _start, "main": _main} if has_wasi(triple) else {})


def _tag(module: Module, name: str) -> None:
    pointer = "i64" if module.triple.startswith("wasm64") else "i32"
    module.asm = f".globl {name}\n.hidden {name}\n.tagtype {name} {pointer}\n{name}:"


def _system_call(b: Builder, name: str, result: Type, args: list[Value]) -> None:
    type = FunctionType(result, [arg.type for arg in args])
    function = b.module.add_function(f"__llforge_{name}", type)
    function.attributes.add("wasm-import-module", "wasi_snapshot_preview1")
    function.attributes.add("wasm-import-name", name)
    b.call(function, args)


def _start(module: Module, name: str) -> None:
    b, _ = define(module, name, void)
    count, size = b.variable(i32, 0), b.variable(i32, 0)
    _system_call(b, "args_sizes_get", i32, [count, size])
    argc = b.load(i32, count)
    argv, text = b.alloca(ptr, b.add(argc, 1)), b.alloca(i8, b.load(i32, size))
    _system_call(b, "args_get", i32, [argv, text])
    b.store(Null(ptr), b.gep(ptr, argv, [argc]))
    call(b, "__wasm_call_ctors", void, [])
    _system_call(b, "proc_exit", void, [call(b, "main", i32, [argc, argv])])
    b.unreachable()


def _main(module: Module, name: str) -> None:
    b, args = define(module, name, i32, [i32, ptr])
    b.ret(call(b, MAIN_WITH_ARGUMENTS, i32, args))
