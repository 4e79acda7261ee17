"""Time limits and Ctrl-C."""

import ctypes
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import llforge as ll
from tests.support.faults import ENDLESS, ctrl_c, faulty_jit, faulty_text, line_of
from tests.support.jit import c_module, jit_of
from tests.support.machine import not_emulated
from tests.support.tools import run_python


@pytest.fixture(scope="module")
def jit():
    with faulty_jit("-O1", "-g") as jit:
        yield jit


def times_out(function, *args):
    with pytest.raises(ll.TrapError) as caught:
        function(*args)
    assert caught.value.kind == "timeout"
    return caught.value


@pytest.mark.parametrize("name", ENDLESS)
@pytest.mark.parametrize("gil", [False, True])
def test_a_timeout_ends_any_loop(jit, name, gil):
    trap = times_out(jit.function(name, timeout=0.02, gil=gil))
    assert trap.function == name
    assert "timeout of 0.02 s" in str(trap)
    assert jit["seven"]() == 7


def test_a_timeout_tells_the_line(jit):
    assert times_out(jit.function("doze", timeout=0.01)).location.line == line_of("doze")


def test_each_thread_has_its_own_limit(jit):
    flag, spin = ctypes.c_int(), jit.function("spin", timeout=0.005)
    with ThreadPoolExecutor(5) as pool:
        patient = pool.submit(jit.function("until", timeout=1000), flag)
        assert len(list(pool.map(times_out, [spin] * 40))) == 40
        flag.value = 3
        assert patient.result() == 3


def test_a_call_in_time_leaves_nothing_behind(jit):
    assert jit.function("seven", timeout=0.2)() == 7
    times_out(jit.function("allocate", timeout=0.01))
    assert jit["nap"](300_000) == 0


def test_a_sleep_that_was_cut_short_gives_no_result(jit):
    times_out(jit.function("nap", timeout=0.01), 100_000_000)


def test_limits_hold_through_callbacks(jit):
    outer = jit_of(c_module("void ask(void); void f(void) { for (;;) ask(); }"))
    inner = None
    outer.define("ask", lambda: inner())
    f = outer.function("f", timeout=0.05)
    for inner, function in [  # noqa: B007
        (lambda: time.sleep(0.002), "f"),
        (jit["spin"], "spin"),
        (jit.function("spin", timeout=1000), "spin"),
        (lambda: time.sleep(0.06) or jit["spin"](), "spin"),
    ]:
        assert times_out(f).function == function
    quick, seen = jit.function("spin", timeout=0.001), []
    inner = lambda: seen.append(times_out(quick))  # noqa: E731
    assert "0.05 s" in str(times_out(f))
    assert seen


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "1"])
def test_a_timeout_is_a_positive_number(jit, timeout):
    with pytest.raises(ll.OperandError, match="positive number"):
        jit.function("spin", timeout=timeout)


def test_endless_timeouts_and_ctypes(jit):
    assert [jit.function("seven", timeout=t)() for t in (float("inf"), 10**400)] == [7, 7]
    with pytest.raises(ll.OperandError, match="cannot have a timeout"):
        _ = jit.function("seven", timeout=1).ctypes


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_ends_any_loop(jit, name):
    function = jit.function(name, timeout=60)
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        function()
    assert jit["nap"](20_000) == 0


def test_ctrl_c_in_a_function_that_is_named_as_arithmetic():
    jit = jit_of(c_module("double sin(double); double f(double x) { return sin(x); }"))
    jit.add(c_module("double sin(double x) { for (;;) {} }"))
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        jit["f"](1)


def test_ctrl_c_that_another_thread_takes(jit):
    with ctrl_c(send=lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(KeyboardInterrupt):
        jit["spin"]()


def test_a_handler_that_does_not_raise_lets_the_call_go_on(jit):
    flag = ctypes.c_int()

    def handler(number, frame):
        flag.value = jit["seven"]() + len(times_out(jit.function("spin", timeout=0.01)).kind)

    with ctrl_c(handler):
        assert jit.function("until", timeout=60)(flag) == 14


def test_ctrl_c_leaves_other_threads_alone(jit):
    flag = ctypes.c_int()
    with ThreadPoolExecutor() as pool:
        other = pool.submit(jit["until"], flag)
        with ctrl_c(), pytest.raises(KeyboardInterrupt):
            jit["spin"]()
        flag.value = 1
        assert other.result() == 1


def test_ctrl_c_in_a_constructor():
    jit = jit_of(c_module("int n; __attribute__((constructor)) void f(void) { for (;;) {} }"))
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        jit.address("n")
    jit.close()


@not_emulated("the emulator has threads of its own")
def test_no_thread_is_started_and_a_forked_child_has_limits_too(tmp_path):
    (tmp_path / "faults.ll").write_text(faulty_text("-O1"))
    script = """
        import os, psutil, signal, sys, threading, llforge as ll
        jit = ll.JIT()
        jit.add(ll.load(sys.argv[1]))
        def spin():
            try: jit.function("spin", timeout=0.01)()
            except ll.TrapError as trap: print(trap.kind, flush=True)
        def fork():
            spin()
            if not os.fork():
                spin()
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                try: jit.function("spin", timeout=60)()
                except KeyboardInterrupt: print("interrupted", flush=True)
                os._exit(0)
            os.wait()
        fork()
        print(psutil.Process().num_threads(), flush=True)
        threading.Thread(target=fork).start()"""
    done = run_python(script, tmp_path / "faults.ll")
    each = ["timeout", "timeout", "interrupted"]
    assert done.stdout.split() == [*each, "1", *each], done.stderr
