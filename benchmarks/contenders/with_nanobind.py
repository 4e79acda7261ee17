"""llvm-nanobind, which needs Python 3.12 and holds LLVM 21."""

import ctypes
from contextlib import ExitStack
from operator import attrgetter

import llvm

from benchmarks.contenders import TINY, arithmetic

blocks_of = attrgetter("basic_blocks")


class Scope(ExitStack):
    """Its objects are freed by `with`; this frees them when it is dropped, as the others do."""

    def __init__(self):
        super().__init__()
        self.context = self.enter_context(llvm.create_context())

    @property
    def functions(self):
        return self.module.functions

    __del__ = ExitStack.close


def load(path):
    """It reads the copy that was made for its LLVM."""
    scope = Scope()
    scope.module = scope.enter_context(scope.context.parse_bitcode_from_file(f"{path}.21.bc"))
    scope.module.verify_or_raise()
    return scope


def build(count):
    scope = Scope()
    module, types = scope.enter_context(scope.context.create_module("m")), scope.context.types
    function = module.add_function("f", types.function(types.i64, [types.i64, types.i64]))
    with function.append_basic_block("").create_builder() as b:
        arithmetic(b, *function.params, count)
    module.verify_or_raise()
    return scope


def compile_tiny(isolate=None):
    scope = Scope()
    jit = scope.enter_context(llvm.JIT.host())
    jit.add_module(scope.enter_context(scope.context.parse_ir(TINY)))
    add = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(jit.lookup("add"))
    add.scope = scope
    return add


def to_machine_code(path):
    scope, machine = load(path), llvm.TargetMachine.host()
    scope.module.optimize("default<O2>", machine)
    return scope.module.emit_object(machine), scope
