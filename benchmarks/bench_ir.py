"""Building, walking and calling, beside llvmlite."""

import ctypes
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

import llforge as ll
from benchmarks.harness import Figure, fastest, large_bitcode, times
from llforge import f64, i64

ADD = "define i64 @add(i64 %x, i64 %y) {\n  %sum = add i64 %x, %y\n  ret i64 %sum\n}"


def arithmetic(b, x, y, count):
    """The same calls serve both libraries."""
    for _ in range(count // 4):
        x = b.xor(b.sub(b.mul(b.add(x, y), y), x), y)
    b.ret(x)


def build(count):
    module = ll.Module()
    function = module.add_function("f", ll.FunctionType(i64, [i64, i64]))
    arithmetic(ll.Builder(function.append_block()), *function.args, count)
    module.verify()
    return module


def build_with_llvmlite(count):
    module, word = ir.Module(), ir.IntType(64)
    function = ir.Function(module, ir.FunctionType(word, [word, word]), "f")
    arithmetic(ir.IRBuilder(function.append_basic_block()), *function.args, count)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    return module, parsed


def walk(module):
    opcodes, operands = set(), 0
    for function in module.functions:
        for block in function.blocks:
            for instruction in block.instructions:
                opcodes.add(instruction.opcode)
                for _ in instruction.operands:
                    operands += 1
    return opcodes, operands


def llvmlite_engine(text):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    return engine


def call_often(function):
    for _ in range(200_000):
        function(2, 3), function(2, 3), function(2, 3), function(2, 3), function(2, 3)


def peak_megabytes(count):
    """The whole process's, with llforge alone imported."""
    script = f"""
import llforge as ll
f = ll.Module().add_function("f", ll.FunctionType(ll.i64, [ll.i64, ll.i64]))
b, (x, y) = ll.Builder(f.append_block()), f.args
for _ in range({count}):
    x = b.add(x, y)
b.ret(x)
f.module.verify()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    return int(subprocess.check_output([sys.executable, "-c", script])) / 1000


def measure():
    faster = "times llvmlite's speed"
    ours, theirs = fastest(lambda: build(100_000), lambda: build_with_llvmlite(100_000))
    yield Figure(
        "Build and verify 100,000 instructions", theirs / ours, faster, times(ours, theirs), 20
    )

    large, small = fastest(lambda: build(1_000_000), lambda: build(100_000))
    yield Figure(
        "The same for a million", large / small, "times as long", times(large, small), most=12
    )
    yield Figure("Peak memory for that million", peak_megabytes(1_000_000), "MB", most=250)

    mine, other = ll.parse(large_bitcode()), llvm.parse_bitcode(large_bitcode())
    ours, theirs = fastest(lambda: walk(mine), lambda: walk(other), rounds=3)
    yield Figure("Walk the large module", theirs / ours, faster, times(ours, theirs), 15)

    table, type = np.arange(1_000_000.0), ll.ArrayType(f64, 1_000_000)
    (seconds,) = fastest(lambda: ll.Module().add_global("table", type, ll.const(type, table)))
    yield Figure("A global of a million doubles from NumPy", seconds * 1000, "ms")

    jit, engine = ll.JIT(), llvmlite_engine(ADD)
    jit.add(ll.parse(ADD))
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
    add, their_add = jit["add"], prototype(engine.get_function_address("add"))
    ours, theirs = fastest(lambda: call_often(add), lambda: call_often(their_add))
    yield Figure("Call a JIT `add` a million times", theirs / ours, faster, times(ours, theirs), 4)
