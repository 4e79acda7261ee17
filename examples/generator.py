"""A generator, made of LLVM's coroutines.

    python examples/generator.py

It builds what this Python means. LLVM's standard pipelines, that of level 0 too, split the function
at each `yield`, and move what must outlast one into a frame on the heap.

    def squares(count):
        for i in range(count):
            yield i * i
"""

from collections.abc import Iterator

import llforge as ll
from llforge import i1, i64, ptr, void

module = ll.Module("generator", target=ll.Target.host())
NO_TOKEN = ll.const(ll.token, None)


def define(name: str, result: ll.Type, param: ll.Type) -> tuple[ll.Argument, ll.Builder]:
    function = module.add_function(name, ll.FunctionType(result, [param]))
    return function.args[0], ll.Builder(function.append_block("entry"))


count, b = define("squares", ptr, i64)
b.function.attributes.add("presplitcoroutine")
promise = b.alloca(i64)  # What the caller can read between two steps.
identity = b.intrinsic("coro.id", [0, promise, None, None])
frame = b.malloc(ll.i8, b.intrinsic("coro.size", [], result=i64))
handle = b.intrinsic("coro.begin", [identity, frame])
suspended, destroyed = map(b.function.append_block, ["suspended", "destroyed"])


def suspend(is_final: bool) -> None:
    resumed = b.function.append_block("resumed")
    reason = b.intrinsic("coro.suspend", [NO_TOKEN, is_final])
    b.switch(reason, suspended, [(0, resumed), (1, destroyed)])
    b.position_at_end(resumed)


with b.for_range(0, count) as i:
    b.store(b.mul(i, i), promise)
    suspend(is_final=False)
suspend(is_final=True)
b.unreachable()

b.position_at_end(destroyed)
b.free(b.intrinsic("coro.free", [identity, handle]))
b.br(suspended)
b.position_at_end(suspended)
b.intrinsic("coro.end", [handle, False, NO_TOKEN])
b.ret(handle)

# What a caller does with the handle. Each is an intrinsic, so Python needs a function around it.
for name, result in [("resume", void), ("destroy", void), ("done", i1)]:
    coroutine, b = define(name, result, ptr)
    answer = b.intrinsic(f"coro.{name}", [coroutine])
    b.return_() if result == void else b.return_(answer)
coroutine, b = define("value", i64, ptr)
b.return_(b.load(i64, b.intrinsic("coro.promise", [coroutine, 8, False])))

unit = ll.JIT().add(module, optimize=2)
start, resume, destroy, is_done, value = map(
    unit.function, ["squares", "resume", "destroy", "done", "value"]
)


def squares(count: int) -> Iterator[int]:
    running = start(count)
    try:
        while not is_done(running):
            yield value(running)
            resume(running)
    finally:
        destroy(running)


if __name__ == "__main__":
    print(*squares(6))
