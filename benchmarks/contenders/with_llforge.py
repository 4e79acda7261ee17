import llforge as ll
from benchmarks.contenders import TINY, arithmetic, call_often


def build(count):
    def run():
        module = ll.Module()
        function = module.add_function("f", ll.FunctionType(ll.i64, [ll.i64, ll.i64]))
        arithmetic(ll.Builder(function.append_block()), *function.args, count)
        module.verify()
        return module

    return run


def walk(path):
    module = ll.load(path)

    def run():
        for function in module.functions:
            for block in function.blocks:
                for instruction in block.instructions:
                    _ = instruction.opcode
                    for _ in instruction.operands:
                        pass

    return run


def compile_tiny(isolate=True):
    jit = ll.JIT(isolate=isolate)
    jit.add(ll.parse(TINY, isolate=isolate))
    return jit["add"]


def call(count):
    add = compile_tiny()
    return lambda: call_often(add, count)


def tiny(_):
    return lambda: compile_tiny()(2, 3)


def tiny_in_process(_):
    return lambda: compile_tiny(isolate=False)(2, 3)


def load(path):
    return lambda: ll.load(path)


def to_machine_code(path):
    def run():
        module, jit = ll.load(path), ll.JIT()
        ll.optimize(module, target=jit.target)
        jit.add(module)
        return jit

    return run
