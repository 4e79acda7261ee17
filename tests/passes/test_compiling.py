"""`optimize=` on the way to machine code: in workers, in groups, and from the cache."""

import ctypes
import os
import subprocess

import pytest

import llforge as ll
from llforge import _core
from tests.support.compilers import gcc
from tests.support.corpus import corpus_files, each_file, load_quietly
from tests.support.jit import jit_of, returning
from tests.support.machine import needs_proc
from tests.support.programs import expected_of, padded, padded_in_halves, run_in_fork
from tests.support.tools import clang_ir, run_python, run_tool

# `left` and `right` share each kind of definition, and tell whether they see the same one.
SHARED = """
#include <stdexcept>
#include <stdio.h>
inline int &calls() { static int count; return count; }
inline thread_local int depth = 3;
template <class T> __attribute__((noinline)) T twice(T x) { ++calls(); if (x < 0) throw std::range_error("x"); return x + x; }
static const int squares[] = {0, 1, 4, 9};
static int square(int n) { return squares[n & 3]; }
extern "C" {
int total;
extern const int seven = 7;
int plus_seven(int n) { return n + seven; }
__attribute__((weak)) int overridable() { return 1; }
__attribute__((constructor)) static void start() { total = 100; }
#define SIDE(name) long name(int n, void **seen) { \\
  seen[0] = &calls(); seen[1] = (void *)twice<int>; seen[2] = (void *)plus_seven; seen[3] = (void *)&seven; \\
  EXTRA; \\
  try { total += twice(n); } catch (std::range_error &) { total += 1000; } \\
  return total + calls() + ++depth + square(n) + plus_seven(n) + overridable(); }
SIDE(left)
SIDE(right)
}
"""
MAIN = """
#include <stdio.h>
#include <string.h>
long left(int, void **), right(int, void **);
int main(void) {
  void *l[5] = {0}, *r[5] = {0};
  long a = left(2, l), b = right(3, r), c = left(-1, l), d = right(-2, r);
  printf("%ld %ld %ld %ld %d\\n", a, b, c, d, memcmp(l, r, sizeof l));
}"""


def two_sided(extra="", prelude="", *flags):
    source = f"#define EXTRA {extra}\n{prelude}\n{SHARED}"
    flags = "-std=c++17", "-O1", "-fPIC", "-Xclang", "-disable-llvm-passes", *flags
    text = clang_ir(source, *flags, language="c++")
    before, after = text.split("\ndefine i64 @right(")
    return ll.parse(padded(before, "a") + padded("", "b") + "\ndefine i64 @right(" + after)


def groups_of(module):
    return len(_core.independent_groups(module, False, ()))


def output_of(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout


CASES = {
    "apart": ("", "", 2),
    "a local variable": ("seen[4] = &++state", "static int state;", 0),
    "a local function's address": ("seen[4] = (void *)local", "static void local() {}", 0),
    "a local constant's address": ("seen[4] = (void *)&local", "static const int local = 1;", 0),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("way", ["jit", "private", "archive", "executable", "shared"])
def test_groups_act_as_one_module(case, way, tmp_path, capfd):
    extra, prelude, groups = CASES[case]
    module, main, program = (
        two_sided(extra, prelude, "-g"),
        ll.parse(clang_ir(MAIN)),
        tmp_path / "p",
    )
    assert groups_of(module) == groups
    before = module.to_bitcode()
    ll.link_executable([main, module], program, driver=gcc())
    expected = output_of(program)
    assert expected.endswith(" 0\n")
    if way == "private":
        unit, seen = ll.JIT().add(module, optimize=2, private=True), [bytearray(40), bytearray(40)]
        results = [unit["left"](2, seen[0]), unit["right"](3, seen[1])]
        assert (results, seen[0]) == (list(map(int, expected.split()[:2])), seen[1])
    elif way == "jit":
        jit = jit_of(module, optimize=2)
        jit.add(main)
        jit["main"]()
        assert capfd.readouterr().out == expected
    else:
        library = tmp_path / ("lib.a" if way == "archive" else "lib.so")
        if way == "executable":
            ll.link_executable([main, module], program, driver=gcc(), optimize=2)
        elif way == "archive":
            ll.Target().emit_archive(module, library, optimize="s")
            ll.link_executable(main, program, [library], ["stdc++"], gcc())
        else:
            ll.link_shared(module, library, driver=gcc(), optimize=3)
            ll.link_executable(main, program, [library], driver=gcc())
        assert output_of(program) == expected
    assert module.to_bitcode() == before


def test_no_group_inlines_a_replaceable_function():
    jit = jit_of(two_sided(), optimize=2)
    stubbed = jit_of(two_sided(), optimize=2, replaceable=True)
    stubbed.add(ll.parse("define i32 @plus_seven(i32 %n) { ret i32 0 }"))
    seen = bytearray(40)
    for side in ("left", "right"):
        assert jit[side](1, seen) - stubbed[side](1, seen) == 8


def test_functions_get_the_code_of_the_serial_build(tmp_path):
    module, target = two_sided(), ll.Target()
    target.emit_archive(module, tmp_path / "parts.a", optimize=2)
    ll.optimize(module, target=target)
    target.emit_object(module, tmp_path / "whole.o")

    def sizes(name):
        rows = run_tool("llvm-nm", "-S", "--defined-only", tmp_path / name).decode().splitlines()
        return {row.split()[3]: row.split()[1] for row in rows if row.split()[2:3] == ["T"]}

    whole, parts = sizes("whole.o"), sizes("parts.a")
    assert whole.keys() >= {"left", "right", "plus_seven"}
    assert whole == {name: parts[name] for name in whole}


@needs_proc
def test_the_output_does_not_depend_on_the_cores(tmp_path):
    two_sided().save(tmp_path / "m.bc")
    script = """
        import os, sys, llforge as ll
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:int(sys.argv[2])])
        ll.Target().emit_archive(ll.load(sys.argv[1] + "/m.bc"), "/".join(sys.argv[1:]), optimize=2)"""
    for cores in (1, os.cpu_count() + 1):
        assert run_python(script, tmp_path, cores).stderr == ""
    assert (tmp_path / "1").read_bytes() == (tmp_path / str(cores)).read_bytes()


@pytest.mark.parametrize("options", [{"optimize": 2}, {"optimize": "print<domtree>"}])
def test_the_cache_is_asked_first(options, tmp_path, capfd):
    for is_cached in (False, True):
        jit = ll.JIT(cache=tmp_path)
        assert jit.add(returning("f", 4), **options)["f"]() == 4
        printed = "DominatorTree" in capfd.readouterr().err
        assert printed == (not is_cached and options["optimize"] != 2)
        assert (jit.cache.misses == 0) == is_cached
    for other in (3, "z", "instcombine"):
        jit = ll.JIT(cache=tmp_path)
        jit.add(returning("f", 4), optimize=other)
        assert jit.cache.misses


def test_python_passes_run_here_each_time(tmp_path):
    runs = []

    @ll.function_pass
    def count(function):
        runs.append(os.getpid())
        next(iter(function.find("ret"))).operands[0] = ll.const(ll.i32, len(runs))

    for expected in (1, 2):
        assert ll.JIT(cache=tmp_path).add(returning("f", 0), optimize=count)["f"]() == expected
    ll.link_shared(returning("f", 0), tmp_path / "f.so", driver=gcc(), optimize=["sroa", count])
    assert (ctypes.CDLL(tmp_path / "f.so").f(), set(runs)) == (3, {os.getpid()})


def test_passes_that_crash_end_only_a_worker():
    with pytest.raises(ll.CompileError, match="while optimising"):
        ll.JIT().add(returning("f", 1), optimize="trigger-crash-module")
    with pytest.raises(ll.OperandError, match="only with isolate=True"):
        ll.JIT(isolate=False).add(returning("f", 1), optimize="trigger-crash-module")
    assert ll.JIT(isolate=False).add(two_sided(), optimize=1)["plus_seven"](1) == 8


def test_the_first_import_paths_of_linking_still_work():
    from llforge.target import link_shared, linking

    assert (link_shared, linking.link_executable) == (ll.link_shared, ll.link_executable)


@pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")
@each_file(
    "runnable",
    slow=["cov-zero", *(path.name for n, path in enumerate(corpus_files("runnable")) if n % 6)],
)
def test_the_corpus_runs_alike_in_groups(path, tmp_path):
    if "print-shift" in path.name:
        pytest.skip("its shift is undefined")
    (tmp_path / "padded.ll").write_text(padded_in_halves(load_quietly(path)))
    status = run_in_fork(tmp_path / "padded.ll", tmp_path, "optimized", name=path)
    assert status == expected_of(path)
