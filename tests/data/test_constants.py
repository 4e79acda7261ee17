import array
import math
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

import llforge as ll
from llforge import ArrayType, StructType, VectorType, const, data, f32, f64, i8, i32, i64, ptr
from tests.support.modules import refused, start

CONSTANTS = {
    "i1 true": const(ll.i1, True),
    "i8 -1": const(i8, 255),
    "i200 -803469022129495137770981046170581301261101496891396417650688": const(
        ll.IntType(200), 2**199
    ),
    "double -0.000000e+00": const(f64, -0.0),
    "float 0x7FF8246000000000": ll.ConstantFloat(f32, 0x7FC12300),
    "bfloat 0xR3FC0": const(ll.bf16, 1.5),
    "x86_fp80 0xK3FFFC000000000000000": const(ll.x86_f80, 1.5),
    "fp128 0xL00000000000000003FFF800000000000": const(ll.f128, 1.5),
    "ppc_fp128 0xM3FD55555555555553C75555555555555": const(ll.ppc_f128, Fraction(1, 3)),
    "ptr null": const(ptr, None),
    "i32 undef": ll.Undef(i32),
    "{ i8, ptr } poison": const(StructType([i8, ptr]), [ll.Poison(i8), ll.Poison(ptr)]),
    "[2 x double] zeroinitializer": const(ArrayType(f64, 2), [0, 0.0]),
    '[3 x i8] c"\\C3\\A9\\00"': const(ArrayType(i8, 3), "é\0"),
    "[2 x i32] [i32 -1, i32 2]": const(ArrayType(i32, 2), [2**32 - 1, 2]),
    "[2 x i1] [i1 true, i1 false]": const(ArrayType(ll.i1, 2), np.array([True, False])),
    "[2 x i8] [i8 1, i8 undef]": const(ArrayType(i8, 2), [1, ll.Undef(i8)]),
    "<2 x float> <float 1.000000e+00, float 2.000000e+00>": const(VectorType(f32, 2), [1, 2.0]),
    "<4 x i32> splat (i32 7)": const(VectorType(i32, 4), 7),
    "<2 x i3> splat (i3 1)": const(VectorType(ll.IntType(3), 2), 1),
    "{ i8, [1 x i64] } { i8 1, [1 x i64] [i64 2] }": const(
        StructType([i8, ArrayType(i64, 1)]), [1, [2]]
    ),
    "ptr inttoptr (i64 16 to ptr)": const(ptr, data.IntToPtr(const(i64, 16), ptr)),
}


@pytest.mark.parametrize(("text", "constant"), CONSTANTS.items(), ids=range(len(CONSTANTS)))
def test_constant_is_what_llvm_parses_and_prints(text, constant):
    parsed = ll.parse(f"@g = global {text}").globals["g"]
    assert parsed.initializer == constant
    assert str(ll.Module().add_global("g", constant.type, constant)) == str(parsed)
    assert eval(repr(constant), vars(data)) == constant


def test_constants_that_no_global_can_hold():
    splat = const(VectorType(i32, 2, scalable=True), 3)
    (b,) = start()
    for constant, text in [(splat, "splat (i32 3)"), (ll.Null(ll.token), "token none")]:
        frozen = b.freeze(constant)
        assert text in str(frozen)
        assert frozen.operands[0] == constant


def test_signed_and_unsigned():
    assert (const(i8, -1).signed, const(i8, -1).unsigned) == (-1, 255)
    assert (const(ll.i1, 1).signed, const(ll.i1, -1).unsigned) == (-1, 1)
    assert const(i8, -128) == const(i8, 128)


def test_integer_read_from_ir_is_signed_and_unsigned():
    read = ll.parse("@g = global i8 -1").globals["g"].initializer
    assert (read.signed, read.unsigned) == (-1, 255)


def test_nan_keeps_its_payload():
    nan = ll.ConstantFloat(f64, 0xFFFC000020000001)
    assert (const(f64, nan.value), const(f32, nan.value).bits) == (nan, 0xFFE00001)


def test_bits_of_floats_that_python_lacks():
    bits = [const(type, 1.5).bits for type in (ll.bf16, ll.x86_f80, ll.f128)]
    assert bits == [0x3FC0, 0x3FFFC000000000000000, 0x3FFF8 << 4 * 27]


def test_floats_round_as_the_hardware_does():
    generator = random.Random(1)
    for _ in range(3000):
        number = generator.uniform(-1, 1) * 2.0 ** generator.randint(-160, 15)
        for type, code, bits in ((ll.f16, "e", "H"), (f32, "f", "I"), (f64, "d", "Q")):
            packed = struct.pack(code, number)
            assert const(type, number).bits == struct.unpack(bits, packed)[0]
            assert const(type, number).value == struct.unpack(code, packed)[0]
        assert {const(t, number).value for t in (ll.x86_f80, ll.f128, ll.ppc_f128)} == {number}
    assert const(ll.x86_f80, -math.inf).value == -math.inf
    assert math.isnan(const(ll.bf16, math.nan).value)


@pytest.mark.parametrize(
    "values",
    [
        np.arange(6, dtype=np.int32),
        np.arange(6, dtype=np.uint8),
        np.arange(6, dtype=">i4"),
        np.repeat(np.arange(6, dtype=np.int32), 2)[::2],
        array.array("i", range(6)),
        range(6),
    ],
    ids=["int32", "uint8", "big-endian", "strided", "array", "range"],
)
def test_buffers_give_their_numbers(values):
    assert [e.value for e in const(ArrayType(i32, 6), values).elements] == [0, 1, 2, 3, 4, 5]


def test_matrix_from_numpy():
    type = ArrayType(ArrayType(f64, 2), 3)
    matrix = np.arange(6.0).reshape(2, 3).T
    assert const(type, matrix) == const(type, [[0.0, 3.0], [1.0, 4.0], [2.0, 5.0]])


@pytest.mark.parametrize(
    ("type", "value", "reason"),
    [
        (i32, 2**32 + 5, "4294967301 does not fit i32"),
        (i8, -129, "does not fit i8"),
        (i32, 1.5, "needs an integer"),
        (f32, 1e300, "too large for float"),
        (f64, "1", "needs a number"),
        (ptr, 5, "inttoptr"),
        (ptr, 0, r"ll.const\(ptr, None\) for null"),
        (i32, data.Trunc(data.PtrToInt(ll.Null(ptr), i64), i32), r"ll.const\(type, PtrToInt"),
        (ll.void, None, "cannot be of type void"),
        (ArrayType(i8, 2), b"abc", "has 2 elements, but 3"),
        (ArrayType(i32, 2), np.ones(2), "needs an integer"),
        (ArrayType(i8, 1), np.array([300]), "300 does not fit i8"),
        (ArrayType(i8, 1), 3, "needs a sequence"),
        (StructType([i8]), [const(i32, 1)], "expected a constant of type i8"),
        (VectorType(i64, 10**9), 1, "length of a splat"),
        (i32, data.Mul(const(i32, 1), 2), "no constant mul"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_does_not_fit_is_refused(type, value, reason):
    with pytest.raises(ll.OperandError, match=reason):
        const(type, value)


def test_constants_of_globals_are_handles_with_data():
    module = ll.parse("""
        @a = global [4 x i32] zeroinitializer
        define void @f() {
          br label %next
        next:
          ret void
        }""")
    a, f = module.globals["a"], module.functions["f"]
    past = data.GetElementPtr(i8, a, [const(i64, 12)], inbounds=True)
    cases = {
        "getelementptr inbounds inrange(-12, 4) (i8, ptr @a, i64 12)": ll.ConstantExpr(
            ptr, past, (-12, 4)
        ),
        "blockaddress(@f, %next)": ll.BlockAddress(f, f.blocks["next"]),
        "dso_local_equivalent @f": ll.DSOLocalEquivalent(f),
        "no_cfi @f": ll.NoCFI(f),
        "ptrauth (ptr @f, i32 2, i64 9, ptr @a)": ll.PtrAuth(f, 2, 9, a),
        "{ ptr @f, i8 1 }": const(StructType([ptr, i8]), [f, 1]),
    }
    for text, constant in cases.items():
        holder = module.add_global("", constant.type, constant)
        assert str(holder).endswith(text)
        assert (holder.initializer.data, holder.initializer.users) == (constant, (holder,))
    assert list(module.globals[1].initializer.operands) == [a, const(i64, 12)]
    module.verify()


def test_nested_expression_is_what_llvm_parses():
    module = ll.parse("""
        @a = external global i8
        @b = external global i8
        @parsed = global i32 trunc (i64 sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @b to i64)) to i32)
    """)
    a, b, parsed = module.globals
    distance = const(i64, data.Sub(*(const(i64, data.PtrToInt(g, i64)) for g in (a, b))))
    made = module.add_global("made", i32, data.Trunc(distance, i32))
    assert made.initializer == parsed.initializer
    assert made.initializer.operands[0].data.opcode == "sub"


def test_constant_cannot_hold_what_is_computed():
    b, p = start(ll.void, ptr)
    with refused(b.module, "expected a constant, but %a is computed in @f"):
        b.module.add_global("g", ArrayType(ptr, 1), [p])
    with refused(b.module, "gives i64, not i32"):
        b.module.add_global("g", i32, data.PtrToInt(b.function, i64))
