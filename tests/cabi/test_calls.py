"""Calls to and from C, one case at a time, and what is refused."""

import ctypes as c
import subprocess

import pytest

import llforge as ll
from llforge import cabi, f32, f64, i8, i16, i32, i64, ptr
from tests.support.compilers import gcc
from tests.support.machine import on_x86
from tests.support.modules import compiled, refused, start


def record(*types, kind=c.Structure, **settings):
    fields = [(f"m{index}", type) for index, type in enumerate(types)]
    return type("Record", (kind,), {**settings, "_fields_": fields})


Triple = record(c.c_double, c.c_double, c.c_double)
Pair = record(c.c_double, c.c_double)
Mixed = record(c.c_int, c.c_float, c.c_char)
Five = record(c.c_int64 * 5)
Either = record(c.c_float, c.c_double, kind=c.Union)

LIBRARY = """
typedef struct { double a, b, c; } Triple;
typedef struct { double a, b; } Pair;
typedef struct { int i; float f; char c; } Mixed;
typedef struct { long n[5]; } Five;
double third_times(Triple t, int k) { return t.c * k; }
Mixed bump(Mixed m) { return (Mixed){m.i + 1, m.f * 2, m.c - 1}; }
Pair late(double a, double b, double c, double d, double e, double f, double g, Pair p, double h) {
  return (Pair){p.b + g, p.a + h};
}
Five reverse(Five f) {
  Five r;
  for (int i = 0; i < 5; ++i) r.n[i] = f.n[4 - i], ((volatile Five *)&f)->n[4 - i] = 0;
  return r;
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("cabi") / "library.so"
    command = [gcc(), "-O2", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return path


@pytest.mark.parametrize(
    ("name", "result", "params", "args", "expected"),
    [
        ("third_times", c.c_double, [Triple, c.c_int], [(1.5, 2.5, 4.0), 10], 40),
        ("third_times", f64, [ll.StructType([f64] * 3, name="T"), i32], [(1.5, 2.5, 4.0), 10], 40),
        ("bump", Mixed, [Mixed], [(1, 1.5, 65)], (2, 3.0, 64)),
        ("late", Pair, [*[f64] * 7, Pair, f64], [*range(7), (10, 20), 0.5], (26, 10.5)),
        ("reverse", Five, [Five], [[[1, 2, 3, 4, 5]]], ((5, 4, 3, 2, 1),)),
        ("ldiv", record(c.c_long, c.c_long), [c.c_long, c.c_long], [17, 5], (3, 2)),
    ],
)
def test_structs_by_value(library, name, result, params, args, expected):
    module = ll.Module()
    function = cabi.declare(module, name, result, params)
    [b] = start(cabi.ir_type(module, result), module=module)
    b.ret(function.call(b, args))
    jit = compiled(module)
    jit.load_library(library)
    assert jit["f"]() == expected


def test_a_struct_given_by_address_is_copied(library):
    b, source, target = start(ll.void, ptr, ptr)
    cabi.declare(b.module, "reverse", Five, [Five]).call(b, [source], into=target)
    b.ret_void()
    jit = compiled(b.module)
    jit.load_library(library)
    source, target = Five((1, 2, 3, 4, 5)), Five()
    jit["f"](c.addressof(source), c.addressof(target))
    assert (source.m0[:], target.m0[:]) == ([1, 2, 3, 4, 5], [5, 4, 3, 2, 1])


def test_variadic_arguments_are_promoted():
    b, text, x, n = start(i32, ptr, f32, i8)
    snprintf = cabi.declare(b.module, "snprintf", c.c_int, [c.c_char * 9, i64, ptr], vararg=True)
    rest = [b.global_string("%.1f %d %d %d"), x, n, n, 7]
    types = [c.c_float, c.c_int8, c.c_uint8, c.c_int]
    length = snprintf.call(b, [text, 32, *rest], vararg_types=types, name="length")
    rest = [b.global_string(" %.1f %d"), x, b.icmp("slt", n, 0)]
    b.ret(snprintf.call(b, [b.gep(i8, text, [length]), 8, *rest]))
    output = bytearray(40)
    compiled(b.module)["f"](output, 1.5, -1)
    assert output.rstrip(b"\0") == b"1.5 -1 255 7 1.5 1"


def test_ctypes_calls_a_definition_and_is_called_through_a_pointer():
    module, Callback = ll.Module(), c.CFUNCTYPE(c.c_double, Mixed)
    declared = cabi.declare(module, "apply", Pair, [Callback, Mixed])
    apply = cabi.define(module, "apply", Pair, [Callback, Mixed])
    b, (callback, mixed) = apply.builder, apply.args
    with b.if_(b.is_null(callback)):
        apply.return_(ll.const(cabi.ir_type(module, Pair), None))
    value = cabi.Signature(module, c.c_double, [Mixed]).call(b, callback, [mixed])
    apply.return_(b.insertvalue(ll.const(cabi.ir_type(module, Pair), [0, 9]), value, 0))
    assert declared.function == apply.function
    jit = compiled(module)
    function = c.CFUNCTYPE(Pair, Callback, Mixed)(jit.address("apply"))
    pair = function(Callback(lambda m: m.m0 + m.m1), Mixed(2, 0.5, 0))
    assert (pair.m0, pair.m1, function(Callback(), Mixed()).m1) == (2.5, 9, 0)


def test_a_function_of_another_module_is_declared():
    swap = cabi.define(ll.Module(), "swap", Triple, [Triple])
    swap.return_(swap.builder.insertvalue(swap.args[0], 7.0, 1))
    [b] = start(f64)
    b.ret(b.extractvalue(swap.call(b, [(1, 2, 3)]), 1))
    assert compiled(swap.function.module, b.module)["f"]() == 7


def test_a_private_function_of_another_module_is_refused():
    hidden = cabi.define(ll.Module(), "hidden", None, [Triple])
    hidden.function.linkage = "internal"
    [b] = start()
    with refused(b.module, "private to its module"):
        hidden.call(b, [(1, 2, 3)])


def test_small_integers_are_extended():
    module = ll.Module(target="x86_64-linux-gnu")
    function = cabi.declare(module, "g", c.c_uint16, [c.c_bool, c.c_int8, c.c_uint8, i16, i32])
    assert "zeroext i16 @g(i1 zeroext, i8 signext, i8 zeroext, i16 signext, i32)" in str(module)
    [b] = start(module=module)
    assert "zeroext i16 @g(i1 zeroext true, i8 signext 1," in str(function.call(b, [1] * 5))


def test_a_derived_struct_starts_with_its_base():
    derived = type("Derived", (Mixed,), {"_fields_": [("last", c.c_char)]})
    module = ll.Module()
    assert cabi.size_of(module, derived) == c.sizeof(derived)
    assert [cabi.offset_of(module, derived, name) for name in ("m1", "last")] == [4, 12]
    assert cabi.ir_type(module, type("Alias", (Mixed,), {})) == cabi.ir_type(module, Mixed)


def derived(base, *types, **settings):
    fields = [(f"d{index}", type) for index, type in enumerate(types)]
    return type("Derived", (base,), {**settings, **({"_fields_": fields} if fields else {})})


@pytest.mark.parametrize(
    "c_type",
    [
        derived(record(c.c_double), c.c_char, c.c_int, _pack_=1, _layout_="ms"),
        derived(record(c.c_double, c.c_char), c.c_char, c.c_int64, _pack_=2, _layout_="ms"),
        derived(record(c.c_char, c.c_int, _pack_=1, _layout_="ms"), c.c_char, c.c_double),
        derived(record(c.c_char, c.c_int, _pack_=1, _layout_="ms"), c.c_double, _pack_=0),
        derived(record(c.c_char, c.c_int), _pack_=1, _layout_="ms"),
        derived(derived(Mixed, _pack_=1, _layout_="ms"), c.c_char, c.c_double),
    ],
    ids=range(6),
)
def test_packing_and_deriving_lay_a_struct_out_as_ctypes_does(c_type):
    module, names = (
        ll.Module(),
        [name for name in dir(c_type) if name[0] in "md" and name[1:].isdigit()],
    )
    ours = [cabi.offset_of(module, c_type, name) for name in names]
    assert ours == [getattr(c_type, name).offset for name in names]
    assert cabi.align_of(module, c_type) == c.alignment(c_type)
    in_ir = ll.Target().layout.size_of(cabi.ir_type(module, c_type))
    assert cabi.size_of(module, c_type) == in_ir == c.sizeof(c_type)


def test_a_pack_that_comes_too_late_for_ctypes_is_refused():
    late = record(c.c_char, c.c_int)
    late._pack_ = 1
    with refused(module := ll.Module(), "does not lay it out as C does"):
        cabi.size_of(module, late)


@pytest.mark.parametrize(
    ("triple", "opcode"),
    [("aarch64-linux-gnu", "zext"), ("arm64-apple-macosx", "sext"), ("x86_64-linux-gnu", "sext")],
)
def test_char_has_the_sign_of_the_target(triple, opcode):
    b, char = start(ll.void, i8, module=ll.Module(target=triple))
    show = cabi.declare(b.module, "show", None, [c.c_int], vararg=True)
    assert show.call(b, [1, char], vararg_types=[c.c_char]).args[1].opcode == opcode


def test_macos_passes_a_union_with_a_long_double_in_registers():
    either = record(c.c_longdouble, c.c_int64, kind=c.Union)
    on_macos, on_linux = (
        cabi.Signature(ll.Module(target=triple), None, [either]).function_type.params
        for triple in ("x86_64-apple-macosx", "x86_64-linux-gnu")
    )
    assert (on_macos, on_linux) == ((i64, f64), (ptr,))


def nested(depth, width=1, kind=c.Structure):
    type = c.c_int
    for _ in range(depth):
        type = record(*[type] * width, kind=kind)
    return type


def test_unions_that_share_members_are_lowered_once():
    function = cabi.declare(
        ll.Module(target="x86_64-linux-gnu"), "g", None, [nested(60, 2, c.Union)]
    )
    assert function.function.function_type.params == (i32,)


@pytest.mark.parametrize(
    ("c_type", "message"),
    [
        (type("Bits", (c.Structure,), {"_fields_": [("low", c.c_int, 3)]}), "low is a bit-field"),
        (record(), "no fields"),
        (c.Structure, "no fields"),
        (record(c.c_int, c.c_int * 0), "no elements"),
        (record(c.c_int, kind=c.BigEndianStructure), "byte order"),
        (c.c_int.__ctype_be__, "swapped"),
        (ll.StructType(None, name="opaque"), "no fields"),
        (ll.VectorType(f32, 4), "none of the C types"),
        (ll.IntType(24), "none of the C types"),
        (cabi.ir_type(ll.Module(), Either), "give the ctypes Union"),
        (int, "neither a ctypes type"),
        (c.c_int(3), "neither a ctypes type"),
        (None, "neither a ctypes type"),
        (nested(150), "nested more than"),
    ],
    ids=range(14),
)
def test_types_that_cannot_be_lowered(c_type, message):
    module = ll.Module()
    with refused(module, message):
        cabi.declare(module, "g", None, [c_type])


@pytest.mark.parametrize(
    "triple",
    [
        "riscv32-linux-gnu",
        "i686-linux-gnu",
        "wasm64-unknown-unknown",
        "wasm32-linux-muslwali",
        "x86_64-linux-gnux32",
        "aarch64-pc-windows-msvc",
        "aarch64_be-linux-gnu",
    ],
)
def test_other_targets_raise(triple):
    module = ll.Module(target=triple)
    with refused(module, "does not know how C passes", ll.CompileError):
        cabi.declare(module, "g", None, [c.c_int])


def test_a_stack_in_another_address_space_raises():
    module = ll.Module()
    module.data_layout = "e-A5"
    with refused(module, "address space of its own", ll.CompileError):
        cabi.declare(module, "g", None, [c.c_int])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda g, b, n: g.call(b, [(1, 2)]), "at least 2 arguments but got 1"),
        (lambda g, b, n: g.call(b, [n, n]), "argument 1 must be .* or its address"),
        (lambda g, b, n: g.call(b, [(1, 2), 70000]), "does not fit"),
        (lambda g, b, n: g.call(b, [(1, 2), start(ll.void, i16)[1]]), "another function"),
        (lambda g, b, n: g.call(b, [(1, 2), n, 3]), "ll.const"),
        (lambda g, b, n: g.call(b, [(1, 2), n, n]), "sext or zext"),
        (lambda g, b, n: g.call(b, [(1, 2), n, n], vararg_types=[]), "but 0 vararg_types"),
        (lambda g, b, n: g.call(b, [(1, 2), n], into=ll.Null(ptr)), "returns void"),
        (lambda g, b, n: g.call(b, [(1, 2), n], name=5), "name"),
        (lambda g, b, n: g.call(None, []), "expected a Builder"),
        (lambda g, b, n: cabi.declare(b.module, "h", c.c_int * 2), "cannot return an array"),
        on_x86(
            lambda g, b, n: cabi.declare(b.module, "g", None, [Pair, c.c_uint16], vararg=1),
            "signext",
        ),
        (lambda g, b, n: cabi.define(b.module, "f", None, [i16]), "defined already"),
    ],
)
def test_mistakes_change_nothing(mistake, message):
    b, n = start(ll.void, i16)
    g = cabi.declare(b.module, "g", None, [Pair, c.c_short], vararg=True)
    with refused(b.module, message):
        mistake(g, b, n)
