import ctypes
from operator import attrgetter

import llvmlite.binding as llvm
from llvmlite import ir

from benchmarks.contenders import TINY, WAVE, arithmetic

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()
ADD = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
blocks_of = attrgetter("blocks")


def host_machine():
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(cpu, features, reloc="pic")


def load(path):
    with open(path, "rb") as file:
        module = llvm.parse_bitcode(file.read(), llvm.create_context())
    module.verify()
    return module


def build(count):
    module, word = ir.Module(), ir.IntType(64)
    function = ir.Function(module, ir.FunctionType(word, [word, word]), "f")
    arithmetic(ir.IRBuilder(function.append_basic_block()), *function.args, count)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    return module, parsed


def _compile(text, name, prototype):
    module = llvm.parse_assembly(text)
    module.verify()
    engine = llvm.create_mcjit_compiler(module, host_machine())
    engine.finalize_object()
    function = prototype(engine.get_function_address(name))
    function.engine = engine
    return function


def compile_tiny(isolate=None):
    return _compile(TINY, "add", ADD)


def compile_wave():
    return _compile(WAVE, "wave", ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double))


def to_machine_code(path):
    module, machine = load(path), host_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)
