"""A fault in JIT code ends its call, and no other fault is touched."""

import ctypes
import gc
import pickle
import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import llforge as ll
from tests.support.faults import FAULTS, SOURCE, faulty_jit, faulty_text, line_of
from tests.support.jit import c_module, c_object, calling, jit_of
from tests.support.machine import IS_X86, needs_x86, not_emulated
from tests.support.tools import run_llforge, run_python, run_tool

MODES = {
    "plain": (["-O0"], {}),
    "optimised": (["-O2", "-g"], {}),
    "lazy": (["-O1", "-g"], {"lazy": True}),
    "replaceable": (["-O1"], {"replaceable": True}),
}


@pytest.fixture(scope="module")
def jit():
    with faulty_jit("-O1", "-g") as jit:
        yield jit


def trap_of(function, *args):
    with pytest.raises(ll.TrapError) as caught:
        function(*args)
    return caught.value


@pytest.mark.parametrize("mode", MODES)
def test_each_fault_has_its_kind_and_function(mode):
    flags, options = MODES[mode]
    with faulty_jit(*flags, **options) as jit:
        for name, args, kind in FAULTS:
            trap = trap_of(jit[name], *args)
            assert (trap.kind, trap.frames[-1]) == (kind, name)
            assert f"@{trap.function}" in str(trap)
            assert jit["seven"]() == 7


@pytest.mark.skipif(IS_X86, reason="x86-64 faults on division")
def test_division_by_zero_gives_zero_on_aarch64(jit):
    assert jit["divide"](5, 0) == 1


def test_in_an_object_file():
    with ll.JIT() as jit:
        jit.add_object(c_object(SOURCE, "-O1", "-g", "-fPIC"))
        trap = trap_of(jit.function("load", [ll.ptr], ll.i32), 8)
    assert (trap.frames, trap.location.line) == (("peek", "load"), line_of("peek"))


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("lazy", [False, True])
def test_the_place_in_the_source(version, lazy):
    trap = trap_of(faulty_jit("-O1", f"-gdwarf-{version}", lazy=lazy)["load"], 8)
    assert (trap.function, trap.frames) == ("peek", ("peek", "load"))
    assert (trap.location.file, trap.location.line) == ("faults.c", line_of("peek"))
    assert str(trap).splitlines() == [
        f"an invalid memory access to 0x8 in @peek at faults.c:{line_of('peek')}",
        f"  called from @load at faults.c:{line_of('load')}",
    ]
    copy = pickle.loads(pickle.dumps(trap))
    assert (vars(copy), str(copy)) == (vars(trap), str(trap))


@pytest.mark.parametrize("options", [{}, {"lazy": True}, {"private": True}])
def test_frames_of_private_functions_that_do_not_unwind(options):
    unit = ll.JIT().add(
        ll.parse("""
        define private void @inner() nounwind { unreachable }
        define internal void @"two words"() nounwind { call void @inner()  ret void }
        define void @outer() nounwind { call void @"two words"()  ret void }"""),
        **options,
    )
    trap = trap_of(unit["outer"])
    assert (trap.kind, trap.frames, trap.location) == (
        "trap",
        ("inner", "two words", "outer"),
        None,
    )


def test_frames_cross_units_and_libraries():
    jit = faulty_jit("-O1")
    jit.add(
        c_module("""#include <stdlib.h>
        int load(int *);
        static int order(const void *x, const void *y) { return load(0) + 1; }
        int sort(void) { int two[2] = {1, 2}; qsort(two, 2, 4, order); return two[0]; }""")
    )
    assert trap_of(jit["sort"]).frames == ("load", "order", "sort")


def test_deep_recursion_is_summed_up(jit):
    trap = trap_of(jit["recurse"], 0)
    assert set(trap.frames) == {"recurse"}
    assert len(trap.frames) > 100 > len(str(trap).splitlines())


@needs_x86
def test_a_return_to_a_damaged_address():
    jit = jit_of("""
        declare ptr @llvm.addressofreturnaddress()
        define void @smash(i64 %with) {
          %place = call ptr @llvm.addressofreturnaddress()
          store volatile i64 %with, ptr %place
          ret void
        }""")
    for garbage in (0, 0x4141, 0x4141414141414141):
        trap = trap_of(jit["smash"], garbage)
        assert (trap.kind, trap.function) == ("memory", "smash")


def test_long_doubles_are_right_after_faults_among_them():
    source = "double f(volatile long double *x, volatile long double *y) { return *x * *x + *y; }"
    f, two = jit_of(c_module(source, "-O2"))["f"], ctypes.c_longdouble(2)
    for _ in range(20):
        trap_of(f, two, None)
    assert f(two, two) == 6


def test_in_a_constructor_and_a_destructor(monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_value))
    jit = jit_of(
        c_module("""
        int started; void note(void);
        __attribute__((constructor(101))) void bad_start(void) { __builtin_trap(); }
        __attribute__((constructor(102))) void good_start(void) { started = 1; }
        __attribute__((destructor(102))) void bad_end(void) { __builtin_trap(); }
        __attribute__((destructor(101))) void good_end(void) { note(); }""")
    )
    jit.define("note", lambda: reported.append("ended"))
    assert trap_of(jit.variable, "started").function == "bad_start"
    assert jit.variable("started").value == 1
    jit.close()
    assert [getattr(each, "function", each) for each in reported] == ["bad_end", "ended"]


def test_beneath_and_after_a_callback(jit):
    outer = jit_of(
        c_module("int ask(int); int f(int n, volatile int *at) { return ask(n) + *at; }", "-O1")
    )

    def ask(n):
        if n:
            return jit["load"](8)
        return len(trap_of(jit["trap"]).kind)

    outer.define("ask", ask)
    assert trap_of(outer["f"], 1, None).function == "peek"
    assert trap_of(outer["f"], 0, None).function == "f"
    assert outer["f"](0, ctypes.c_int(1)) == 5
    outer.close()


def test_recursion_that_calls_python_at_each_level():
    jit = jit_of(c_module("int ask(void); int f(void) { volatile int n = ask(); return f() + n; }"))
    jit.define("ask", lambda: len(repr([[[1]]])))
    trap = trap_of(jit["f"])
    assert (trap.kind, trap.function) == ("stack", "f")


def test_code_that_has_let_go_of_the_gil():
    jit = jit_of("""
        declare ptr @PyEval_SaveThread()
        define void @f() { call ptr @PyEval_SaveThread()  unreachable }""")
    assert [trap_of(jit["f"]).kind for _ in range(3)] == ["trap"] * 3


@not_emulated("memory is the emulator's")
def test_many_faults_on_four_threads_leave_memory_flat(jit):
    # A large frame touches every page of the stack, which is slow.
    cases = [(jit[name], args, kind) for name, args, kind in FAULTS if "large" not in name]

    def fault(count):
        kinds = Counter()
        for function, args, kind in (cases[n % len(cases)] for n in range(count)):
            try:
                function(*args)
            except ll.TrapError as trap:
                kinds[trap.kind == kind] += 1
        return kinds

    usual = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fault, [2000] * 4))
            gc.collect()
            before = psutil.Process().memory_info().rss
            assert sum(pool.map(fault, [25_000] * 4), Counter()) == {True: 100_000}
            gc.collect()
            assert psutil.Process().memory_info().rss - before < 1 << 20
    finally:
        threading.stack_size(usual)


def run_faulty(script, tmp_path):
    (tmp_path / "faults.ll").write_text(faulty_text("-O1"))
    library = "int peek(volatile int *at) { return *at; }"
    run_tool("clang", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "peek.so", stdin=library)
    start = """if True:
        import ctypes, faulthandler, os, signal, sys, llforge as ll
        os.chdir(sys.argv[1])
        jit = ll.JIT()
        jit.add(ll.load("faults.ll"))
        jit.load_library("./peek.so")
        def survive(function, *args):
            try: function(*args)
            except ll.TrapError as trap: print(trap.kind, flush=True)
        """
    return run_python(start + script, tmp_path)


NOT_OURS = {
    "python": "ctypes.string_at(8)",
    "ctypes": "jit['load'].ctypes(8)",
    "library": "jit.function('peek', [ll.ptr], ll.i32)(8)",
    "deep in libc": "jit.function('puts', [ll.ptr], ll.i32)(8)",
    "callback": "jit.define('cb', lambda: ctypes.string_at(8), ll.FunctionType(ll.i32)); jit['jump'](jit['cb'])",
    "address in a callback": "load = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(jit.address('load')); jit['jump'](ctypes.CFUNCTYPE(ctypes.c_int)(lambda: load(8)))",
    "raised": "jit.function('raise', [ll.i32], ll.i32)(int(signal.SIGSEGV))",
}


@pytest.mark.parametrize("place", NOT_OURS)
@pytest.mark.parametrize("handler", ["none", "earlier", "later"])
def test_other_faults_go_where_they_did(place, handler, tmp_path):
    steps = ["faulthandler.enable()"] * (handler == "earlier") + ["load = jit['load']"]
    steps += ["faulthandler.enable()"] * (handler == "later") + [
        "survive(load, 8)",
        NOT_OURS[place],
    ]
    done = run_faulty("; ".join(steps), tmp_path)
    assert (done.returncode, done.stdout) == (-signal.SIGSEGV, "memory\n")
    assert done.stderr.count("Fatal Python error") == (handler != "none")


def test_faulthandler_may_come_and_go(tmp_path):
    script = """faulthandler.enable(); load = jit["load"]; survive(load, 8)
        faulthandler.disable(); survive(load, 8)
        seven = jit["seven"]
        for _ in range(10000): seven()
        faulthandler.enable(); survive(load, 8)"""
    done = run_faulty(script, tmp_path)
    assert (done.returncode, done.stdout) == (0, "memory\n" * 3)


@pytest.fixture
def handlers_restored():
    """A program that sets its own handler drops those of other libraries, such as wasmtime's."""
    libc, action = ctypes.CDLL(None), ctypes.create_string_buffer(1024)
    assert libc.sigaction(signal.SIGSEGV, None, action) == 0
    yield
    assert libc.sigaction(signal.SIGSEGV, action, None) == 0


@pytest.mark.usefixtures("handlers_restored")
def test_a_program_keeps_its_own_handler_while_it_is_loaded(jit):
    own = jit_of(
        c_module("""#include <setjmp.h>
        #include <signal.h>
        static sigjmp_buf back;
        static void recover(int number) { siglongjmp(back, 1); }
        void install(void) { struct sigaction action = {recover}; sigaction(SIGSEGV, &action, 0); }
        int probe(volatile int *at) { return sigsetjmp(back, 1) ? -1 : *at; }""")
    )
    own["install"]()
    assert own["probe"](8) == -1
    own.close()
    assert trap_of(jit["load"], 8).kind == "memory"


def test_the_unit_can_be_removed_afterwards():
    jit = ll.JIT()
    jit.add(ll.parse("define i32 @g() { unreachable }"))
    unit = jit.add(calling("f", "g"))
    trap = trap_of(jit["f"])
    unit.remove()
    assert trap.frames == ("g", "f")


@pytest.mark.parametrize("call", ["load(0)", "(trap(), 0)", "(unknown(), 0)", "recurse(0)"])
def test_the_command_prints_the_frames_and_ends_as_the_program_does(call, tmp_path):
    source = f"{SOURCE}int main(void) {{ volatile int n = {call}; return n; }}"
    module = c_module(source, "-g")
    module.save(tmp_path / "program.ll")
    ll.link_executable(module, tmp_path / "program")
    native = run_python("import os, sys; os.execv(sys.argv[1], ['p'])", tmp_path / "program")
    done = run_llforge("run", tmp_path / "program.ll")
    assert done.returncode == native.returncode < 0
    name = call.strip("(").partition("(")[0]
    assert f"@{name} at faults.c:{line_of(name)}" in done.stderr.decode()
    assert b"Traceback" not in done.stderr
