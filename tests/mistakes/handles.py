"""Lifetimes, re-entry, mixing and operands."""

import gc

import llforge as ll
from llforge import FunctionType, StructType, const, f32, f64, i32, ptr, void

from .harness import GOOD, case, cases, compiled, raises, start


def stale(end):
    b, x = start()
    inst = b.add(x, 1)
    b.ret(x)
    beside, twin = ll.Builder.before(inst), b.block.instructions[0]
    end(inst)
    for use in (lambda: twin.name, lambda: str(inst), lambda: beside.add(x, 1), twin.erase):
        with raises(ll.StaleHandleError, "erased|closed"):
            use()


cases(
    {
        "after_close": [lambda inst: inst.module.close()],
        "after_erase": [lambda inst: inst.erase()],
        "after_its_block_is_erased": [lambda inst: inst.block.erase()],
        "after_its_function_is_erased": [lambda inst: inst.function.erase()],
        "after_a_pass": [lambda inst: ll.optimize(inst.module, "dce")],
        "after_a_link": [lambda inst: ll.Module().link(inst.module, consume=True)],
    },
    stale,
)


@case
def owner_is_collected():
    b, x = start()
    gc.collect()
    assert compiled(b.ret(x).module)["f"](3) == 3


@case
def erase_while_iterating():
    b, x = start()
    for _ in range(10):
        b.add(x, 1)
    for inst in b.block.instructions:
        inst.next.erase()
        inst.erase()
    assert len(b.block.instructions) == 0


@case
def call_after_the_jit_is_gone():
    assert compiled(GOOD)["good"](1) == 2
    for end in (lambda jit, unit: jit.close(), lambda jit, unit: unit.remove()):
        jit = ll.JIT()
        unit = jit.add(ll.parse(GOOD))
        good = jit["good"]
        end(jit, unit)
        with raises(ll.StaleHandleError, "closed|removed"):
            good(1)


CALLS_BACK = """
declare i32 @callback()
define i32 @f() {
  %result = call i32 @callback()
  ret i32 %result
}"""


@case
def callback_is_collected():
    jit = compiled(CALLS_BACK)
    jit.define("callback", lambda: 5, FunctionType(i32))
    gc.collect()
    assert jit["f"]() == 5


def callback(action):
    jit = ll.JIT()
    unit = jit.add(ll.parse(CALLS_BACK))
    jit.define("callback", lambda: action(jit, unit) or 0, FunctionType(i32))
    with raises(ll.Error, "running"):
        jit["f"]()


cases(
    {
        "removes_its_unit": [lambda jit, unit: unit.remove()],
        "closes_its_jit": [lambda jit, unit: jit.close()],
    },
    callback,
)


def python_pass(action):
    with raises(ll.Error, "pass"):
        ll.optimize(ll.parse(GOOD), ll.function_pass(action))


cases(
    {
        "erases_its_function": [lambda f: f.erase()],
        "closes_the_module": [lambda f: f.module.close()],
        "optimises_the_module": [lambda f: ll.optimize(f.module)],
    },
    python_pass,
)


def refused(mistake, reason, error=ll.OperandError):
    b, x, d, p = start(i32, [i32, f64, ptr])
    with raises(error, reason):
        mistake(b, x, d, p)


def private_function():
    return ll.Module().add_function("secret", FunctionType(void), linkage="private")


def printf(b):
    return b.module.declare_function("printf", FunctionType(i32, [ptr], vararg=True))


def size_of(type):
    return ll.Target().layout.size_of(type)


cases(
    {
        "erasing_what_is_used": [
            lambda b, x, d, p: b.ret(b.add(x, 1)).previous.erase(),
            "still uses",
        ],
        "other_context": [lambda b, x, d, p: b.add(x, start()[1]), "another module"],
        "private_callee": [lambda b, x, d, p: b.call(private_function(), []), "private"],
        "other_function": [
            lambda b, x, d, p: b.ret(start(module=b.module, name="g")[1]),
            "belongs to @g",
        ],
        "link_into_itself": [lambda b, x, d, p: b.module.link(b.module), "itself", ll.LinkError],
        "duplicate_definition": [
            lambda *_: ll.parse(GOOD).link(ll.parse(GOOD)),
            "multiply",
            ll.LinkError,
        ],
        "mixed_values": [lambda b, x, d, p: b.add(x, d), "i32 and .* double"],
        "mixed_constants": [
            lambda b, x, d, p: b.add(const(i32, 1), const(f64, 1)),
            "i32 and .* double",
        ],
        "too_large": [lambda b, x, d, p: b.add(x, 2**32 + 5), "does not fit i32"],
        "arity": [lambda b, x, d, p: b.call(b.function, [x]), "needs 3 arguments"],
        "field_index": [lambda b, x, d, p: b.gep(StructType([i32]), p, [0, 1]), "below 1"],
        "member_index": [lambda b, x, d, p: b.extractvalue(ll.Undef(StructType([])), [0]), "range"],
        "i0": [lambda *_: ll.IntType(0), "width"],
        "huge_integer_type": [lambda *_: ll.IntType(2**30), "width"],
        "alloca_void": [lambda b, x, d, p: b.alloca(void), "size"],
        "label_field": [lambda *_: StructType([ll.label]), "label"],
        "size_of_opaque": [lambda *_: size_of(StructType(None, name="T")), "no size"],
        "size_of_function": [lambda *_: size_of(FunctionType(void)), "no size"],
        "after_the_terminator": [lambda b, x, d, p: (b.ret(x), b.add(x, x)), "cannot follow"],
        "if_on_a_comparison": [lambda b, x, d, p: bool(b.icmp("eq", x, 0)), "no truth"],
        "float_for_printf": [lambda b, x, d, p: b.call(printf(b), [p, const(f32, 1)]), "fpext"],
    },
    refused,
)
