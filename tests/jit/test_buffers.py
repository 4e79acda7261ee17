"""A buffer is checked for its items, its alignment and whether it may be written."""

import ctypes

import numpy as np
import pytest

import llforge as ll
from llforge import ArrayType, StructType, VectorType, f32, f64, i8, i16, i32, i64, ptr
from tests.support.jit import c_module
from tests.support.modules import compiled

ADDRESS = "define ptr @f(ptr %p) { ret ptr %p }"
MIXED = StructType([i8, f64, i16])


def fields(*types, align=True):
    return np.dtype([(f"x{n}", type) for n, type in enumerate(types)], align=align)


def c_struct(*types):
    members = {"_fields_": [(f"x{n}", type) for n, type in enumerate(types)]}
    return (type("S", (ctypes.Structure,), members) * 2)()


@pytest.fixture(scope="module")
def taking():
    jit = compiled(ADDRESS)
    return lambda element: jit.function("f", [ll.Buffer(element)])


@pytest.mark.parametrize(
    ("element", "items"),
    [
        (MIXED, fields("i1", "f8", "i2")),
        (MIXED, "V24"),
        (MIXED, c_struct(ctypes.c_int8, ctypes.c_double, ctypes.c_int16)),
        (StructType([i8, f64], packed=True), fields("i1", "f8", align=False)),
        (StructType([i8, ArrayType(i8, 3), i32]), fields("?", "u4")),
        (StructType([f64, f64]), "c16"),
        (StructType([MIXED, i32]), fields(fields("i1", "f8", "i2"), "i4")),
        (StructType([ptr, i64]), c_struct(ctypes.POINTER(ctypes.c_int), ctypes.c_long)),
        (ArrayType(f32, 6), [("matrix", "f4", (2, 3))]),
        (ArrayType(i8, 5), "S5"),
        (VectorType(f32, 3), [("v", "f4", 4)]),
        (ll.bf16, "u2"),
    ],
)
def test_items_that_fit(taking, element, items):
    buffer = items if isinstance(items, ctypes.Array) else np.zeros(2, items)
    assert taking(element)(buffer) == np.frombuffer(buffer, "u1").ctypes.data


@pytest.mark.parametrize(
    ("element", "items"),
    [
        (StructType([i32, i32]), "f8"),
        (StructType([i32, i32]), "i8"),
        (StructType([i32, f32]), fields("f4", "i4")),
        (StructType([i32, i32]), fields(">i4", ">i4")),
        (ll.Unsigned(StructType([i32, i32])), fields("i4", "i4")),
        (StructType([i8, i32]), {"names": ["a", "b"], "formats": ["i1", "i4"], "itemsize": 8}),
        (MIXED, c_struct(ctypes.c_int8, ctypes.c_int64, ctypes.c_int16)),
        (VectorType(i32, 2), "c8"),
        (ArrayType(i8, 8), "f8"),
        (ll.bf16, "f2"),
    ],
)
def test_items_that_do_not(taking, element, items):
    with pytest.raises(ll.OperandError, match="expected a buffer of"):
        taking(element)(items if isinstance(items, ctypes.Array) else np.zeros(2, items))


def test_alignment_comes_from_the_items_or_the_ir(taking):
    room = np.zeros(128, "u1")
    start = -room.ctypes.data % 32
    by_ir = compiled("define ptr @f(ptr align 32 %p) { ret ptr %p }")["f"]
    for f in (by_ir, taking(VectorType(f64, 4))):
        assert f(room[start:][:32].view([("v", "f8", 4)])) % 32 == 0
        with pytest.raises(ll.OperandError, match="not aligned to 32 bytes"):
            f(room[start + 16 :][:32].view([("v", "f8", 4)]))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_read_only_memory_is_refused_just_where_the_code_writes(level):
    copy = compiled(c_module("void f(char *to, char *from) { to[1] = from[1]; }", level))["f"]
    target, frozen = bytearray(2), np.ones(2, "u1")
    frozen.flags.writeable = False
    copy(target, frozen)
    assert target == b"\0\1"
    for call, memory in ((copy, frozen), (copy, bytes(2)), (copy.ctypes, bytes(2))):
        with pytest.raises(ll.OperandError, match=r"argument 1 of @f.* writable"):
            call(memory, b"ab")
