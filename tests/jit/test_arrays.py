"""`Array`, against NumPy."""

import array
import ctypes
import gc
import weakref
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import llforge as ll
from llforge import f64, i8, i32, i64, ptr, void
from tests.support.arrays import TYPES, seeded, shapes, strided
from tests.support.jit import c_module, jit_of, start_function
from tests.support.tools import run_python


class Tensor:
    """Speaks DLPack alone, with NumPy's own tensors."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldTensor(Tensor):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


def copying(element, ndim, checked=False):
    """`copy(source, target)`, element by element."""
    function, b = start_function("copy", void, [ptr, ptr])
    source = ll.Array(element, ndim).view(b, function.args[0], checked)
    target = ll.Array(element, ndim, writable=True).view(b, function.args[1], checked)
    with ExitStack() as loops:
        index = [loops.enter_context(b.for_range(0, length)) for length in source.shape]
        target.store(source.load(*index), *index)
    b.return_()
    return function.module


@cache
def copier(element, ndim=1, checked=False):
    return jit_of(copying(element, ndim, checked), optimize=3)["copy"]


@seeded
@given(st.data(), shapes(0, 4), st.sampled_from(list(TYPES)), st.booleans())
def test_any_strides_and_broadcasts(data, shape, dtype, checked):
    stretched = [data.draw(st.sampled_from([length, length, 1])) for length in shape]
    source, target = data.draw(strided(stretched, dtype)), data.draw(strided(shape, dtype))
    if stretched != shape:
        source = np.broadcast_to(source, shape)
    ways = [
        lambda a: a,
        memoryview,
        *[Tensor] * (np.__version__ >= "2.1" or source.flags.writeable),
    ]
    wrap = data.draw(st.sampled_from(ways))
    expected = target.base.copy() if target.base is not None else None
    copier(TYPES[dtype], len(shape), checked)(wrap(source), wrap(target))
    np.testing.assert_array_equal(target, source)
    if expected is not None:
        assert np.count_nonzero(expected != target.base) <= target.size


def test_the_descriptor_as_c_reads_it():
    source = """struct array { char *data; long shape[2], strides[2]; };
    void read(struct array *a, long *out) { __builtin_memcpy(out, a, sizeof *a); }"""
    read = jit_of(c_module(source)).function("read", [ll.Array(i32, 2), ptr])
    a, out = np.zeros((6, 8), "i4")[::-2, 1::3], np.zeros(5, "i8")
    for given_as in (a, a, Tensor(a), OldTensor(a)):
        read(given_as, out)
        assert out.tolist() == [a.ctypes.data, *a.shape, *a.strides]


def test_other_buffers():
    target = (ctypes.c_double * 3 * 2)()
    copier(f64, 2)(memoryview(array.array("d", range(6))).cast("B").cast("d", [2, 3]), target)
    assert [list(row) for row in target] == [[0, 1, 2], [3, 4, 5]]
    copier(i8)(b"abc", target := bytearray(3))
    assert target == b"abc"


def test_fields_of_records_and_complex_numbers():
    records = np.zeros(4, [("tag", "i8"), ("z", "c16")])
    copier(ll.StructType([f64, f64], name="complex"))(np.arange(4) * (1 + 2j), records["z"])
    assert records.tolist() == [(0, n + 2j * n) for n in range(4)]


def test_many_dimensions_and_arrays():
    function, b = start_function("f", f64, [ptr] * 3)
    views = [ll.Array(f64, 20).view(b, arg) for arg in function.args]
    b.return_(
        b.fsub(b.fsub(*(view.load(*[0] * 20) for view in views[:2])), views[2].load(*[0] * 20))
    )
    assert jit_of(function.module)["f"](*(np.full([1] * 20, x) for x in (9.0, 2.0, 1.0))) == 6


@pytest.mark.parametrize("index_type", [i8, i64, ll.i128])
def test_checked_indices(index_type):
    function, b = start_function("at", f64, [ptr, index_type, index_type])
    a = ll.Array(f64, 2).view(b, function.args[0], checked=True)
    b.return_(b.load(f64, a.address(*function.args[1:])))
    at, values = jit_of(function.module, optimize=2)["at"], np.arange(6.0).reshape(2, 3)
    assert at(values, 1, 2) == 5
    far = 2 ** (index_type.bits - 2)
    for row, column, axis in [(2, 0, 0), (0, 3, 1), (-1, 0, 0), (0, -1, 1), (far, 0, 0)]:
        with pytest.raises(IndexError, match=f"axis {axis}"):
            at(values, row, column)


class Elsewhere(Tensor):
    def __init__(self):
        self.__dlpack__, self.__dlpack_device__ = None, lambda: (2, 0)


def read_only(a):
    a.flags.writeable = False
    return a


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (np.zeros(2, "f4"), "array of double, but this one holds float32"),
        (np.zeros(2, "i8"), "holds int64"),
        (np.zeros(2, object), "holds object"),
        (np.zeros(2, "M8[s]"), "cannot be shared"),
        (np.zeros(2, np.dtype("f8").newbyteorder()), "byte order"),
        (np.zeros((2, 1)), "rank 1 .* has 2 dimensions"),
        (np.zeros(17, "u1")[1:].view("f8"), "not aligned to 8"),
        (np.zeros(2, "f8,i4")["f0"], "not aligned to 8"),
        (read_only(np.zeros(2)), "read-only"),
        (np.broadcast_arrays(np.zeros(1), np.zeros(2))[0], "read-only"),
        (Tensor(read_only(np.zeros(2))), "read-?only"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "masked"),
        (Tensor(np.zeros(2, "f4")), "holds"),
        (Tensor(np.zeros((2, 2))), "2 dimensions"),
        (Elsewhere(), r"another device \(CUDA"),
        ([1.0, 2.0], "expected an array"),
        (None, "expected an array"),
    ],
)
def test_bad_arrays_are_refused(bad, reason):
    copy = copier(f64)
    copy(np.ones(2), np.ones(2))
    for _ in range(2):
        with pytest.raises(ll.OperandError, match=f"argument 2 of @copy: .*{reason}"):
            copy(np.ones(2), bad)


def test_a_tensor_is_let_go_after_the_call():
    a = np.zeros(2)
    alive = weakref.ref(a)
    copier(f64)(Tensor(a), OldTensor(a))
    del a
    gc.collect()
    assert alive() is None


def test_a_usage_must_fit_the_view():
    jit = jit_of(copying(f64, 1))
    for wrong in (ll.Array(f64, 2), ll.Array(i64), ll.Buffer(f64)):
        with pytest.raises(
            ll.OperandError, match="views parameter 1 of @copy as an array of double"
        ):
            jit.function("copy", [wrong, None])
    with pytest.raises(ll.OperandError, match="read-only"):
        jit.function("copy", [ll.Array(f64)] * 2)(np.ones(1), read_only(np.ones(1)))
    source, target = np.ones(2), np.zeros(2)
    own = np.array([source.ctypes.data, 2, 8])
    jit.function("copy", [ptr, None])(own, target)
    assert target.tolist() == [1, 1]


def test_mistakes_in_building_change_nothing():
    function, b = start_function("f", void, [ptr, f64])
    a = ll.Array(f64, writable=True).view(b, function.args[0], checked=True)
    fixed, before = ll.Array(f64).view(b, function.args[0]), str(function.module)
    for mistake, reason in [
        (lambda: a.load(0, 0), "1 dimension needs as many"),
        (lambda: a.load(function.args[1]), "an index is an integer"),
        (lambda: a.store(function.args[0], 0), "holds double, not ptr"),
        (lambda: fixed.store(1, 0), "writable=True"),
        (lambda: ll.Array(f64).view(b, function.args[1]), "is a ptr"),
        (lambda: ll.Array(void), "cannot hold"),
        (lambda: ll.Array(f64, -1), "ndim"),
    ]:
        with pytest.raises(ll.OperandError, match=reason):
            mistake()
        assert str(function.module) == before


def test_loops_are_vectorised_for_contiguous_rows():
    module = copying(ll.f32, 2)
    result = ll.optimize(module, level=3, target=ll.Target.host(), remarks="loop-vectorize")
    assert "Vectorized" in [remark.name for remark in result.remarks]


def test_numpy_is_optional():
    script = """
        import sys
        sys.modules["numpy"] = None
        import array, llforge as ll
        m = ll.parse("define i8 @f(ptr %a) { ret i8 1 }  define i8 @g(i8 %x) { ret i8 %x }")
        print(ll.JIT().add(m).function("f", [ll.Array(ll.f64)])(array.array("d", [1])))
        try: ll.ufunc(m.functions["g"])
        except ll.Error as error: print(error)"""
    assert run_python(script).stdout.startswith("1\nufunc needs NumPy")
