"""What LLVM checks by assertions alone, and so not at all in a release build."""

import signal
from contextlib import suppress
from itertools import product
from random import Random

from msgspec.structs import fields

import llforge as ll
from llforge import FunctionType, StructType, const, data, i8, i32, i64, ptr, void
from llforge.data.debug_nodes import M

from .harness import DEEP, GOOD, case, cases, raises, start


class Unknown(data.Instruction, frozen=True):
    opcode = "frobnicate"


class Fieldless(data.Instruction, frozen=True):
    opcode = "call"


def called(b, name):
    b.call(b.module.add_function("callee", FunctionType(void))).callee.name = name


def called_after_renaming(b):
    callee = b.module.add_function("callee", FunctionType(void))
    callee.name = "llvm.memcpy"
    return b.call(callee)


def detached_access(b, p):
    load = b.load(i32, p)
    b.ret(load)
    ll.analysis.alias_analysis(b.function).accesses_alias(load.clone(), load)


def debug_intrinsic(b):
    b.intrinsic("dbg.declare", [(), "no variable", ()])
    b.function.clone("copy")


def folded(b, type):
    one_lane = data.InsertElement(ll.Null(type), const(i64, 1), const(i32, 0))
    b.module.add_global("g", type, const(type, one_lane))


def described(b, **fields):
    info = ll.debuginfo.DebugInfo(b.module, "a.c")
    info.function(b, 1).update(**fields)
    b.location = data.DILocation(1, 1, fields.get("scope"))
    return info


def misuse(mistake, reason, error=ll.OperandError):
    with raises(error, reason):
        mistake(*start(i32, [i32, ptr]))


cases(
    {
        "attributes_of_a_block": [lambda b, x, p: list(ll.Attributes(b.block)), "no such attributes"],
        "attributes_of_no_parameter": [lambda b, x, p: ll.Attributes(b.function, 7).add("noundef"), "no such attributes"],
        "metadata_on_an_argument": [lambda b, x, p: dict(ll.Attachments(x)), "nothing can be attached"],
        "method_of_another_class": [lambda b, x, p: ll.PhiInstruction.add_incoming(b.add(x, x), x, b.block), "expected"],
        "base_of_constants": [lambda b, x, p: b.ret(ll.Constant()), "means nothing"],
        "base_of_operands": [lambda b, x, p: b.ret(data.Operand()), "means nothing"],
        "base_of_debug_records": [lambda b, x, p: b.emit(data.DebugRecord()), "means nothing"],
        "base_of_shorthands": [lambda b, x, p: b.emit(data.Shorthand(x)), "stands for nothing"],
        "unknown_opcode": [lambda b, x, p: b.emit(Unknown()), "means nothing"],
        "too_few_fields": [lambda b, x, p: b.emit(Fieldless()), "means nothing"],
        "renaming_to_an_intrinsic": [lambda b, x, p: called(b, "llvm.memcpy"), "cannot have the type"],
        "calling_a_false_intrinsic": [lambda b, x, p: called_after_renaming(b).has_side_effects, "cannot have the type"],
        "debug_intrinsic": [lambda b, x, p: debug_intrinsic(b), "debug records", ll.VerifyError],
        "aliasing_what_is_detached": [lambda b, x, p: detached_access(b, p), "detached", ll.VerifyError],
        "size_that_wraps_around": [lambda b, x, p: b.malloc(ll.ArrayType(i64, 2**62)), "too large"],
        "parameter_without_values": [lambda b, x, p: b.module.add_function("g", FunctionType(void, [StructType(None, name="s")])), "has no values"],
        "phi_without_values": [lambda b, x, p: b.phi(StructType(None, name="s")), "cannot give a value"],
        "freeze_without_values": [lambda b, x, p: b.freeze(ll.Undef(StructType(None, name="s"))), "cannot give a value"],
        "debug_scope_that_is_text": [lambda b, x, p: described(b, scope="text").local(b, "v", None), "for a scope"],
        "debug_function_without_a_type": [lambda b, x, p: described(b, type=None).parameter(b, "v", None, x), "no list of"],
        "folding_billions_of_lanes": [lambda b, x, p: folded(b, ll.VectorType(i64, 2**31)), "lanes"],
    },
    misuse,
)  # fmt: skip


@case
def linking_over_a_detached_instruction():
    module = ll.parse(GOOD.replace("define", "define weak"))
    copy = module.functions["good"].instructions[0].clone()
    with raises(ll.VerifyError, "detached"):
        module.link(ll.parse(GOOD))
    assert copy.operands[0].name == "x"


@case
def cloning_debug_nodes_with_fields_of_the_wrong_kind():
    """LLVM's cloner casts each field to the kind that it expects there."""
    module = ll.parse(GOOD)
    function = module.functions["good"]
    wrong = ["text", const(i32, 1), (), ("text",), data.DIBasicType(), data.DIExpression()]
    cloned = 0
    for kind in data.DebugNode.__subclasses__():
        names = [field.name for field in fields(kind) if field.type == M | None]
        for part, distinct in product(wrong, [False, True]):
            with suppress(ll.Error, TypeError):
                node = module.add_metadata(kind(**dict.fromkeys(names, part)), distinct=distinct)
                function.instructions[0].metadata["wrong"] = module.add_metadata((node, function))
                module.clone().close()
                function.clone("copy").erase()
                cloned += 1
    assert cloned > 200


@case
def token_in_metadata():
    for isolate in [False, True] * 20:
        with ll.parse(GOOD + "\n!n = !{!0}\n!0 = !{token none}", isolate=isolate) as module:
            module.link(ll.parse("!n = !{!0}\n!0 = !{token none, i8 1}"))
            assert str(module).count("token none") == 2


@case
def copying_the_prologue_of_a_function_without_a_body():
    source = "@g = global i8 0\ndeclare void @f() prefix ptr @g prologue ptr @g\n"
    with ll.parse(source + GOOD.replace("{", "prologue ptr @g {", 1)) as module:
        module.link(ll.parse("@other = global i8 1"))
        copy, text = module.clone(), str(module)
    assert copy.functions["f"].prologue == copy.globals["g"]
    assert str(copy) == text


def chain_of_structs(order):
    module = ll.Module()
    with raises(ll.OperandError, "nested more than"):
        for number in order:
            inner = StructType(None, name=f"s{number + 1}")
            module.add_global("", StructType([inner], name=f"s{number}"))


cases(
    {"from_the_outside": [range(DEEP)], "from_the_inside": [range(DEEP, 0, -1)]}, chain_of_structs
)


@case
def constant_nested_through_handles():
    module = ll.Module()
    address = const(i64, data.PtrToInt(module.add_global("g", i8), i64))
    holder = module.add_global("holder", i64, address)
    with raises(ll.OperandError, "nested more than"):
        for _ in range(DEEP):
            holder.initializer = const(i64, data.Add(holder.initializer, address))


@case
def signal_handler_during_passes():
    """It is Python, so it must run on Python's stack; this one needs a large stack of its own."""
    module, other, printed = ll.parse(GOOD), ll.parse(GOOD), []
    for number in range(3000):
        module.functions["good"].clone(f"copy{number}")

    def handler(*_):
        printed.append(str(other))
        signal.setitimer(signal.ITIMER_REAL, 0.002)

    signal.signal(signal.SIGALRM, handler)
    handler()
    ll.optimize(module)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    assert len(printed) > 5
    assert len(set(printed)) == 1


@case
def damaged_objects():
    """They are linked but not run, so they have no constructors."""
    source = (
        GOOD
        + "@text = constant i32 7\ndeclare i32 @abs(i32)\n@table = global [2 x ptr] [ptr @text, ptr @abs]"
    )
    sound, outcomes = ll.Target().emit_object(ll.parse(source)), []
    for seed in range(400):
        random, damaged = Random(seed), bytearray(sound)
        for _ in range(random.choice([1, 2, 4])):
            damaged[random.randrange(len(damaged))] ^= random.randrange(1, 256)
        try:
            file = ll.ObjectFile(damaged)
            repr((file.sections, file.symbols))
            with ll.JIT() as jit:
                jit.add_object(bytes(damaged))
                outcomes.append(jit.address("good") != 0)
        except ll.LinkError:
            outcomes.append(False)
    assert min(outcomes.count(True), outcomes.count(False)) > 20


@case
def linking_a_loop_with_an_empty_node():
    m = ll.parse("define void @f() { entry: br label %loop  loop: br label %loop }")
    m.functions["f"].blocks["loop"].terminator.metadata["llvm.loop"] = ()
    with raises(ll.VerifyError, "llvm.loop node is empty"):
        ll.Module().link(m)


@case
def relocating_without_a_collector():
    m = ll.parse("""
    declare void @g()
    define ptr addrspace(1) @f(ptr addrspace(1) %p) gc "statepoint-example" {
      %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @g, i32 0, i32 0, i32 0, i32 0) ["gc-live"(ptr addrspace(1) %p)]
      %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
      ret ptr addrspace(1) %moved
    }""")
    m.functions["f"].gc = ""
    with raises(ll.VerifyError, "unsupported GC"):
        m.verify()
