"""Ufuncs, loops over an `Array` and calls with one against numba's; and what the guard costs."""

import ctypes
import time
from contextlib import suppress
from functools import partial

import numba
import numpy as np

import llforge as ll
from benchmarks.bench_jit import SPIN
from benchmarks.harness import Figure, fastest, times
from llforge import f64, i64, ptr, void

_CALLS = 100_000


def _start(name, result, params):
    function = ll.Module(target=ll.Target.host()).add_function(
        name, ll.FunctionType(result, params)
    )
    return function, ll.Builder(function.append_block())


def _compile(function):
    return ll.JIT().add(function.module, optimize=3)[function.name]


def _against_numba(work, ours, theirs, most, rounds=200):
    ours, theirs = fastest(ours, theirs, rounds=rounds)
    return Figure(work, ours / theirs, "of numba's time", times(ours, theirs), most=most)


def ufuncs():
    function, b = _start("blend", f64, [f64, f64])
    x, y = function.args
    b.return_(b.fadd(b.fmul(x, x), b.fmul(y, 3.0)))
    contenders = ll.ufunc(function), numba.vectorize(["f8(f8, f8)"])(lambda x, y: x * x + y * 3.0)
    data = np.random.default_rng(0).random((3, 200_000))
    for layout, (x, y, out) in {"contiguous": data[:, :100_000], "strided": data[:, ::2]}.items():
        np.testing.assert_equal(*(each(x, y) for each in contenders))
        runs = [partial(each, x, y, out=out) for each in contenders]
        yield _against_numba(f"A ufunc, {layout}", *runs, most=1.05)


def _stencil(a, out):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            out[i, j] = (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) * 0.25


def stencils():
    function, b = _start("stencil", void, [ptr, ptr])
    a = ll.Array(f64, 2).view(b, function.args[0])
    out = ll.Array(f64, 2, writable=True).view(b, function.args[1])
    with b.for_range(1, b.sub(a.shape[0], 1)) as i, b.for_range(1, b.sub(a.shape[1], 1)) as j:
        total = b.fadd(a.load(b.sub(i, 1), j), a.load(b.add(i, 1), j))
        total = b.fadd(b.fadd(total, a.load(i, b.sub(j, 1))), a.load(i, b.add(j, 1)))
        out.store(b.fmul(total, 0.25), i, j)
    b.return_()
    contenders = _compile(function), numba.njit(_stencil)
    random = np.random.default_rng(0).random
    layouts = {"contiguous": random((2, 300, 300)), "strided": random((2, 600, 900))[:, ::2, ::3]}
    for layout, (a, out) in layouts.items():
        results = []
        for each in contenders:
            out[:] = 0
            each(a, out)
            results.append(out.copy())
        np.testing.assert_equal(*results)
        runs = [partial(each, a, out) for each in contenders]
        yield _against_numba(f"A stencil in two dimensions, {layout}", *runs, most=1.05)


def _repeat(function, *args):
    for _ in range(_CALLS):
        function(*args)


def calls():
    function, b = _start("total", f64, [ptr])
    a, total = ll.Array(f64).view(b, function.args[0]), b.variable(f64, 0)
    with b.for_range(0, a.shape[0]) as i:
        b.store(b.fadd(b.load(f64, total), a.load(i)), total)
    b.return_(b.load(f64, total))
    contenders, array = (_compile(function), numba.njit(lambda a: a.sum())), np.ones(4)
    assert [each(array) for each in contenders] == [4, 4]
    runs = [partial(_repeat, each, array) for each in contenders]
    yield _against_numba("A call with an array", *runs, most=1, rounds=25)


def guard():
    jit = ll.JIT()
    jit.add(ll.parse(SPIN))
    bare = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(jit.address("spin"))
    timed = jit.function("spin", [i64], timeout=60)
    ours, theirs = fastest(partial(timed, 10**7), partial(bare, 10**7), rounds=25)
    work = "A loop under the guard and a timeout"
    yield Figure(work, ours / theirs, "of its time with neither", times(ours, theirs), most=1.01)

    limited, delays = jit.function("spin", timeout=0.02), []
    for _ in range(50):
        start = time.perf_counter()
        with suppress(ll.TrapError):
            limited(2**62)
        delays.append(time.perf_counter() - start - 0.02)
    yield Figure("A timeout, at worst", max(delays) * 1000, "ms late", most=50)


def measure():
    for part in (ufuncs, stencils, calls, guard):
        yield from part()
