from operator import attrgetter

import llforge as ll
from benchmarks.contenders import TINY, WAVE, arithmetic

load, blocks_of = ll.load, attrgetter("blocks")


def build(count):
    module = ll.Module()
    function = module.add_function("f", ll.FunctionType(ll.i64, [ll.i64, ll.i64]))
    arithmetic(ll.Builder(function.append_block()), *function.args, count)
    module.verify()
    return module


def compile_tiny(isolate=True):
    jit = ll.JIT(isolate=isolate)
    jit.add(ll.parse(TINY, isolate=isolate))
    return jit["add"]


def to_machine_code(path):
    return ll.JIT().add(ll.load(path), optimize=2)


def compile_wave():
    return ll.JIT().add(ll.parse(WAVE))["wave"]
