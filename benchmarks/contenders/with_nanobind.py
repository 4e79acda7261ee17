"""llvm-nanobind, which needs Python 3.12 and holds LLVM 21."""

import ctypes
from contextlib import ExitStack

import llvm

from benchmarks.contenders import TINY, arithmetic, call_often


class Scope(ExitStack):
    """Its objects are freed by `with`; this frees them when it is dropped, as the others do."""

    def __init__(self):
        super().__init__()
        self.context = self.enter_context(llvm.create_context())

    def read(self, path):
        """It reads the copy that was made for its LLVM."""
        module = self.enter_context(self.context.parse_bitcode_from_file(f"{path}.21.bc"))
        module.verify_or_raise()
        return module

    __del__ = ExitStack.close


def build(count):
    def run():
        scope = Scope()
        module, types = scope.enter_context(scope.context.create_module("m")), scope.context.types
        function = module.add_function("f", types.function(types.i64, [types.i64, types.i64]))
        with function.append_basic_block("").create_builder() as b:
            arithmetic(b, *function.params, count)
        module.verify_or_raise()
        return scope

    return run


def walk(path):
    module = (scope := Scope()).read(path)

    def run():
        for function in module.functions:
            for block in function.basic_blocks:
                for instruction in block.instructions:
                    _ = instruction.opcode
                    for _ in instruction.operands:
                        pass
        return scope

    return run


def compile_tiny():
    scope = Scope()
    jit = scope.enter_context(llvm.JIT.host())
    jit.add_module(scope.enter_context(scope.context.parse_ir(TINY)))
    add = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(jit.lookup("add"))
    add.scope = scope
    return add


def call(count):
    add = compile_tiny()
    return lambda: call_often(add, count)


def tiny(_):
    return lambda: compile_tiny()(2, 3)


tiny_in_process = tiny


def load(path):
    return lambda: ((scope := Scope()).read(path), scope)[1]


def to_machine_code(path):
    def run():
        module, machine = (scope := Scope()).read(path), llvm.TargetMachine.host()
        module.optimize("default<O2>", machine)
        return module.emit_object(machine), scope

    return run
