"""Calls, callbacks, ctypes and replacement agree on how a function is called."""

import ctypes
import gc
import weakref

import pytest

import llforge as ll
from llforge import f32, f64, i8, i32
from llforge.target.cpus import host_features
from tests.support.jit import c_module, c_object
from tests.support.machine import needs_x86, on_x86
from tests.support.modules import compiled

SOFT = '"use-soft-float"="true"'


def widening(attribute):
    cast = "zext" if attribute == "zeroext" else "sext"
    return ll.parse(
        f"define i32 @f(i8 {attribute} %x) {{\n %y = {cast} i8 %x to i32\n ret i32 %y }}"
    )


def second(type, attributes=""):
    return ll.parse(f"define {type} @f({type} %a, {type} %b) {attributes} {{ ret {type} %b }}")


@pytest.mark.parametrize(("attribute", "expected"), [("zeroext", 200), ("signext", -56)])
@pytest.mark.parametrize("usage", [None, ll.Unsigned(i8)])
def test_ctypes_widens_as_the_ir_asks(attribute, expected, usage):
    f = compiled(widening(attribute)).function("f", [usage])
    assert f(200) == f.ctypes(200) == expected


def test_a_function_without_ir_is_widened_by_its_usage():
    jit = ll.JIT()
    jit.add_object(c_object("int f(unsigned char x) { return x; }", "-O2"))
    jit.define("g", jit.address("f"), ll.FunctionType(i32, [i8]))
    assert [jit.function(name, [ll.Unsigned(i8)], i32)(200) for name in "fg"] == [200, 200]


@pytest.mark.parametrize(
    ("old", "new", "fits"),
    [("signext", "zeroext", False), ("", "signext", False), ("zeroext", "", True)],
)
def test_a_replacement_may_not_expect_more_of_its_callers(old, new, fits):
    jit = ll.JIT()
    jit.add(widening(old), replaceable=True)
    f = jit["f"]
    if fits:
        jit.add(widening(new))
        assert f(200) == -56
    else:
        with pytest.raises(ll.LinkError, match="called in another way"):
            jit.add(widening(new))


@pytest.mark.parametrize("type", ["float", "double"])
@needs_x86
def test_soft_float(type):
    for jit in (
        compiled(second(type, SOFT)),
        compiled(second(type), target=ll.Target(soft_float=True)),
    ):
        assert jit["f"](1.5, 2.5) == 2.5
        with pytest.raises(ll.OperandError, match="not called as a C function"):
            _ = jit["f"].ctypes
        assert jit.function("fabsf", [f32], f32)(-3) == 3


def test_a_callback_takes_floats_as_its_caller_passes_them():
    jit = compiled(f"""
        declare double @half(double)
        define double @f(double %x) {SOFT} {{
          %y = call double @half(double %x)
          ret double %y
        }}""")
    jit.define("half", lambda x: x / 2, ll.FunctionType(f64, [f64]))
    assert jit["f"](5) == 2.5


@pytest.mark.parametrize(
    "attributes",
    [
        on_x86('"target-cpu"="x86-64" "target-features"=""'),
        '"min-legal-vector-width"="0" "prefer-vector-width"="128"',
    ],
)
def test_vectors_go_where_the_function_expects_them(attributes):
    f = compiled(second("<16 x i32>", attributes))["f"]
    assert f([0] * 16, range(16)) == tuple(range(16))


@needs_x86
def test_a_replacement_needs_the_same_registers_but_not_the_same_cpu():
    jit = ll.JIT()
    jit.add(second("<4 x float>"), replaceable=True)
    jit.add(second("<4 x float>", '"target-cpu"="x86-64" "target-features"=""'), replaceable=True)
    assert jit["f"]([0] * 4, [1, 2, 3, 4]) == (1, 2, 3, 4)
    with pytest.raises(ll.LinkError, match="called in another way"):
        jit.add(second("<4 x float>", SOFT))


@pytest.mark.skipif("+tbm" in host_features(), reason="this CPU has TBM")
@needs_x86
def test_a_feature_that_the_cpu_lacks_is_left_out_or_refused():
    jit = compiled(c_module("""
        #define TBM __attribute__((target("tbm")))
        TBM int plain(int x) { return x & (x + 1); }
        TBM int picked(int x) { return __builtin_ia32_bextri_u32(x, 0x0404); }
        int dispatch(int x) { return __builtin_cpu_supports("tbm") ? picked(x) : plain(x); }
    """, "-O0"))  # fmt: skip
    assert jit["plain"](11) == jit["dispatch"](11) == 8
    with pytest.raises(ll.CompileError, match="cannot run @picked, as it lacks tbm"):
        jit["picked"]


class Text(bytearray):
    """Bytes whose end can be watched."""


def recording(texts):
    def make(letter):
        text = Text([letter] * 50 + [0])
        texts.append(weakref.ref(text))
        return text

    return make


def test_a_result_that_the_code_keeps_lives_as_long_as_the_callback():
    texts = []
    jit = ll.JIT()
    user = jit.add(
        c_module("""
        char *make(int), *kept;
        int f(int n) { char *old = kept; kept = make(n); return old ? *old : 0; }""")
    )
    callback = jit.define("make", recording(texts))
    assert [jit["f"](n) for n in (1, 2, 3)] == [0, 1, 2]
    assert all(text() for text in texts)
    user.remove()
    callback.remove()
    gc.collect()
    assert not any(text() for text in texts)


def test_results_that_are_only_read_do_not_pile_up():
    texts = []
    jit = compiled(
        c_module("char *make(int); int f(int n) { char *a = make(n); return *make(0) + *a; }")
    )
    jit.define("make", recording(texts))
    assert [jit["f"](n) for n in range(50)] == list(range(50))
    assert sum(text() is not None for text in texts) == 2


@pytest.mark.parametrize("make", [bytes, ctypes.c_char_p, ctypes.create_string_buffer])
def test_python_can_read_what_its_callback_returned(make):
    jit = ll.JIT()
    jit.define("f", lambda n: make(b"%d" % n * 30), ll.FunctionType(ll.ptr, [i32]))
    addresses = [jit["f"](n) for n in range(10)]
    assert list(map(ctypes.string_at, addresses)) == [b"%d" % n * 30 for n in range(10)]
