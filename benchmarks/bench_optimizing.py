"""`jit.add(optimize=)` against its two steps in turn, and first calls in lazy modules."""

import tempfile
import threading
import time

import llforge as ll
from benchmarks.harness import Figure, fastest, large_bitcode, times
from tests.support.tools import run_tool

_DRIVER = """
#include <string>
template <class Char> bool shrinks(const Char *pattern, const Char *text);
extern "C" int drive() {
  std::string narrow(3000, 'a');
  std::wstring wide(3000, L'b');
  return shrinks("(a|b)a[a-c]{1,3}", narrow.c_str()) + shrinks(L"b(b|c)+?b", wide.c_str());
}"""


def _longest_stall(work):
    """Return the longest time for which a thread that wakes each millisecond could not run."""
    longest, is_done = 0.0, threading.Event()

    def tick():
        nonlocal longest
        while not is_done.is_set():
            start = time.perf_counter()
            time.sleep(0.001)
            longest = max(longest, time.perf_counter() - start)

    ticker = threading.Thread(target=tick)
    ticker.start()
    work()
    is_done.set()
    ticker.join()
    return longest


def optimising():
    target, rounds = ll.JIT().target, 3
    module = ll.parse(large_bitcode())
    copies = [ll.parse(large_bitcode()) for _ in range(rounds)]

    def in_turn():
        ll.optimize(copies[-1], target=target)
        return target.emit_object(copies.pop())

    with tempfile.TemporaryDirectory() as folder:
        ll.JIT(cache=folder).add(module, optimize=2)
        ours, serial, cached = fastest(
            lambda: ll.JIT().add(module, optimize=2),
            in_turn,
            lambda: ll.JIT(cache=folder).add(module, optimize=2),
            rounds=rounds,
        )
    work, unit = "`jit.add(optimize=2)` of the large module", "of `optimize` and `emit_object`"
    yield Figure(work, ours / serial, unit, times(ours, serial), most=0.8)
    stall = _longest_stall(lambda: ll.JIT().add(module, optimize=2))
    yield Figure("Other threads stall for", stall / ours, "of that", times(stall, ours), most=0.1)
    yield Figure(
        "From the cache it takes", cached / ours, "of that", times(cached, ours), most=0.05
    )

    driver = run_tool("clang++", "-O2", "-fPIC", "-c", "-xc++", "-", "-o", "-", stdin=_DRIVER)
    in_groups, whole = ll.JIT(), ll.JIT()
    in_groups.add(module, optimize=2)
    ll.optimize(module, target=target)
    whole.add_object(target.emit_object(module))
    for jit in (in_groups, whole):
        jit.add_object(driver)
    runs = [jit.function("drive", [], ll.i32) for jit in (in_groups, whole)]
    assert runs[0]() == runs[1]()
    ours, serial = fastest(*runs, rounds=300)
    yield Figure(
        "Its code runs in", ours / serial, "of that build's time", times(ours, serial), most=1.03
    )


def lazy_calls():
    def first_calls(count):
        text = "\n".join(f"define i32 @f{n}() {{ ret i32 {n} }}" for n in range(count))
        unit, numbers = ll.JIT().add(ll.parse(text), lazy=True), iter(range(count))
        unit[f"f{next(numbers)}"]()
        return lambda: unit[f"f{next(numbers)}"]()

    large, small = fastest(first_calls(50_000), first_calls(1000), rounds=30)
    work, unit = "A first call in a lazy module of 50,000 functions", "times that in one of 1,000"
    yield Figure(work, large / small, unit, times(large, small), most=2)


def measure():
    yield from optimising()
    yield from lazy_calls()
