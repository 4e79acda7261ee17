import ctypes

import llvmlite.binding as llvm

from benchmarks.contenders import TINY, arithmetic, call_often

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()
ADD = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


def host_machine():
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(cpu, features, reloc="pic")


def read(path):
    with open(path, "rb") as file:
        module = llvm.parse_bitcode(file.read(), llvm.create_context())
    module.verify()
    return module


def build(count):
    from llvmlite import ir

    def run():
        module, word = ir.Module(), ir.IntType(64)
        function = ir.Function(module, ir.FunctionType(word, [word, word]), "f")
        arithmetic(ir.IRBuilder(function.append_basic_block()), *function.args, count)
        parsed = llvm.parse_assembly(str(module))
        parsed.verify()
        return module, parsed

    return run


def walk(path):
    module = read(path)

    def run():
        for function in module.functions:
            for block in function.blocks:
                for instruction in block.instructions:
                    _ = instruction.opcode
                    for _ in instruction.operands:
                        pass

    return run


def compile_tiny():
    module = llvm.parse_assembly(TINY)
    module.verify()
    engine = llvm.create_mcjit_compiler(module, host_machine())
    engine.finalize_object()
    add = ADD(engine.get_function_address("add"))
    add.engine = engine
    return add


def call(count):
    add = compile_tiny()
    return lambda: call_often(add, count)


def tiny(_):
    return lambda: compile_tiny()(2, 3)


tiny_in_process = tiny


def load(path):
    return lambda: read(path)


def to_machine_code(path):
    def run():
        module, machine = read(path), host_machine()
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.slp_vectorization = True
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)

    return run
