import gc
import threading

import pytest

import llforge as ll
from llforge import i64
from tests.support.modules import compiled, start
from tests.support.tools import run_python

ADD = "define i64 @add(i64 %x, i64 %y) {\n %sum = add i64 %x, %y\n ret i64 %sum\n}"


def identity(type):
    b, value = start(type, type)
    b.ret(value)
    return compiled(b.module)["f"]


def test_compiles_a_copy_and_leaves_the_module_usable():
    b, x, y = start(i64, i64, i64)
    total = b.add(x, y)
    b.ret(total)
    first = compiled(b.module)
    total.operands[1] = 10
    assert (first["f"](2, 3), compiled(b.module, isolate=False)["f"](2, 3)) == (5, 12)


@pytest.mark.parametrize(
    ("type", "given", "returned"),
    [
        (ll.i1, True, True),
        (ll.i1, 0, False),
        (ll.i8, 255, -1),
        (ll.i32, -(2**31), -(2**31)),
        (i64, 2**64 - 1, -1),
        (ll.f32, 0.5, 0.5),
        (ll.f64, 3, 3.0),
        (ll.ptr, 4096, 4096),
        (ll.ptr, None, 0),
    ],
)
def test_calls_are_typed_from_the_ir(type, given, returned):
    result = identity(type)(given)
    assert (result, result.__class__) == (returned, returned.__class__)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((1,), "takes 2 arguments but got 1"),
        ((1, 2.5), "argument 2 .* 2.5"),
        ((2**64, 1), "argument 1 .* not fit i64"),
        ((None, 1), "argument 1"),
    ],
)
def test_wrong_arguments_raise(arguments, reason):
    with pytest.raises(ll.OperandError, match=reason):
        compiled(ADD)["add"](*arguments)


def test_function_keeps_its_jit_alive_until_that_is_closed():
    add = compiled(ADD)["add"]
    gc.collect()
    assert add(2, 3) == 5
    with compiled(ADD) as jit:
        add = jit["add"]
    with pytest.raises(ll.StaleHandleError, match="closed"):
        add(2, 3)


def test_undefined_symbol_raises_at_look_up_and_can_be_supplied_later():
    jit = compiled("""
        declare i64 @add(i64, i64)
        declare i64 @labs(i64)
        define i64 @f() {
          %sum = call i64 @add(i64 -9, i64 2)
          %size = call i64 @labs(i64 %sum)
          ret i64 %size
        }""")
    with pytest.raises(ll.LinkError, match="undefined symbol @add"):
        jit["f"]
    jit.add(ll.parse(ADD))
    assert jit["f"]() == 7
    with pytest.raises(ll.LinkError, match="did you mean 'add'"):
        jit["addd"]


def test_invalid_module_is_not_compiled():
    with pytest.raises(ll.VerifyError, match="terminator"):
        compiled(start()[0].module)


def test_each_thread_has_its_own_thread_local():
    bump = compiled("""
        @count = thread_local global i32 10
        define i32 @bump() {
          %old = load i32, ptr @count
          %new = add i32 %old, 1
          store i32 %new, ptr @count
          ret i32 %new
        }""")["bump"]
    seen = [bump(), bump()]
    thread = threading.Thread(target=lambda: seen.append(bump()))
    thread.start()
    thread.join()
    assert [*seen, bump()] == [11, 12, 11, 13]


@pytest.mark.parametrize(
    ("ending", "tail"),
    [("jit.close()", "atexit dtor end"), ("del jit", "atexit dtor end"), ("", "end atexit dtor")],
)
def test_constructors_and_destructors_print_in_order_with_python(ending, tail):
    done = run_python(f"""
        import llforge as ll
        m = ll.Module()
        puts = m.declare_function("puts", ll.FunctionType(ll.i32, [ll.ptr]))
        def printer(text):
            b = ll.Builder(m.add_function(text + "_", ll.FunctionType(ll.void)).append_block())
            b.call(puts, [b.global_string(text)])
            return b.ret_void()
        m.add_constructor(printer("late").function, 200)
        m.add_constructor(printer("early").function, 101)
        m.add_destructor(printer("dtor").function)
        register = m.declare_function("atexit", ll.FunctionType(ll.i32, [ll.ptr]))
        ll.Builder.before(printer("body")).call(register, [printer("atexit").function])
        jit = ll.JIT()
        jit.add(m)
        print("added")
        jit["body_"]()
        print("called")
        {ending}
        print("end")
    """)
    assert done.stdout.split() == f"added early late body called {tail}".split(), done.stderr
