"""Python's objects, the GIL, and cffi's pointers."""

import ctypes
import gc
import sys
from ctypes import py_object

import cffi
import pytest

import llforge as ll
from llforge import i32, i64, ptr
from tests.support.jit import c_module, c_object, calling, jit_of, returning
from tests.support.tools import run_tool

HELD = "int PyGILState_Check(void); int held(void) { return PyGILState_Check(); }"
APPLY = "int apply(int (*function)(void)) { return function(); }"
SAME = "define ptr @same(ptr %p) { ret ptr %p }"
CHECK = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value


def test_arguments_are_borrowed_and_a_result_is_new():
    jit = jit_of("""
        declare ptr @PyNumber_Add(ptr, ptr)
        define ptr @add(ptr %x, ptr %y) { %z = call ptr @PyNumber_Add(ptr %x, ptr %y)  ret ptr %z }""")
    add, item = jit.function("add", [py_object] * 2, py_object), object()
    for function in (add, add.ctypes):
        left = [item]
        counts = sys.getrefcount(item), sys.getrefcount(left)
        assert function(left, py_object([None])) == [item, None]
        assert (sys.getrefcount(item), sys.getrefcount(left)) == counts
        with pytest.raises(TypeError, match="unsupported operand"):
            function(None, 1)


def test_null_without_an_error():
    with pytest.raises(ll.Error, match="returned null for an object, and set no error"):
        jit_of(SAME).function("same", [ptr], py_object)(None)


def test_an_error_that_is_left_set_is_raised():
    with pytest.raises(TypeError, match="cannot be interpreted as an integer"):
        ll.JIT().function("PyLong_AsLong", [py_object], i64)("text")


def test_a_py_object_for_a_pointer_is_the_object():
    same, thing = jit_of(SAME)["same"], [1]
    assert (same(py_object(thing)), same(py_object())) == (id(thing), 0)


@pytest.mark.parametrize("options", [{}, {"lazy": True}, {"replaceable": True}, {"optimize": 2}])
def test_code_that_can_reach_the_api_keeps_the_gil(options):
    source = (
        HELD + "static int (*table[])(void) = {held}; int i; int f(void) { return table[i](); }"
    )
    jit = ll.JIT()
    jit.add(calling("outer", "held"), **options)
    jit.add(c_module(source), **options)
    assert [jit[name]() for name in ("held", "f", "outer")] == [1, 1, 1]
    assert jit["outer"].ctypes() == 1
    assert [jit.function("held", gil=gil)() for gil in (False, True)] == [0, 1]
    assert jit.function("held", gil=False).ctypes() == 0


def test_other_code_releases_it(tmp_path):
    spy = f"int spied(void) {{ return ((int (*)(void)){CHECK}L)(); }}"
    run_tool("clang", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "spy.so", stdin=spy)
    jit = jit_of(c_module(HELD + "int spied(void); int spy(void) { return spied(); }"))
    jit.load_library(tmp_path / "spy.so")
    jit.add(calling("other", "spied"))
    assert [jit[name]() for name in ("held", "spy", "other")] == [1, 0, 0]
    assert jit.function("spy", gil=True)() == 1


@pytest.mark.parametrize("way", ["object", "library", "address", "ctypes", "another JIT"])
def test_through_other_sources_of_symbols(way, tmp_path):
    jit = jit_of(calling("outer", "held"))
    if way == "object":
        jit.add_object(c_object(HELD, "-fPIC"))
    elif way == "library":
        run_tool("clang", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "held.so", stdin=HELD)
        jit.load_library(tmp_path / "held.so")
    else:
        other = jit_of(c_module(HELD))["held"].ctypes
        ways = {"address": CHECK, "ctypes": ctypes.pythonapi.PyGILState_Check}
        jit.define("held", ways.get(way, other))
    assert (jit["outer"](), jit["held"]()) == (1, 1)


def test_through_a_later_replacement():
    jit = jit_of(returning("held", 5), replaceable=True)
    jit.add(calling("middle", "held"))
    jit.add(calling("outer", "middle"))
    jit.add(c_module(HELD.replace("held", "unrelated")))
    outer, held, pointer = jit["outer"], jit["held"], jit["outer"].ctypes
    jit.add(c_module(HELD))
    assert (outer(), held(), pointer()) == (1, 1, 1)


def test_not_in_the_middle_of_a_call():
    jit = jit_of(returning("held", 5), replaceable=True)
    jit.add(c_module("int held(void); void swap(void); int f(void) { swap(); return held(); }"))
    jit.define("swap", lambda: jit.add(c_module(HELD)))
    with pytest.raises(ll.LinkError, match="once the call has ended"):
        jit["f"]()
    assert jit["held"]() == 5


def test_through_a_pointer():
    jit = jit_of(c_module(APPLY))
    apply = jit["apply"]
    assert apply(CHECK) == 0
    assert apply(jit_of(c_module(HELD))["held"]) == 1
    assert apply(ctypes.pythonapi.PyGILState_Check) == 1
    jit.add(c_module(HELD))
    assert apply(jit.address("held")) == 1


def test_constructors_and_destructors():
    seen = []
    jit = jit_of(
        c_module("""int PyGILState_Check(void); void note(int);
        __attribute__((constructor, destructor)) void look(void) { note(PyGILState_Check()); }""")
    )
    jit.define("note", seen.append)
    jit.address("look")
    jit.close()
    assert seen == [1, 1]


def test_gil_is_a_bool():
    with pytest.raises(ll.OperandError, match="True, False or None"):
        jit_of(SAME).function("same", gil="no")


def test_cffi_pointers_are_taken_where_those_of_ctypes_are():
    ffi = cffi.FFI()
    jit = jit_of(
        c_module(f"""{APPLY} int *place, *fetch(void), answer(void); extern int outside;
        int at(int *values, int n) {{ return values[n]; }}
        int sum(void) {{ return *place + outside + answer() + *fetch(); }}""")
    )
    values, answer = ffi.new("int[]", [1, 20, 300]), ffi.callback("int(void)", lambda: 4000)
    jit.define("outside", values + 1)
    jit.define("answer", answer)
    jit.define("fetch", lambda: (ffi.new("int *", 50000), gc.collect())[0])
    jit.variable("place").value = values
    assert (jit["at"](values, 2), jit["at"](values + 1, 0)) == (300, 20)
    assert (jit["apply"](answer), jit["sum"]()) == (4000, 54021)
    assert jit_of(SAME)["same"](ffi.NULL) == 0
    for number in (ffi.cast("int", 1), ffi.cast("double", 1)):
        with pytest.raises(ll.OperandError, match="expected an address"):
            jit_of(SAME)["same"](number)
    assert jit.function("at", [ptr, i32])(ffi.from_buffer(bytearray(b"\7\0\0\0")), 0) == 7
