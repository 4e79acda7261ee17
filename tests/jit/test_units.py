"""Adding, removing and replacing."""

import itertools
import threading

import pytest

import llforge as ll
from tests.support.jit import calling, returning
from tests.support.machine import FOREIGN, IS_X86, not_emulated
from tests.support.modules import compiled
from tests.support.tools import clang_ir, run_python

either_way = pytest.mark.parametrize("lazy", [False, True], ids=["eager", "lazy"])

F_AND_G = """
define i32 @f() { ret i32 1 }
define i32 @g() {
  %result = call i32 @f()
  ret i32 %result
}"""


@either_way
def test_modules_that_need_each_other_in_any_order(lazy):
    sources = [
        "int odd(int); int even(int n) { return n ? odd(n - 1) : 1; }",
        "int even(int); extern int zero; int odd(int n) { return n ? even(n - 1) : zero; }",
        "int zero = 0;",
    ]
    for modules in itertools.permutations([ll.parse(clang_ir(source)) for source in sources]):
        jit = ll.JIT()
        for module in modules:
            jit.add(module, lazy=lazy)
        assert (jit["even"](10), jit["odd"](10)) == (1, 0)


@either_way
def test_failed_add_leaves_the_jit_as_it_was(lazy):
    jit = compiled(returning("f", 5))
    with pytest.raises(ll.LinkError, match="duplicate symbol @f"):
        jit.add(ll.parse(F_AND_G), lazy=lazy)
    with pytest.raises(ll.CompileError, match=f"the module is for {FOREIGN}"):
        jit.add(ll.Module(target=f"{FOREIGN}-linux-gnu"), lazy=lazy)
    assert (jit["f"](), "g" in jit) == (5, False)


@either_way
def test_weak_definitions_are_shared(lazy):
    source = (
        'inline int next() {{ static int n; return ++n; }} extern "C" int {}() {{ return next(); }}'
    )
    jit = ll.JIT()
    units = [jit.add(ll.parse(clang_ir(source.format(n), language="c++")), lazy) for n in "ab"]
    assert [jit[name]() for name in "aba"] == [1, 2, 3]
    with pytest.raises(ll.LinkError, match="uses its @_Z"):
        units[0].remove()


@either_way
def test_removal_frees_the_name_and_stales_the_function(lazy):
    jit = ll.JIT()
    callee, caller = jit.add(returning("f", 1), lazy), jit.add(calling("g", "f"), lazy)
    g = jit["g"]
    pointer = g.ctypes
    with pytest.raises(ll.LinkError, match="uses its @f"):
        callee.remove()
    assert (g(), pointer()) == (1, 1)
    caller.remove()
    callee.remove()
    passed_on = compiled("define void @h(ptr %f) { ret void }")["h"]
    for use in (g, pointer, caller.remove, lambda: passed_on(g)):
        with pytest.raises(ll.StaleHandleError, match="removed"):
            use()
    jit.add(returning("f", 2))
    assert jit["f"]() == 2


def test_nothing_is_freed_under_another_thread():
    jit, flags = ll.JIT(), bytearray(2)
    unit = jit.add(ll.parse(clang_ir("void f(volatile char *p) { p[0] = 1; while (!p[1]) {} }")))
    thread = threading.Thread(target=jit["f"], args=(flags,))
    thread.start()
    try:
        while not flags[0]:
            thread.join(0.001)
        for action in (unit.remove, jit.close):
            with pytest.raises(ll.Error, match="running"):
                action()
    finally:
        flags[1] = 1
        thread.join()
    unit.remove()


def test_target_must_run_here():
    for triple in (f"{FOREIGN}-linux-gnu", "x86_64-linux-gnux32", "aarch64-linux-gnu_ilp32"):
        with pytest.raises(ll.CompileError, match="cannot run in this"):
            ll.JIT(ll.Target(triple))
    rarely_together = "+xop,+avx512f" if IS_X86 else "+sve2,+sme2"
    with pytest.raises(ll.CompileError, match=r"it lacks .*(xop|avx512f|sve|sme)"):
        ll.JIT(ll.Target(features=rarely_together))


def test_closed_jit_refuses_everything():
    with compiled("@x = global i32 1") as jit:
        variable = jit.variable("x")
    uses = [lambda: jit.add(returning("f", 1)), lambda: jit["f"], lambda: jit.define("f", 1)]
    for use in [*uses, lambda: variable.value]:
        with pytest.raises(ll.StaleHandleError, match="closed"):
            use()
    jit.close()


@either_way
@pytest.mark.parametrize("together", [True, False], ids=["one module", "two modules"])
def test_earlier_callers_reach_a_replacement(lazy, together):
    jit = ll.JIT()
    jit.add(ll.parse(F_AND_G) if together else returning("f", 1), lazy, replaceable=True)
    if not together:
        jit.add(calling("g", "f"), lazy)
    f, g = jit["f"], jit["g"]
    assert g() == 1
    second = jit.add(returning("f", 2), lazy, replaceable=True)
    assert (g(), f(), jit.address("f")) == (2, 2, f.address)
    third = jit.define("f", lambda: 3)
    assert g() == 3
    with pytest.raises(ll.LinkError, match="duplicate symbol @f"):
        jit.add(returning("f", 4))
    second.remove()
    assert g() == 3
    third.remove()
    assert g() == 1


def test_replaced_unit_can_go_but_the_last_definition_cannot():
    jit = compiled(calling("g", "f"))
    first, second = (jit.add(returning("f", n), replaceable=True) for n in (1, 2))
    f = jit["f"]
    first.remove()
    with pytest.raises(ll.LinkError, match="uses its @f"):
        second.remove()
    assert (f(), jit["g"]()) == (2, 2)


def test_replacement_must_have_the_same_signature():
    jit = ll.JIT()
    jit.add(returning("f", 1), replaceable=True)
    for text in ("define i64 @f() { ret i64 2 }", "define fastcc i32 @f() { ret i32 2 }"):
        with pytest.raises(ll.LinkError, match=r"@f is i32 \(\), so it cannot be replaced"):
            jit.add(ll.parse(text))
    with pytest.raises(ll.LinkError, match="cannot be replaced"):
        jit.add(ll.parse("@f = global i32 2"))
    assert jit["f"]() == 1


def test_replacement_waits_for_what_it_needs():
    jit = ll.JIT()
    jit.add(ll.parse(F_AND_G), replaceable=True)
    g = jit["g"]
    jit.add(calling("f", "later"))
    assert g() == 1
    jit.add(returning("later", 7))
    assert g() == 7


def test_old_definition_stays_while_it_runs():
    jit = compiled(calling("g", "f"))
    old = jit.add(calling("f", "hook"), replaceable=True)

    def hook():
        jit.add(returning("f", 2))
        old.remove()

    jit.define("hook", hook)
    with pytest.raises(ll.Error, match="running"):
        jit["g"]()
    assert jit["g"]() == 2


def test_variables_are_read_and_written():
    jit = compiled("""
        @count = global i32 -1
        @record = global {i8, double, [2 x i16], i128, ptr} {i8 1, double 2.5, [2 x i16] [i16 3, i16 4], i128 5, ptr null}
        @text = constant [2 x i8] c"hi"
        @own = thread_local global i32 0
        define i32 @f() {
          %count = load i32, ptr @count
          ret i32 %count
        }""")
    count, record, text = map(jit.variable, ("count", "record", "text"))
    assert (count.value, record.value, text.value) == (-1, (1, 2.5, (3, 4), 5, 0), b"hi")
    count.value = 7
    record.value = (-1, 0.5, [6, 7], -(2**100), count)
    assert (jit["f"](), record.value) == (7, (-1, 0.5, (6, 7), -(2**100), jit.address("count")))
    mistakes = [(text, b"ho", "constant"), (count, 2**32, "fit"), (record, (9, 9), "5 elements")]
    for variable, value, reason in mistakes:
        before = variable.value
        with pytest.raises(ll.OperandError, match=reason):
            variable.value = value
        assert variable.value == before
    with pytest.raises(ll.OperandError, match="thread-local"):
        jit.variable("own")
    with pytest.raises(ll.OperandError, match=r"jit\.variable"):
        jit["count"]


def test_threads_add_and_call_at_once():
    jit, results = ll.JIT(), {}

    def work(start):
        for number in range(start, 40, 4):
            unit = jit.add(returning(f"f{number}", number), lazy=number % 3 == 0)
            results[number] = jit[f"f{number}"]()
            unit.remove()

    threads = [threading.Thread(target=work, args=(start,)) for start in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: number for number in range(40)}


def test_jit_works_in_a_child_forked_while_another_thread_links():
    done = run_python("""
        import os, threading, warnings, llforge as ll
        warnings.simplefilter("ignore", DeprecationWarning)
        jit, inside, forked = ll.JIT(), threading.Event(), threading.Event()
        jit.add(ll.parse("define i32 @f() { ret i32 1 }"), lazy=True)
        f = jit["f"]
        m = ll.parse("declare void @wait()\\ndefine void @start() { call void @wait() ret void }")
        m.add_constructor(m.functions["start"])
        jit.add(m)
        jit.define("wait", lambda: (inside.set(), forked.wait()))
        thread = threading.Thread(target=jit.address, args=["start"])
        thread.start()
        inside.wait()
        if not (child := os.fork()):
            jit.add(ll.parse("define i32 @g() { ret i32 2 }"))
            os._exit(f() + jit["g"]())
        forked.set()
        thread.join()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), f(), "g" in jit)
    """)
    assert done.stdout.split() == ["3", "1", "False"], done.stderr


@pytest.mark.parametrize("rounds", [1000, pytest.param(10_000, marks=pytest.mark.slow)])
@not_emulated("the memory is that of qemu too")
def test_memory_stays_level(rounds):
    script = """
        import sys
        from benchmarks.bench_jit import growth_in_bytes
        print(growth_in_bytes(int(sys.argv[1])))
    """
    done = run_python(script, rounds, timeout=600)
    assert int(done.stdout) < 1000 * rounds, done.stderr
