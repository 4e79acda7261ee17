"""IR from llvmlite and numba, taken as text."""

import ctypes
from array import array

import numba
import numpy as np
import pytest
from llvmlite import ir

import llforge as ll
from tests.support.round_trip import assert_survives

I8, I32, I64, DOUBLE = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()


def start(result, params):
    """Return llvmlite's builder in a new function `f`, and the arguments."""
    function = ir.Function(ir.Module(context=ir.Context()), ir.FunctionType(result, params), "f")
    return ir.IRBuilder(function.append_basic_block("entry")), *function.args


def taken_over(b):
    """Return the module as llforge reads it, and its `f` optimised and compiled."""
    module = ll.parse(str(b.module))
    assert_survives(module)
    optimised = module.clone()
    ll.optimize(optimised)
    jit = ll.JIT()
    jit.add(optimised)
    return module, jit["f"]


def test_an_empty_module_has_no_target():
    module = ll.parse(str(ir.Module()))
    assert (module.triple, module.data_layout, len(module.functions)) == ("", "", 0)
    assert ll.Target("riscv64-linux-gnu").emit_object(module).startswith(b"\x7fELF")


def test_a_target_that_is_set_is_kept():
    old = ir.Module()
    old.triple = "aarch64-unknown-linux-gnu"
    assert ll.parse(str(old)).triple == old.triple


def test_typed_pointers_and_a_loop():
    b, items, count = start(DOUBLE, [DOUBLE.as_pointer(), I64])
    entry, loop, done = b.block, b.append_basic_block("loop"), b.append_basic_block("done")
    b.branch(loop)
    b.position_at_end(loop)
    i, total = b.phi(I64), b.phi(DOUBLE)
    new_total, next_i = b.fadd(total, b.load(b.gep(items, [i])), flags=["fast"]), b.add(i, I64(1))
    for phi, later in [(i, next_i), (total, new_total)]:
        phi.add_incoming(phi.type(0), entry)
        phi.add_incoming(later, loop)
    b.cbranch(b.icmp_signed("<", next_i, count), loop, done).set_weights([99, 1])
    b.position_at_end(done)
    b.ret(new_total)
    assert "double*" in str(b.module)

    module, f = taken_over(b)
    assert module.functions["f"].args[0].type == ll.ptr
    assert "prof" in module.functions["f"].blocks["loop"].terminator.metadata
    assert f(array("d", [1, 2, 4]), 3) == 7


def test_a_struct_that_points_to_itself():
    (b,) = start(I32, [])
    node = b.module.context.get_identified_type("list node")
    node.set_body(I32, node.as_pointer())
    last, first = (ir.GlobalVariable(b.module, node, name) for name in ("läst", "first"))
    last.initializer, first.initializer = node([7, None]), node([1, last])
    second = b.load(b.gep(first, [I32(0), I32(1)]))
    b.ret(b.load(b.bitcast(second, I32.as_pointer())))

    module, f = taken_over(b)
    assert module.get_struct("list node").fields == (ll.i32, ll.ptr)
    assert "läst" in module.globals
    assert f() == 7


def test_a_variadic_call_with_a_constant_expression():
    b, buffer = start(I32, [I8.as_pointer()])
    text = ir.GlobalVariable(b.module, ir.ArrayType(I8, 6), "text")
    text.initializer, text.global_constant = text.value_type(bytearray(b"%d %g\0")), True
    signature = ir.FunctionType(I32, [I8.as_pointer()] * 2, var_arg=True)
    sprintf = ir.Function(b.module, signature, "sprintf")
    b.ret(b.call(sprintf, [buffer, text.gep([I32(0), I32(0)]), I32(4), DOUBLE(0.5)]))

    written = bytearray(16)
    assert written[: taken_over(b)[1](written)] == b"4 0.5"


def test_intrinsics_under_their_old_names():
    b, to, source = start(I32, [I8.as_pointer()] * 2)
    memcpy = b.module.declare_intrinsic("llvm.memcpy", [to.type, source.type, I64])
    b.call(memcpy, [to, source, I64(3), ir.IntType(1)(0)])
    b.ret(b.extract_value(b.sadd_with_overflow(b.ctpop(I32(7)), I32(1)), 0))

    module, f = taken_over(b)
    assert "llvm.memcpy.p0.p0.i64" in module.functions
    copy = bytearray(3)
    assert (f(copy, b"abc"), copy) == (4, b"abc")


def test_vectors_atomics_and_a_switch():
    b, counter, selector = start(I32, [I32.as_pointer(), I32])
    counter.add_attribute("noalias")
    b.atomic_rmw("add", counter, I32(5), "seq_cst")
    one, other = b.append_basic_block(), b.append_basic_block()
    b.switch(selector, other).add_case(1, one)
    b.position_at_end(one)
    lanes = ir.VectorType(I32, 2)
    b.ret(b.extract_element(b.shuffle_vector(lanes([3, 4]), lanes(None), lanes([1, 0])), I32(0)))
    b.position_at_end(other)
    b.ret(b.load_atomic(counter, "acquire", 4))

    f, count = taken_over(b)[1], ctypes.c_int32(0)
    assert (f(count, 1), f(count, 0)) == (4, 10)


def test_metadata():
    b, p = start(I32, [I32.as_pointer()])
    value = b.load(p, name="value")
    value.set_metadata("range", b.module.add_metadata([I32(0), I32(10)]))
    b.ret(value)
    b.module.add_named_metadata("llvm.ident", ["a front end"])

    module, f = taken_over(b)
    bounds = module.functions["f"].instructions["value"].metadata["range"]
    assert list(bounds.operands) == [ll.const(ll.i32, 0), ll.const(ll.i32, 10)]
    assert list(module.named_metadata["llvm.ident"][0].operands) == ["a front end"]
    assert f(ctypes.c_int32(9)) == 9


def test_debug_info_and_its_intrinsics_become_records():
    b, x = start(I32, [I32])
    old, describe = b.module, b.module.add_debug_info
    file = describe("DIFile", {"filename": "f.toy", "directory": "/src"})
    settings = {"language": ir.DIToken("DW_LANG_C"), "emissionKind": ir.DIToken("FullDebug")}
    unit = describe("DICompileUnit", {"file": file, **settings}, is_distinct=True)
    signature = describe("DISubroutineType", {"types": old.add_metadata([None])})
    settings = {"name": "f", "file": file, "type": signature, "unit": unit, "isDefinition": True}
    scope = describe("DISubprogram", settings, is_distinct=True)
    old.add_named_metadata("llvm.dbg.cu", unit)
    old.add_named_metadata("llvm.module.flags", [I32(2), "Debug Info Version", I32(3)])
    b.function.set_metadata("dbg", scope)
    b.debug_metadata = describe("DILocation", {"line": 3, "column": 5, "scope": scope})

    slot = b.alloca(I32)
    signature = ir.FunctionType(ir.VoidType(), [ir.MetaDataType()] * 3)
    int_type = describe("DIBasicType", {"name": "int", "size": 32, "encoding": 5})
    variable = describe("DILocalVariable", {"name": "x", "scope": scope, "type": int_type})
    declare = ir.Function(old, signature, "llvm.dbg.declare")
    b.call(declare, [slot, variable, describe("DIExpression", {})])
    b.store(x, slot)
    b.ret(b.load(slot))

    module, f = taken_over(b)
    [store] = module.functions["f"].find("store")
    assert (store.location.file, store.location.line, store.location.column) == ("f.toy", 3, 5)
    assert [record.variable.data.name for record in store.debug_records] == ["x"]
    assert f(6) == 6


def test_what_llvmlite_lets_through_is_an_error():
    b, x = start(I64, [I32])
    b.ret(x)
    with pytest.raises(ll.ParseError, match="result type") as caught:
        ll.parse(str(b.module))
    assert "ret i32" in caught.value.source_line


def dot(xs, ys):
    total = 0.0
    for i in range(len(xs)):
        total += xs[i] * ys[i]
    return total


def smoothed(xs, ys):
    result = np.empty_like(xs)
    for i in range(len(xs)):
        result[i] = np.sqrt(xs[i]) + ys[i - 1]
    return result


@pytest.mark.parametrize(
    ("loop", "options"),
    [(dot, {"fastmath": True}), (dot, {"debug": True}), (smoothed, {"boundscheck": True})],
    ids=["vectorised", "debug info", "allocating"],
)
def test_a_numba_loop_loads_survives_as_data_and_compiles(loop, options):
    compiled = numba.njit(**options)(loop)
    compiled(np.ones(4), np.ones(4))
    [signature] = compiled.signatures
    name = compiled.overloads[signature].fndesc.mangled_name

    module = ll.parse(compiled.inspect_llvm(signature))
    assert len(ll.analysis.loops(module.functions[name])) > 0
    assert ("llvm.dbg.cu" in module.named_metadata) == ("debug" in options)
    back = ll.from_data(assert_survives(module))
    assert ll.ObjectFile(ll.Target.host().emit_object(back)).symbol(name).size > 0


def test_a_numba_kernel_runs_in_the_jit():
    signature = numba.float64(numba.types.CPointer(numba.float64), numba.int64)

    @numba.cfunc(signature)
    def total(address, count):
        result = 0.0
        for item in numba.carray(address, count):
            result += item
        return result

    module = ll.from_data(ll.to_data(ll.parse(total.inspect_llvm())))
    ll.optimize(module, ll.passes.Internalize([total.native_name]), ll.passes.Default(2))
    jit = ll.JIT()
    jit.add(module)
    assert jit[total.native_name](np.arange(10.0), 10) == 45
