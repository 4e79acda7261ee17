"""Thread-locals of IR, objects and libraries, their destructors and their memory."""

import ctypes
import subprocess
import threading
import time

import pytest

import llforge as ll
from llforge import i32
from tests.support.compilers import gcc
from tests.support.jit import c_module, c_object, cxx_module
from tests.support.machine import needs_elf
from tests.support.modules import compiled
from tests.support.tools import run_python

COUNTER = "__thread int count = 10; int bump(void) { return ++count; }"
READER = "extern __thread int count; int peek(void) { return count; }"
BOX = """
    extern "C" void note(int);
    struct Box { int n; ~Box() { note(n); } };
    extern "C" void fill(int n) { thread_local Box box; box.n = n; }"""


def on_another_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


@pytest.mark.parametrize("home", ["module", "-fPIC", "-fPIE", "library"])
def test_each_thread_sees_one_copy_from_all_units(home, tmp_path):
    jit = compiled(c_module(READER))
    if home == "module":
        jit.add(c_module(COUNTER), lazy=True)
    elif home == "library":
        command = [gcc(), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "c.so"]
        subprocess.run(command, input=COUNTER.encode(), check=True)
        jit.load_library(tmp_path / "c.so")
    else:
        jit.add_object(c_object(COUNTER, home))
    bump, peek = jit.function("bump", [], i32), jit["peek"]
    assert (bump(), bump(), peek()) == (11, 12, 12)
    assert on_another_thread(lambda: (peek(), bump(), peek())) == (10, 11, 11)
    assert peek() == 12


def test_too_large_a_static_block_is_refused():
    jit = ll.JIT()
    jit.add_object(c_object("__thread char big[1 << 24]; char f(void) { return big[5]; }", "-fPIE"))
    with pytest.raises(ll.LinkError, match=r"@big at a fixed offset.*-fPIC"):
        jit.address("f")


def test_a_thread_local_is_not_taken_for_an_ordinary_variable():
    jit = compiled(c_module(COUNTER), c_module("extern int count; int f(void) { return count; }"))
    with pytest.raises(ll.LinkError, match="@count as an ordinary symbol"):
        jit["f"]
    assert jit["bump"]() == 11


def test_removal_destroys_the_copies_of_all_threads_once():
    jit, destroyed = ll.JIT(), []
    jit.define("note", destroyed.append)
    unit = jit.add(cxx_module(BOX))
    fill, filled, removed = jit["fill"], threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (fill(2), filled.set(), removed.wait()))
    fill(1)
    thread.start()
    filled.wait()
    unit.remove()
    removed.set()
    thread.join()
    assert destroyed == [1, 2]


@needs_elf
@pytest.mark.parametrize("removed", [0, 1100])
def test_a_thread_ends_its_objects_and_those_of_a_library_latest_first(removed):
    jit, destroyed, ended = ll.JIT(), [], threading.Event()
    jit.define("note", lambda n: (n and destroyed.append(n), len(destroyed) == 3 and ended.set()))
    passing = c_object(BOX, "-fPIC", language="c++")
    for name in ("first", "last"):
        jit.add(cxx_module(BOX.replace("fill", name)))
    note = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda n: jit.function("note", [i32])(n))

    def work():
        for _ in range(removed):
            unit = jit.add_object(passing)
            jit.function("fill", [i32])(0)
            unit.remove()
        jit["first"](1)
        # As a shared library registers its own.
        ctypes.CDLL(None).__cxa_thread_atexit_impl(note, 2, note)
        jit["last"](3)

    on_another_thread(work)
    assert ended.wait(30)
    assert destroyed == [3, 2, 1]


@pytest.mark.parametrize("ending", ["close", "remove"])
def test_the_destructor_of_a_joined_thread_is_waited_for(ending):
    jit, has_begun, destroyed = ll.JIT(), threading.Event(), []
    jit.define("note", lambda n: (has_begun.set(), time.sleep(0.05), destroyed.append(n)))
    unit = jit.add(cxx_module(BOX))
    on_another_thread(lambda: jit["fill"](2))
    has_begun.wait()
    {"close": jit.close, "remove": unit.remove}[ending]()
    assert destroyed == [2]


def test_memory_goes_with_the_thread_and_with_the_unit():
    done = run_python("""
        import threading, llforge as ll
        m = ll.parse('''
          @room = thread_local global [8000000 x i8] zeroinitializer
          define void @touch() {
            call void @llvm.memset.p0.i64(ptr @room, i8 1, i64 8000000, i1 true)
            ret void
          }''')
        jit = ll.JIT()
        for _ in range(60):
            unit = jit.add(m)
            jit["touch"]()
            unit.remove()
        jit.add(m)
        for _ in range(60):
            thread = threading.Thread(target=jit["touch"])
            thread.start()
            thread.join()
        print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 350_000)
    """)
    assert done.stdout == "True\n", done.stderr


def test_call_once_reaches_the_thread_locals_of_the_cxx_library():
    jit = compiled(
        cxx_module("""
        #include <mutex>
        extern "C" int f() { static std::once_flag once; static int n;
                             std::call_once(once, [] { n += 3; }); return n; }""")
    )
    assert (jit["f"](), on_another_thread(jit["f"])) == (3, 3)
