"""The example decorator, compared with Python running the same functions."""

import math

import numpy as np
import pytest

from benchmarks.numeric_kernels import mandelbrot, matrix_product
from examples.numeric import compiled

SCALE = 3


def arithmetic(x, y):
    return x // y * 1000 + x % y + (x & y | 1) + abs(-x) ** 2 + min(x, y, 2) * SCALE


def mixed(x, y=2):
    total = 0
    for i in range(x, -x, -y):
        if 0 < i <= 5 or not i % 3 and i != -3:  # noqa: RUF021
            continue
        total += i / 2 if i > 0 else math.floor(math.sqrt(-i) * math.pi)
    return total


def collatz(n):
    steps = 0
    while True:
        if n == 1:
            return steps
        n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1


def smooth(values, out):
    for i in range(len(values)):
        out[i] = (values[i - 1] * 1.0 + values[i]) / 2


@pytest.mark.parametrize(
    ("function", "cases"),
    [
        (arithmetic, [(x, y) for x in (-7, 0, 6, 7) for y in (-3, -1, 2, True)]),
        (mixed, [(0,), (9,), (20, 3), (-8, -1)]),
        (collatz, [(1,), (27,), (np.int32(97),)]),
    ],
)
def test_numbers(function, cases):
    fast = compiled(function)
    assert [fast(*args) for args in cases] == [function(*args) for args in cases]


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i2", "u1"])
def test_arrays(dtype):
    values = np.arange(200, 250).astype(dtype)
    ours, theirs = np.zeros_like(values), np.zeros_like(values)
    assert compiled(smooth)(values, ours) is None
    smooth(values, theirs)
    assert ours.tolist() == theirs.tolist()


def test_the_benchmark_s_kernels():
    ours, theirs = np.zeros((2, 20, 30), np.int64)
    compiled(mandelbrot)(ours, 50)
    mandelbrot(theirs, 50)
    assert ours.tolist() == theirs.tolist()
    random = np.random.default_rng(0)
    a, b, product = random.random((9, 17)), random.random((17, 33)), np.zeros((9, 33))
    compiled(matrix_product)(a, b, product)
    np.testing.assert_allclose(product, a @ b)


def test_mistakes_raise():
    def listed(x):
        return [x]

    with pytest.raises(SyntaxError, match="not supported") as caught:
        compiled(listed)(1)
    assert (caught.value.filename, caught.value.text) == (__file__, "[x]")
    with pytest.raises(ZeroDivisionError):
        compiled(arithmetic)(1, 0)
    with pytest.raises(ValueError, match="must not be zero"):
        compiled(mixed)(1, y=0)
    with pytest.raises(IndexError):
        compiled(check_bounds=True)(smooth)(np.ones(5), np.ones(4))
    with pytest.raises(ValueError, match="read-only"):
        compiled(smooth)(np.ones(1), np.frombuffer(bytes(8)))
    with pytest.raises(TypeError, match="complex"):
        compiled(smooth)(np.ones(1, complex), np.ones(1))
