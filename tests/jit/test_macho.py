"""The JIT on Mach-O objects. macOS calls functions as Linux does, so their code can run here.

Each script runs in a process that takes itself for macOS, so only the C library is Linux's.
"""

import platform
import re
import textwrap

import pytest

from tests.support.machine import on_x86
from tests.support.tools import clang_ir, run_python, run_tool

TRIPLE = f"{platform.machine()}-apple-macosx13"
FLAGS = ["--no-default-config", f"--target={TRIPLE}", "-O1", "-fno-stack-protector", "-fcommon"]
PRELUDE = f"""
import sys, threading, llforge as ll
ll._core.host_triple = lambda: {TRIPLE!r}
ll.ir.triples.host_triple.cache_clear()
jit = ll.JIT()
def add(path, way):
    if way == "object":
        return jit.add_object(path + ".o")
    return jit.add(ll.load(path + ".ll"), lazy=way == "lazy", replaceable=way == "replaceable")
"""
each_way = pytest.mark.parametrize("way", ["eager", "lazy", "replaceable", on_x86("object")])


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(script, way, language="c", **sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.ll").write_text(clang_ir(source, *FLAGS, language=language))
            run_tool("clang", *FLAGS, "-femit-dwarf-unwind=always", "-c", f"{name}.ll")
        adding = f"units = [add(name, {way!r}) for name in {list(sources)}]\n"
        done = run_python(PRELUDE + adding + textwrap.dedent(script))
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


@each_way
def test_links_starts_and_ends(run, way):
    first = """
        int puts(const char *), atexit(void (*)(void)), other(int);
        extern int missing __attribute__((weak));
        int shared[2];
        __attribute__((weak)) int chosen(void) { return 1; }
        static void bye(void) { puts("atexit"); }
        __attribute__((constructor)) static void second(void) { puts("second"); atexit(bye); }
        __attribute__((constructor(101))) static void first(void) { puts("first"); }
        __attribute__((used, section("__DATA,list"))) static int mine = 3;
        extern int start[] __asm("section$start$__DATA$list"), end[] __asm("section$end$__DATA$list");
        int sum(void) { int total = 0; for (int *p = start; p != end; ++p) total += *p; return total; }
        int jump(int n) { static void *to[] = {&&a, &&b}; goto *to[n]; a: return other(5); b: return 6; }
        int f(int x) { shared[1] = 100; return chosen() + other(x) + (&missing ? 1000 : 0); }"""
    second = """
        int puts(const char *);
        int shared[64];
        __attribute__((aligned(256))) char aligned = 1;
        __attribute__((used, section("__DATA,list"))) static int mine = 4;
        __attribute__((destructor)) static void last(void) { puts("destructor"); }
        int chosen(void) { return 20; }
        int other(int x) { return shared[1] + x; }"""
    script = """
        print(jit["f"](3), jit["sum"](), jit["jump"](0), jit["jump"](1), jit.address("aligned") % 256, flush=True)
        jit.close()
    """
    if way == "object":  # An object says nothing of types.
        script = script.replace('jit["sum"]', 'jit.function("sum", [], ll.i32)')
        script = re.sub(r'jit\[("\w+")\]', r"jit.function(\1, [ll.i32], ll.i32)", script)
    lines = run(script, way, a=first, b=second)
    assert lines == ["first", "second", "123 7 105 6 0", "destructor", "atexit"]


@each_way
def test_thread_locals_and_exceptions(run, way):
    first = """
        extern "C" int puts(const char *);
        struct Noisy { int n = 5; ~Noisy() { puts("destroyed"); } };
        thread_local int count = 10, zero;
        static thread_local Noisy noisy;
        void raise(int x) { if (x) throw x + noisy.n; }"""
    second = """
        extern thread_local int count, zero;
        void raise(int);
        extern "C" int f(int x) { try { raise(x); } catch (int e) { return e; } return ++count + zero++; }"""
    script = """
        f = jit.function("f", [ll.i32], ll.i32)
        results = [f(0), f(0)]
        thread = threading.Thread(target=lambda: results.extend([f(0), f(2)]))
        thread.start(), thread.join()
        results.append(f(0))
        jit.close()
        print(results)
    """
    lines = run(script, way, language="c++", a=first, b=second)
    assert sorted(lines) == ["[11, 13, 11, 7, 15]", "destroyed"]


def test_a_callback_and_a_replacement(run):
    script = """
        jit.define("g", lambda x: x + 1)
        print(jit["f"](1))
        jit.add(ll.parse("define i32 @h(i32 %x) { ret i32 50 }"), replaceable=True)
        print(jit["f"](1))
    """
    source = "int g(int); __attribute__((weak)) int h(int); int f(int x) { return g(x) + h(x); }"
    assert run(script, "replaceable", a=source, b="int h(int x) { return 30; }") == ["32", "52"]


def test_an_object_with_only_compact_unwind_info_is_refused(run):
    flags = [*FLAGS, "-femit-dwarf-unwind=no-compact-unwind", "-xc", "-c", "-", "-o", "compact.o"]
    run_tool("clang", *flags, stdin="int puts(const char *); int f(void) { return puts(0) + 1; }")
    script = """
        try:
            jit.add_object("compact.o")
            jit.address("f")
        except ll.LinkError as error:
            print(error)
    """
    assert "only compact unwind info" in run(script, "object")[0]
