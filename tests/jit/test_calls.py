import array
import ctypes
import struct
import threading

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

import llforge as ll
from llforge import f32, f64, i8, i32, i64, i128, ptr
from tests.support.jit import calling, returning
from tests.support.machine import IS_X86, needs_x86, on_x86
from tests.support.modules import compiled
from tests.support.tools import clang_ir

ARRAYS = """
double total(const double *x, long n) { double s = 0; while (n--) s += x[n]; return s; }
void fill(int *x, long n, int v) { while (n--) x[n] = v; }
void *same(void *p) { return p; }
int apply(int (*f)(void)) { return f(); }
double square(double x) { return x * x; }
double product(int n, double *x) { return x[0] * x[1]; }
void meet(volatile int *flags, int own) { flags[own] = 1; while (!flags[1 - own]) {} }
"""


@pytest.fixture(scope="module")
def jit():
    return compiled(clang_ir(ARRAYS, "-O1"))


def identity(type):
    return compiled(f"define {type} @f({type} %x) {{ ret {type} %x }}")


@pytest.mark.parametrize("bits", [2, 7, 33, 64, 65, 128, 200])
def test_integers_of_any_width_go_there_and_back(bits):
    jit, type = identity(f"i{bits}"), ll.IntType(bits)
    signed, unsigned = jit["f"], jit.function("f", [ll.Unsigned(type)], ll.Unsigned(type))

    @settings(max_examples=40, derandomize=True, database=None, deadline=None)
    @given(st.integers(0, 2**bits - 1))
    def check(value):
        wrapped = value - (value >> bits - 1 << bits)
        assert (unsigned(value), signed(value), signed(wrapped)) == (value, wrapped, wrapped)

    check()
    for function, value in [(signed, 2**bits), (signed, -(2 ** (bits - 1)) - 1), (unsigned, -1)]:
        with pytest.raises(ll.OperandError, match=r"argument 1 of @f.*not fit"):
            function(value)


@pytest.mark.parametrize("result", [ll.Unsigned(i32), "unsigned", ctypes.c_uint32])
def test_ways_to_say_unsigned(result):
    assert compiled(returning("f", -1)).function("f", result=result)() == 2**32 - 1


@pytest.mark.parametrize(
    ("type", "value"),
    [
        *((name, 1.5) for name in ("half", "bfloat", "x86_fp80", "fp128")),
        ("{i8, double, {i1, ptr}, i128}", (-3, 0.25, (True, 64), 2**100)),
        ("[9 x i64]", tuple(range(9))),
        ("<8 x float>", tuple(map(float, range(8)))),
        ("{}", ()),
    ],
)
def test_other_types_go_there_and_back(type, value):
    assert identity(type)["f"](value) == value


@needs_x86
def test_vectors_reach_a_function_that_names_an_older_cpu():
    text = """
        define <8 x i32> @f(<8 x i32> %x) "target-cpu"="x86-64" "target-features"="+sse2" {
          %twice = add <8 x i32> %x, %x
          ret <8 x i32> %twice
        }"""
    assert compiled(text)["f"](range(8)) == tuple(range(0, 16, 2))


def test_buffers_are_not_copied(jit):
    numbers = np.zeros((2, 3), np.int32)
    jit["fill"](numbers, 6, 7)
    assert (numbers.sum(), jit["same"](numbers)) == (42, numbers.ctypes.data)
    total = jit.function("total", [ll.Buffer(f64), i64])
    for data in (np.arange(4.0), array.array("d", range(4)), (ctypes.c_double * 4)(0, 1, 2, 3)):
        assert (total(data, 4), jit["total"](data, np.int64(4))) == (6, 6)


def test_what_holds_an_address_passes_that_address(jit):
    cell, scalar = ctypes.c_int(1), np.array(5)
    address = ctypes.addressof(cell)
    for pointer in (cell, ctypes.byref(cell), ctypes.pointer(cell), np.uint64(address)):
        assert jit["same"](pointer) == address
    assert jit["same"](scalar) == scalar.ctypes.data
    assert jit["apply"](compiled(returning("f", 9))["f"]) == 9


@pytest.mark.parametrize(
    ("usage", "value", "reason"),
    [
        (ptr, np.arange(8.0)[::2], "not contiguous"),
        (ptr, "text", "encode it"),
        (ptr, np.float64(1), "expected an address"),
        (ptr, print, "jit.define"),
        (ptr, -1, "argument 1"),
        (ll.Buffer(f64), np.ones((2, 3)).T, "not contiguous in C's order"),
        (ll.Buffer(f64), np.ones(4, np.float32), "buffer of double, but this one holds float32"),
        (ll.Buffer(f64), np.ones(4, np.int64), "holds int64"),
        (ll.Buffer(f64), np.ones(4, ">f8"), "holds >f8"),
        (ll.Buffer(f64), np.frombuffer(bytes(17), offset=1), "not aligned"),
        (ll.Buffer(f64), None, "expected a buffer"),
        (ll.Buffer(ll.Unsigned(i32)), np.ones(4, np.int32), "unsigned i32"),
        (ll.Buffer(ll.StructType([f32, i64])), np.ones(4, "f4,i8"), "buffer of { float, i64 }"),
        (ll.Buffer(i8, writable=True), b"abc", "writable buffer, but this bytes is read-only"),
    ],
)
def test_wrong_pointer_raises(jit, usage, value, reason):
    with pytest.raises(ll.OperandError, match=reason):
        jit.function("same", [usage])(value)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"params": [ptr]}, "has 2 parameters"),
        ({"params": [None, ll.Buffer(f64)]}, "parameter 2 of @total is i64 in the IR"),
        ({"params": [None, int]}, "is a type, an Unsigned, a Buffer or an Array"),
        ({"result": i128}, "result of @total is double"),
        ({"result": "unsigned"}, "holds no integers"),
    ],
)
def test_usage_must_agree_with_the_ir(jit, options, reason):
    with pytest.raises(ll.OperandError, match=reason):
        jit.function("total", **options)


def test_scipy_takes_a_function(jit):
    square = scipy.LowLevelCallable(jit["square"].ctypes)
    product = scipy.LowLevelCallable(jit.function("product", [i32, ll.Buffer(f64)]).ctypes)
    assert integrate.quad(square, 0, 3)[0] == pytest.approx(9)
    assert integrate.nquad(product, [(0, 2), (0, 2)])[0] == pytest.approx(4)
    assert ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(jit["square"].address)(3) == 9


def test_ctypes_is_refused_where_c_would_call_differently():
    with pytest.raises(ll.OperandError, match="aggregates"):
        _ = identity("{i8, i8}")["f"].ctypes
    with pytest.raises(ll.OperandError, match="not called as a C function"):
        _ = compiled("define fastcc void @f() { ret void }")["f"].ctypes


def test_calls_release_the_gil(jit):
    flags = array.array("i", [0, 0])
    other = threading.Thread(target=jit["meet"], args=(flags, 1))
    other.start()
    jit["meet"](flags, 0)  # Each waits for the other, so with the GIL held this would never end.
    other.join()
    assert list(flags) == [1, 1]


@pytest.mark.parametrize(
    ("type", "bits"), [("half", 0x3E00), ("bfloat", 0x3FC0)], ids=["half", "bfloat"]
)
@pytest.mark.parametrize("source", ["float", "double", on_x86("x86_fp80"), "fp128"])
def test_compiler_helpers_narrow_floats_on_a_generic_cpu(source, type, bits):
    text = f"""
        define i16 @f({source} %x) {{
          %narrow = fptrunc {source} %x to {type}
          %bits = bitcast {type} %narrow to i16
          ret i16 %bits
        }}"""
    assert compiled(text, target=ll.Target())["f"](1.5) == bits


def test_compiler_helpers_divide_and_load_atomically():
    jit = compiled(
        """
        define i128 @divide(i128 %x, i128 %y) {
          %quotient = sdiv i128 %x, %y
          ret i128 %quotient
        }
        define i128 @load(ptr %p) {
          %value = load atomic i128, ptr %p seq_cst, align 8
          ret i128 %value
        }""",
        target=ll.Target(),
    )
    assert (jit["divide"](-(10**30), 10**11), jit["load"](struct.pack("2q", 0, 1))) == (
        -(10**19),
        2**64,
    )


def test_inline_assembly_and_its_mistakes():
    text = 'define i32 @f() {{\n %x = call i32 asm "{}", "=r"()\n ret i32 %x\n}}'
    jit = ll.JIT()
    with pytest.raises(ll.CompileError, match="instruction mnemonic"):
        jit.add(ll.parse(text.format("mvol $0")))
    jit.add(ll.parse(text.format("movl $$7, $0" if IS_X86 else "mov $0, 7")))
    assert jit["f"]() == 7


@needs_x86
def test_vector_library_gives_a_vector_sine():
    source = "void f(double *x) { for (int i = 0; i < 64; i++) x[i] = __builtin_sin(x[i]); }"
    module = ll.parse(clang_ir(source, "-O1", "-fno-math-errno", "-Xclang", "-disable-llvm-passes"))
    ll.optimize(module, level=3, target=ll.Target.host(vector_library="libmvec"))
    assert any(call.callee.name.startswith("_ZGV") for call in module.functions["f"].find("call"))
    angles = np.linspace(0, 3, 64)
    sines = angles.copy()
    compiled(module)["f"](sines)
    assert sines == pytest.approx(np.sin(angles))


def test_cpp_exceptions_are_caught_inside_and_reported_outside():
    source = """
        extern "C" int thrower() { throw 5; }
        extern "C" int catcher(int (*f)()) { try { return f(); } catch (int n) { return n + 1; } }
    """
    jit = compiled(clang_ir(source, language="c++"), calling("outer", "thrower"))
    assert jit["catcher"](jit["thrower"]) == 6
    with pytest.raises(ll.Error, match=r"C\+\+ exception"):
        jit["outer"]()


def test_ifunc_is_resolved():
    source = """
        static double add(int n, double x) { return n + x; }
        static void *pick(void) { return add; }
        double f(int, double) __attribute__((ifunc("pick")));
        double g(void) { return f(1, 0.5); }
    """
    jit = compiled(clang_ir(source))
    assert (jit["f"](2, 0.25), jit["g"]()) == (2.25, 1.5)
