"""JIT code against clang's, on several threads, from the cache, and its memory over time."""

import ctypes
import gc
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

import llforge as ll
from benchmarks.harness import Figure, fastest, large_bitcode, times
from llforge import f64, i64
from tests.support.tools import run_tool

KERNELS = """
double dot(const double *x, const double *y, long n) {
  #pragma clang fp reassociate(on) contract(fast)
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}
void stencil(const double *restrict x, double *restrict y, long n) {
  for (long i = 1; i < n - 1; i++) y[i] = (x[i - 1] + x[i] + x[i + 1]) * 0.25;
}
"""

# The same kernels, as a front end would write them.
KERNELS_IR = """
define double @dot(ptr %x, ptr %y, i64 %n) {
entry:
  br label %test
test:
  %i = phi i64 [0, %entry], [%next, %body]
  %sum = phi double [0.0, %entry], [%more, %body]
  %goes_on = icmp slt i64 %i, %n
  br i1 %goes_on, label %body, label %done
body:
  %at_x = getelementptr inbounds double, ptr %x, i64 %i
  %at_y = getelementptr inbounds double, ptr %y, i64 %i
  %a = load double, ptr %at_x
  %b = load double, ptr %at_y
  %product = fmul reassoc contract double %a, %b
  %more = fadd reassoc contract double %sum, %product
  %next = add nsw i64 %i, 1
  br label %test
done:
  ret double %sum
}
define void @stencil(ptr noalias %x, ptr noalias %y, i64 %n) {
entry:
  %last = sub nsw i64 %n, 1
  br label %test
test:
  %i = phi i64 [1, %entry], [%next, %body]
  %goes_on = icmp slt i64 %i, %last
  br i1 %goes_on, label %body, label %done
body:
  %previous = sub nsw i64 %i, 1
  %next = add nsw i64 %i, 1
  %at_left = getelementptr inbounds double, ptr %x, i64 %previous
  %at_middle = getelementptr inbounds double, ptr %x, i64 %i
  %at_right = getelementptr inbounds double, ptr %x, i64 %next
  %left = load double, ptr %at_left
  %middle = load double, ptr %at_middle
  %right = load double, ptr %at_right
  %two = fadd double %left, %middle
  %three = fadd double %two, %right
  %mean = fmul double %three, 0.25
  %at_y = getelementptr inbounds double, ptr %y, i64 %i
  store double %mean, ptr %at_y
  br label %test
done:
  ret void
}
"""

SPIN = """
define i64 @spin(i64 %n) {
entry:
  br label %loop
loop:
  %left = phi i64 [%n, %entry], [%fewer, %loop]
  %state = phi i64 [3, %entry], [%mixed, %loop]
  %square = mul i64 %state, %state
  %mixed = xor i64 %square, %left
  %fewer = sub i64 %left, 1
  %done = icmp eq i64 %fewer, 0
  br i1 %done, label %end, label %loop
end:
  ret i64 %mixed
}
"""


def kernels(folder):
    import numpy as np

    module = ll.parse(KERNELS_IR)
    ll.optimize(module, level=3, target=ll.Target.host())
    jit = ll.JIT()
    jit.add(module)
    flags = ["-O3", "-march=native", "-shared", "-fPIC", "-x", "c", "-"]
    run_tool("clang", *flags, "-o", folder / "kernels.so", stdin=KERNELS)
    library = ctypes.CDLL(str(folder / "kernels.so"))

    count = 200_000
    x, y = np.random.default_rng(0).random((2, count))
    for name, result in (("dot", ctypes.c_double), ("stencil", None)):
        ours = jit.function(name, [ll.Buffer(f64), ll.Buffer(f64, writable=True), i64])
        pointer = ctypes.c_void_p
        theirs = ctypes.CFUNCTYPE(result, pointer, pointer, ctypes.c_long)((name, library))
        calls = partial(ours, x, y, count), partial(theirs, x.ctypes.data, y.ctypes.data, count)
        assert np.allclose(*[(call() or 0, y.sum()) for call in calls])
        mine, clangs = fastest(*(partial(repeat, call, 50) for call in calls), rounds=40)
        detail = times(mine / 50, clangs / 50)
        yield Figure(
            f"JIT {name}, against clang -O3", mine / clangs, "of its time", detail, most=1.05
        )


def repeat(call, count):
    for _ in range(count):
        call()


def threads():
    jit = ll.JIT()
    jit.add(ll.parse(SPIN))
    work = partial(jit["spin"], 100_000_000)

    def side_by_side():
        other = threading.Thread(target=work)
        other.start()
        work()
        other.join()

    two, one = fastest(side_by_side, partial(repeat, work, 2))
    return Figure("JIT code on two threads", one / two, "times as fast", times(two, one), least=1.7)


def cache_hit(folder):
    module = ll.parse(large_bitcode())

    def add(cache):
        jit = ll.JIT(cache=cache)
        jit.add(module)
        return jit

    add(folder / "cache")
    hit, compiling = fastest(partial(add, folder / "cache"), partial(add, None), rounds=3)
    detail = times(hit, compiling)
    return Figure("Large module from the cache", compiling / hit, "times as fast", detail, least=20)


def resident_bytes():
    """Count this process and its workers."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children()]:
        with suppress(psutil.NoSuchProcess):  # A worker may retire meanwhile.
            total += process.memory_info().rss
    return total


def growth_in_bytes(rounds):
    """Build, compile, call and drop so many different functions, after a few to warm up."""

    def run(numbers):
        for number in numbers:
            module = ll.Module()
            function = module.add_function(f"f{number}", ll.FunctionType(i64, [i64]))
            b = ll.Builder(function.append_block())
            b.ret(b.add(function.args[0], number))
            jit = ll.JIT()
            jit.add(module)
            assert jit[function.name](1) == number + 1
        gc.collect()
        return resident_bytes()

    before = run(range(200))
    return run(range(200, 200 + rounds)) - before


def memory():
    script = "from benchmarks.bench_jit import growth_in_bytes as g; print(g(10_000))"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1])
    work = "Growth over 10,000 rounds of build, JIT, call and drop"
    return Figure(work, max(int(output), 0) / 1e6, "MB", "with the worker's", most=10)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        yield from kernels(Path(folder))
        yield threads()
        yield cache_hit(Path(folder))
    yield memory()
