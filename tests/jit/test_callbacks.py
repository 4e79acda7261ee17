import ctypes
import gc
import sys
import traceback
import weakref

import pytest

import llforge as ll
from llforge import f64, i32, i128, ptr
from tests.support.jit import calling, returning
from tests.support.modules import compiled
from tests.support.tools import clang_ir, run_python


def with_callback(function):
    jit = compiled(calling("g", "f"))
    jit.define("f", function)
    return jit


def fail():
    raise ValueError("from the callback")


@pytest.mark.parametrize("define_first", [True, False])
def test_type_comes_from_the_declaration_in_either_order(define_first):
    source = "double f(char, float, void *); double g(void) { return f(-2, 0.5f, (void *)8); }"
    jit = ll.JIT()
    steps = [
        lambda: jit.define("f", lambda *xs: sum(xs)),
        lambda: jit.add(ll.parse(clang_ir(source))),
    ]
    for step in steps if define_first else reversed(steps):
        step()
    gc.collect()
    assert jit["g"]() == 6.5


def test_wide_and_aggregate_values():
    pair, jit = ll.StructType([i128, f64]), ll.JIT()
    jit.define("f", lambda p, n: (p[0] * n, p[1] * n), ll.FunctionType(pair, [pair, i32]))
    assert jit["f"]((2**90, 0.5), -2) == (-(2**91), -1)


def test_callback_serves_as_a_function_pointer_for_c():
    jit, numbers = ll.JIT(), (ctypes.c_int * 4)(3, 1, 4, 2)
    at = ctypes.c_int.from_address
    jit.define("order", lambda a, b: at(a).value - at(b).value, ll.FunctionType(i32, [ptr, ptr]))
    jit.function("qsort", [ptr, ll.i64, ll.i64, ptr])(numbers, 4, 4, jit["order"])
    assert list(numbers) == [1, 2, 3, 4]


def test_addresses_ctypes_functions_and_other_jits():
    other = compiled(returning("five", 5))
    for given in (other["five"], other["five"].address, ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 5)):
        assert with_callback(given)["g"]() == 5
    cell, jit = ctypes.c_int(8), compiled("@cell = external global i32")
    jit.define("cell", ctypes.addressof(cell))
    assert jit.variable("cell").value == 8


def test_exception_ends_the_outer_call_with_its_traceback():
    jit = compiled(clang_ir("int f(void); int g(void) { while (!f()) {} return 1; }"))
    answers = iter([lambda: 0, fail, lambda: 1])
    jit.define("f", lambda: next(answers)())
    with pytest.raises(ValueError, match="from the callback") as caught:
        jit["g"]()
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "fail"
    assert jit["g"]() == 1
    jit.close()


def test_exception_passes_through_nested_calls():
    inner = with_callback(fail)["g"]
    for function in (inner, lambda: inner() + 1):
        with pytest.raises(ValueError, match="from the callback"):
            with_callback(function)["g"]()


def test_exception_with_no_call_to_end_is_reported(monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    unseen = with_callback(fail)["g"].ctypes
    assert (unseen(), with_callback(lambda: unseen() + 1)["g"]()) == (0, 1)
    assert reports == [ValueError, ValueError]


def test_callback_from_a_thread_that_the_code_starts():
    source = """
        #include <pthread.h>
        void *f(void *);
        void *g(void) { pthread_t t; void *r; pthread_create(&t, 0, f, (void *)7);
                        pthread_join(t, &r); return r; }
    """
    jit = compiled(clang_ir(source))
    jit.define("f", lambda address: address * 6)
    assert jit["g"]() == 42


def test_mistakes():
    with pytest.raises(ll.OperandError, match=r"result of the callback @f: .*None"):
        with_callback(lambda: None)["g"]()
    with pytest.raises(TypeError, match="missing 1 required"):
        with_callback(lambda x: x)["g"]()
    with pytest.raises(ll.LinkError, match="duplicate symbol @g"):
        with_callback(fail).define("g", fail)
    jit = compiled(calling("g", "f"))
    jit.define("f", fail, ll.FunctionType(f64))
    with pytest.raises(ll.LinkError, match=r"@f is double \(\), but .* declares i32 \(\)"):
        jit["g"]
    jit.define("untyped", fail)
    with pytest.raises(ll.LinkError, match="give define its type"):
        jit["untyped"]
    with pytest.raises(ll.OperandError, match="variadic"):
        jit.define("h", fail, ll.FunctionType(i32, [], vararg=True))
    with pytest.raises(ll.OperandError, match="expected an address"):
        jit.define("h", "text")
    jit.define("llvm.reserved", fail, ll.FunctionType(i32))
    with pytest.raises(ll.LinkError, match="intrinsics cannot be defined"):
        jit["llvm.reserved"]
    jit.add(returning("sound", 1))
    assert jit["sound"]() == 1


@pytest.mark.parametrize("way_in", ["native", "ctypes", "address"])
def test_callback_cannot_take_away_the_code_that_is_running(way_in):
    jit, refusals = ll.JIT(), []
    unit = jit.add(calling("g", "f"))

    def meddle():
        for action in (unit.remove, jit.close):
            with pytest.raises(ll.Error, match="running") as caught:
                action()
            refusals.append(caught)
        return 3

    jit.define("f", meddle)
    g = jit["g"]
    raw = ctypes.CFUNCTYPE(ctypes.c_int)(g.address)
    assert {"native": g, "ctypes": g.ctypes, "address": raw}[way_in]() == 3
    assert len(refusals) == 2
    unit.remove()


def test_callback_may_use_its_jit():
    jit = compiled(calling("g", "f"))

    def evaluate():
        unit = jit.add(returning("h", 11))
        result = jit["h"]()
        unit.remove()
        return result

    jit.define("f", evaluate)
    assert (jit["g"](), jit["g"]()) == (11, 11)


def test_jit_that_its_callback_refers_to_is_collected():
    def make():
        jit = compiled(calling("g", "f"))
        jit.define("f", lambda: len([jit, g]))
        g = jit["g"]
        assert g() == 2
        return weakref.ref(jit)

    reference = make()
    gc.collect()
    assert reference() is None


def test_output_stays_in_order_and_destructors_may_call_back(tmp_path):
    (tmp_path / "m.ll").write_text(
        clang_ir("""
            int puts(const char *); void say(int);
            void g(void) { puts("a"); say(1); puts("b"); }
            __attribute__((destructor)) void end(void) { say(2); }
        """)
    )
    script = """
        import sys, llforge as ll
        jit = ll.JIT()
        jit.add(ll.load(sys.argv[1]))
        jit.define("say", print)
        jit["g"]()
    """
    done = run_python(script, tmp_path / "m.ll")
    assert (done.stdout.split(), done.stderr, done.returncode) == (["a", "1", "b", "2"], "", 0)
