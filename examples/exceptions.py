"""Throws and catches exceptions in compiled code, with the runtime of C++.

    python examples/exceptions.py

It builds what this C++ means. An exception that nothing catches comes out of the call as an error.

    long half(long n) { if (n % 2) throw n; return n / 2; }
    long odd_part(long n) {
      try { for (;;) n = half(n); } catch (long odd) { return odd; }
    }
"""

import llforge as ll
from llforge import i8, i32, i64, ptr, void

module = ll.Module("exceptions")
type_of_long = module.add_global("_ZTIl", i8, constant=True)


def runtime(name: str, result: ll.Type, *params: ll.Type) -> ll.Function:
    return module.declare_function(name, ll.FunctionType(result, params))


def define(name: str) -> tuple[ll.Function, ll.Builder]:
    function = module.add_function(name, ll.FunctionType(i64, [i64]))
    return function, ll.Builder(function.append_block("entry"))


half, b = define("half")
with b.if_(b.trunc(half.args[0], ll.i1)):
    thrown = b.call(runtime("__cxa_allocate_exception", ptr, i64), [8])
    b.store(half.args[0], thrown)
    b.call(runtime("__cxa_throw", void, ptr, ptr, ptr), [thrown, type_of_long, None])
    b.unreachable()
b.return_(b.sdiv(half.args[0], 2))

odd_part, b = define("odd_part")
odd_part.personality = runtime("__gxx_personality_v0", i32)
n = b.variable(i64, odd_part.args[0])
attempt, returned, caught = map(odd_part.append_block, ["try", "returned", "caught"])
b.br(attempt)

# A call that may throw is an `invoke`, which names where to go on in either case.
b.position_at_end(attempt)
smaller = b.invoke(half, [b.load(i64, n)], returned, caught)
b.position_at_end(returned)
b.store(smaller, n)
b.br(attempt)

# Only an exception of a listed type lands here. With several, the second field says which it is.
b.position_at_end(caught)
landed = b.landingpad(ll.StructType([ptr, i32]), [type_of_long])
odd = b.load(i64, b.call(runtime("__cxa_begin_catch", ptr, ptr), [b.extractvalue(landed, 0)]))
b.call(runtime("__cxa_end_catch", void), [])
b.ret(odd)

if __name__ == "__main__":
    unit = ll.JIT().add(module, optimize=2)
    print(unit["odd_part"](96))
    try:
        unit["half"](7)
    except ll.Error as error:
        print(error)
