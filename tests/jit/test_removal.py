"""Removal waits for the calls that can be in a unit, and for no others."""

import ctypes
import threading
from contextlib import contextmanager

import pytest

import llforge as ll
from tests.support.jit import c_module, calling, returning
from tests.support.machine import not_emulated
from tests.support.modules import compiled
from tests.support.tools import run_python


@contextmanager
def held_in(jit, function):
    """Keep a call of `function` on another thread inside the callback `hold`."""
    inside, leave = threading.Event(), threading.Event()
    jit.define("hold", lambda: (inside.set(), leave.wait())[1])
    thread = threading.Thread(target=function())
    thread.start()
    inside.wait()
    try:
        yield leave
    finally:
        leave.set()
        thread.join()


@pytest.mark.parametrize("way_in", ["call", "address"])
def test_a_call_elsewhere_is_not_in_the_way(way_in):
    jit = compiled(calling("busy", "hold"))

    def enter():
        busy = jit["busy"]
        return busy if way_in == "call" else type(busy.ctypes).__base__(busy.address)

    with held_in(jit, enter):
        for replaceable in (False, True):
            unit = jit.add(returning("f", 1), replaceable=replaceable)
            assert jit["f"]() == 1
            unit.remove()
    assert "f" not in jit


def test_a_call_that_began_after_the_replacement_is_not_in_the_way():
    jit = compiled(calling("g", "f"))
    old = jit.add(returning("f", 1), replaceable=True)
    assert jit["g"]() == 1
    jit.add(calling("f", "hold"), replaceable=True)
    with held_in(jit, lambda: jit["g"]):
        old.remove()


def test_a_call_by_address_is_not_taken_to_end_with_its_callback():
    jit = ll.JIT()
    unit = jit.add(calling("g", "hold"))
    with held_in(jit, lambda: ctypes.CFUNCTYPE(ctypes.c_int)(jit.address("g"))) as leave:
        # The callback would end within the removal's wait, and return into freed code.
        timer = threading.Timer(0.9, leave.set)
        timer.start()
        with pytest.raises(ll.Error, match="running"):
            unit.remove()
        timer.cancel()
    unit.remove()


def test_a_refused_removal_changes_nothing():
    jit = compiled(c_module("int f(void), hold(void); int g(void) { return hold() + f(); }"))
    jit.add(returning("f", 1), replaceable=True)
    newer = jit.add(returning("f", 2), replaceable=True)
    with held_in(jit, lambda: jit["g"]):
        with pytest.raises(ll.Error, match="running"):
            newer.remove()
        assert jit["f"]() == 2
    assert jit["g"]() == 3


def test_removal_gets_through_a_steady_stream_of_calls():
    jit, results, is_over = compiled(calling("g", "f")), set(), threading.Event()
    source = "int usleep(int); int f(void) {{ usleep(300); return {}; }}"
    jit.add(c_module(source.format(1)), replaceable=True)
    newer, g = c_module(source.format(2)), jit["g"]

    def call():
        while not is_over.is_set():
            results.add(g())

    threads = [threading.Thread(target=call) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(20):
            unit = jit.add(newer)
            assert g() == 2
            unit.remove()
            assert g() == 1
    finally:
        is_over.set()
        for thread in threads:
            thread.join()
    assert results <= {1, 2}


def test_a_lazy_function_pins_the_helper_that_code_generation_calls():
    jit = ll.JIT()
    helper = jit.add(ll.parse("define i128 @__divti3(i128 %a, i128 %b) { ret i128 7 }"))
    text = "define i128 @f(i128 %a, i128 %b) {\n %q = sdiv i128 %a, %b\n ret i128 %q\n}"
    user = jit.add(ll.parse(text), lazy=True)
    assert jit["f"](2**100, 3) == 7
    with pytest.raises(ll.LinkError, match="uses its @__divti3"):
        helper.remove()
    user.remove()
    helper.remove()


def test_handlers_go_with_their_unit():
    done = run_python("""
        import os, llforge as ll
        from tests.support.jit import c_module
        jit = ll.JIT()
        unit = jit.add(c_module('''
            #include <pthread.h>
            #include <stdio.h>
            #include <stdlib.h>
            static void forks(void) { puts("fork"); fflush(stdout); }
            static void ends(void) { puts("end"); }
            void f(void) { pthread_atfork(forks, 0, 0); atexit(ends); }'''))
        jit["f"]()
        for step in (unit.remove, print):
            os.waitpid(os.fork() or os._exit(0), 0)
            step()
    """)
    assert (done.stdout.split(), done.returncode) == (["fork", "end"], 0), done.stderr


@not_emulated("a lazy function takes longer to compile than a removal waits")
def test_a_service_stays_right_while_it_replaces_and_removes():
    done = run_python("from benchmarks.service import serve; print(serve(2).failures)")
    assert done.stdout == "[]\n", done.stderr
