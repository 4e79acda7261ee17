"""A JIT as a long-lived service. `python -m benchmarks.service MINUTES` prints its memory."""

import random
import sys
import threading
import time
from typing import NamedTuple

import llforge as ll
from benchmarks.bench_jit import resident_bytes

_THREADS = 6

# Its result is right whichever version of @shared it meets, so every call can be checked.
_REQUEST = """
@calls = internal thread_local global i64 0
@zeros = internal global [{room} x i8] zeroinitializer
declare i64 @shared(i64)
declare i32 @atexit(ptr)
define internal void @end() {{ ret void }}
define i64 @{name}(i64 %x) {{
  store volatile i64 %x, ptr @calls
  store volatile i8 1, ptr @zeros
  call i32 @atexit(ptr @end)
  %y = call i64 @shared(i64 %x)
  %sum = add i64 %y, {number}
  ret i64 %sum
}}"""
_SHARED = """
declare i32 @usleep(i32)
define i64 @shared(i64 %x) {{
  call i32 @usleep(i32 {pause})
  %twice = add i64 %x, %x
  ret i64 %twice
}}"""


class Report(NamedTuple):
    rounds: int
    failures: list[str]
    resident: list[int]
    """Bytes, with the workers', after each tenth of the time."""


def serve(seconds):
    """Add, call, replace and remove from six threads, all through one replaceable function."""
    jit, failures, rounds, is_over = ll.JIT(), [], [0] * _THREADS, threading.Event()
    jit.add(ll.parse(_SHARED.format(pause=0)), replaceable=True)

    def one_round(rng, name):
        number, lazy = rng.randrange(1 << 40), rng.random() < 0.2
        text = _REQUEST.format(name=name, number=number, room=rng.randrange(1, 20_000))
        units = [jit.add(ll.parse(text), lazy)]
        if rng.random() < 0.5:
            text = _SHARED.format(pause=rng.randrange(500))
            units.append(jit.add(ll.parse(text), rng.random() < 0.2, replaceable=True))
        function = jit[name]
        assert all(function(x) == 2 * x + number for x in range(5))
        for unit in rng.sample(units, len(units)):
            unit.remove()

    def work(index):
        rng = random.Random(index)
        while not is_over.is_set():
            rounds[index] += 1
            try:
                one_round(rng, f"request_{index}_{rounds[index]}")
            except (ll.Error, AssertionError) as error:
                failures.append(repr(error))

    threads = [threading.Thread(target=work, args=[n], daemon=True) for n in range(_THREADS)]
    for thread in threads:
        thread.start()
    resident = [time.sleep(seconds / 10) or resident_bytes() for _ in range(10)]
    is_over.set()
    for thread in threads:
        thread.join()
    return Report(sum(rounds), failures, resident)


def many_units(count):
    """Return the seconds and bytes after each tenth of `count` units, which all stay in one JIT."""
    jit, start, marks = ll.JIT(isolate=False), time.perf_counter(), []
    for n in range(count):
        text = (
            f"@v{n} = global i32 {n}\ndefine i32 @f{n}() {{ %x = load i32, ptr @v{n} ret i32 %x }}"
        )
        jit.add(ll.parse(text, isolate=False))
        assert jit[f"f{n}"]() == n
        if (n + 1) % (count // 10) == 0:
            marks.append((time.perf_counter() - start, resident_bytes()))
    assert all(jit[f"f{n}"]() == n for n in range(count))
    return marks


if __name__ == "__main__":
    report = serve(60 * float(sys.argv[1]))
    print(f"{report.rounds} rounds, {len(report.failures)} failures", *report.failures[:5])
    print("MB after each tenth:", *(f"{size / 1e6:.1f}" for size in report.resident))
    print("100,000 units:", *(f"{s:.0f} s, {b / 1e6:.0f} MB;" for s, b in many_units(100_000)))
    sys.exit(bool(report.failures))
