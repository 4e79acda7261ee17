"""`ufunc`, against NumPy's own."""

import gc
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import llforge as ll
from llforge import f64, i64
from llforge.jit.ufunc_loops import add_loops
from tests.support.arrays import TYPES, seeded, shapes, strided
from tests.support.faults import ctrl_c
from tests.support.jit import c_module, cxx_module, start_function

DTYPES = ["i1", "i2", "i4", "i8", "f4", "f8"]


def binary(operation, dtype):
    type = TYPES[dtype]
    function, b = start_function(operation, type, [type, type])
    b.return_(getattr(b, "f" * (dtype[0] == "f") + operation)(*function.args))
    return function


@cache
def ours(operation):
    identity = {"add": 0, "sub": None}[operation]
    return ll.ufunc(*(binary(operation, dtype) for dtype in DTYPES), identity=identity)


def of_c(source, name, *flags, **options):
    return ll.ufunc(c_module(source, *flags).functions[name], **options)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


@seeded
@given(st.data(), shapes(0, 3), st.sampled_from(["new", "out", "in place", "where"]))
def test_shapes_strides_broadcasts_and_out(data, shape, output):
    def operand(dtype):
        own = [data.draw(st.sampled_from([length, length, 1])) for length in shape]
        return data.draw(strided(own[data.draw(st.integers(0, len(shape))) :], dtype))

    x, y = (operand(data.draw(st.sampled_from(DTYPES))) for _ in range(2))
    if output == "new":
        return assert_same(ours("sub")(x, y), np.subtract(x, y))
    out = data.draw(strided(shape, np.result_type(x, y)))
    x, where = out if output == "in place" else x, operand("?") if output == "where" else True
    expected = np.subtract(x, y, out=out.copy(), where=where)
    assert ours("sub")(x, y, out=out, where=where) is out
    return assert_same(out, expected)


@seeded
@given(st.data(), shapes(1, 3), st.sampled_from(DTYPES))
def test_reduce_and_accumulate(data, shape, dtype):
    x, axis = data.draw(strided(shape, dtype)), data.draw(st.integers(0, len(shape) - 1))
    for axes in (axis, None):
        assert_same(ours("add").reduce(x, axes), np.add.reduce(x, axes))
    assert_same(ours("sub").accumulate(x, axis), np.subtract.accumulate(x, axis))
    if shape[axis]:
        assert_same(ours("sub").reduce(x, axis), np.subtract.reduce(x, axis))


def test_it_is_a_real_ufunc():
    add, x = ours("add"), np.arange(100.0)
    assert type(add) is np.ufunc
    assert (add.__name__, add.nin, add.nout, add.identity, add.ntypes) == ("add", 2, 1, 0, 6)
    assert_same(add.outer(x, x), np.add.outer(x, x))
    assert_same(add.reduceat(x, [0, 7, 3]), np.add.reduceat(x, [0, 7, 3]))
    assert_same(add(x.astype(">f8"), 1), x + 1)
    expected = x[:-1] + x[1:]
    assert_same(add(x[:-1], x[1:], out=x[1:]), expected)
    add.at(counts := np.zeros(2), [0, 0, 1], 1)
    assert counts.tolist() == [2, 1]
    with pytest.raises(ValueError, match="no identity"):
        ours("sub").reduce([])
    with pytest.raises(TypeError, match="not supported for the input types"):
        add(1j, 1j)


def test_bools_unsigned_integers_and_several_results():
    module = ll.parse("""
        define i1 @both(i1 %x, i1 %y) { %z = and i1 %x, %y  ret i1 %z }
        define zeroext i8 @halve(i8 zeroext %x) { %y = lshr i8 %x, 1  ret i8 %y }
        define half @negate(half %x) { %y = fneg half %x  ret half %y }
        declare {double, i32} @llvm.frexp.f64.i32(double)
        define internal fastcc {double, i32} @split(double %x) {
          %parts = call {double, i32} @llvm.frexp.f64.i32(double %x)
          ret {double, i32} %parts
        }
        declare double @cbrt(double)
        declare void @missing()
        define void @unrelated() { call void @missing()  ret void }""")
    before, x = str(module), np.arange(256)
    made = {name: ll.ufunc(module.functions[name]) for name in ("both", "halve", "split", "negate")}
    assert_same(made["both"](x % 2 == 0, x > 9), (x % 2 == 0) & (x > 9))
    assert not made["both"].reduce(x != 200)
    assert_same(made["halve"](x.astype("u1")), x.astype("u1") >> 1)
    assert_same(made["negate"](x.astype("f2")), -x.astype("f2"))
    for got, expected in zip(made["split"](x / 3), np.frexp(x / 3), strict=True):
        assert_same(got, expected)
    np.testing.assert_allclose(ll.ufunc(module.functions["cbrt"])(x), np.cbrt(x))
    assert str(module) == before


def test_named_as_the_c_function_that_it_calls():
    function, b = start_function("exp", f64, [f64])
    b.return_(b.intrinsic("exp", function.args))
    np.testing.assert_allclose(ll.ufunc(function)([0, 1]), np.exp([0, 1]))


def test_cxx_with_hidden_and_inline_functions():
    source = """inline int &calls() { static int n; return n; }
    template <class T> T twice(T x) { ++calls(); return x + x; }
    extern "C" int f(int x) { return twice(x) + calls(); }"""
    module = cxx_module(source, "-fvisibility=hidden", "-g")
    assert ll.ufunc(module.functions["f"])(np.int32([10, 20])).tolist() == [21, 42]


def test_it_outlives_its_module():
    function = binary("mul", "f8")
    multiply = ll.ufunc(function)
    function.module.close()
    gc.collect()
    assert multiply([2, 3], 4).tolist() == [8, 12]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-g"]])
def test_the_function_is_inlined_and_vectorised(flags):
    source = (
        "static float square(float x) { return x * x; } float f(float x) { return square(x) + 1; }"
    )
    module = c_module(source, *flags)
    assert ll.ufunc(module.functions["f"])(np.float32([2, 3])).tolist() == [5, 10]
    names = add_loops(module, [module.functions.index(module.functions["f"])])
    ll.optimize(module, level=3, target=ll.Target.host())
    assert [f.name for f in module.functions if not f.is_declaration] == names
    assert " x float>" in str(module)


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("dtype", ["i8", "i4"])
def test_exceptions_come_out(size, dtype):
    function, b = start_function("add", i64, [i64, i64])
    with b.if_(b.icmp("slt", function.args[1], 0)):
        ll.raise_exception(b, ArithmeticError, "negative")
    b.return_(b.add(*function.args))
    add, x = ll.ufunc(function), np.ones((2, size), dtype)
    x[0, 1] = -1
    for use in [
        lambda: add(1, x),
        lambda: add(1, x[:, :-1]),
        lambda: add(1, x, where=x != 0, out=np.zeros(x.shape)),
        lambda: add.reduce(x, 1, "i8"),
        lambda: add.accumulate(x, 1, "i8"),
        lambda: add.reduceat(x[0], [0], 0, "i8"),
        lambda: add.at(np.zeros(size, "i8"), np.arange(size), x[0]),
        lambda: add.outer([1, 2], x),
    ]:
        with pytest.raises(ArithmeticError, match="negative"):
            use()
        assert add(1, 2) == 3


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_faults_come_out(size, flags):
    peek = of_c('#line 7 "peek.c"\nint peek(long at) { return *(int *)at; }', "peek", *flags)
    with pytest.raises(ll.TrapError) as caught:
        peek(np.full(size, 8, "i4"))
    assert (caught.value.kind, caught.value.frames) == ("memory", ("peek",))
    assert ("peek.c:7" in str(caught.value)) == bool(flags)


def test_ctrl_c():
    wait = of_c("long wait(long n) { for (volatile long i = n; i;) {} return n; }", "wait")
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        wait(np.ones(100_000, "i4"))


def test_a_function_that_uses_python_has_the_gil():
    held = of_c("int PyGILState_Check(void); int f(int n) { return PyGILState_Check(); }", "f")
    assert held(np.zeros(100_000, "i4")).all()


def test_mistakes():
    def function(result, params):
        return ll.Module().add_function("f", ll.FunctionType(result, params))

    for functions, reason in [
        ([], "at least one"),
        ([abs], "expected a Function"),
        ([function(f64, [ll.ptr])], "ptr, for which NumPy has no type"),
        ([function(ll.void, [f64])], "void, for which"),
        ([function(f64, [])], "fixed parameters"),
        ([function(f64, [f64] * 40)], "more than 32"),
        ([function(f64, [f64]), function(f64, [f64, f64])], "differ in their number"),
        ([function(f64, [f64]), function(i64, [f64])], "take the same types"),
    ]:
        with pytest.raises(ll.OperandError, match=reason):
            ll.ufunc(*functions)
    with pytest.raises(ll.OperandError, match="identity"):
        ll.ufunc(binary("add", "f8"), identity="zero")
    with pytest.raises(ll.LinkError, match="undefined symbol @f"):
        ll.ufunc(function(f64, [f64]))
