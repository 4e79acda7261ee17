import os
import re
import subprocess
import sys
import time
import zlib
from functools import cache

import psutil
import pytest

import llforge as ll
from llforge.check import reduce
from llforge.check.reducing.order import STEPS
from llforge.check.reducing.search import Candidate, _edited
from tests.support.corpus import ROOT, corpus_files, load_quietly
from tests.support.tools import clang_ir, run_python

SMALL = """
define i32 @f(i32 %x, i32 %y) {
  %a = add i32 %x, %y
  %b = sdiv i32 %a, 7
  %c = mul i32 %b, %x
  ret i32 %c
}
define i32 @g(i32 %x) {
  %y = xor i32 %x, 5
  ret i32 %y
}
"""

CXX = """
struct Guard { ~Guard(); virtual int id(); int n = 3; };
Guard global;
static int hidden(int x) { return x * 3; }
int other(int) __attribute__((alias("_ZL6hiddeni")));
int risky(int, ...);
int f(int x, float *p) {
  Guard guard;
  try {
    switch (x) { case 1: return risky(1, 2.0); case 2: x = hidden(x); break; case 77: throw 5; }
  } catch (int n) { return n; }
  for (int i = 0; i < x; i++) p[i] /= 3;
  static void *labels[] = {&&one, &&two};
  return x;
  one: two: return 0;
}
"""

SMALL_FILES = [path for path in corpus_files("valid") if path.stat().st_size < 20_000]


@cache
def cxx():
    return clang_ir(CXX, "-O2", "-g", "-Xclang", "-disable-llvm-passes", language="c++")


def opcodes(module):
    return [inst.opcode for function in module.functions for inst in function.instructions]


def divides(module):
    return "sdiv" in opcodes(module)


@pytest.mark.parametrize(
    ("pattern", "most_instructions"),
    [
        (r"fdiv float", 2),
        (r"landingpad", 4),
        (r"i32 77, label", 3),
        (r"@_Z5riskyiz\(.*double (noundef )?2", 2),
        (r"!tbaa", 2),
        (r"llvm.loop.mustprogress", 2),
        (r"#dbg_declare", 2),
        (r"@llvm.global_ctors = .*@_GLOBAL", 0),
        (r" alias ", 1),
        (r'"target-cpu"', 0),
        (r"wchar_size", 0),
    ],
)
def test_all_goes_that_the_test_does_not_need(pattern, most_instructions):
    module = ll.parse(cxx())

    def is_interesting(candidate):
        candidate.verify()
        return re.search(pattern, str(candidate))

    small = reduce(module, is_interesting, isolate=False)
    assert is_interesting(small)
    assert str(module) == str(ll.parse(cxx()))
    assert len(opcodes(small)) <= most_instructions
    assert len(small.functions) + len(small.globals) <= 3
    for word in ("noundef", "nsw", "dso_local", "uwtable", "llvm.ident", "internal"):
        assert word not in str(small)
    assert ("!DI" in str(small)) == ("dbg" in pattern)


def test_a_wrong_result_comes_down_to_the_instruction_and_its_return():
    def is_wrong(module):
        folded = module.clone()
        ll.optimize(folded, "sroa,instcombine")
        return divides(module) and divides(folded)

    source = "int f(int *p, int n) { int s = 0; while (n--) s += p[n] / 7; return s; }"
    small = reduce(ll.parse(clang_ir(source)), is_wrong, isolate=False)
    assert opcodes(small) == ["sdiv", "ret"]
    assert len(small.functions["f"].args) <= 2


def test_unreachable_code_stays_if_it_is_needed():
    module = ll.parse(
        "define void @f(i1 %c) { br i1 %c, label %a, label %b\n a: ret void\n b: ret void\n"
        "dead: %x = add i32 %x, 1\n %y = mul i32 %x, 2\n br label %dead\n more: br label %a }"
    )
    small = reduce(module, lambda m: "%x = add i32 %x" in str(m), isolate=False)
    assert len(small.functions["f"].blocks) == 2
    assert len(opcodes(small)) == 3


def test_a_function_with_a_relocation_keeps_its_collector():
    module = ll.parse("""
    define ptr addrspace(1) @f(ptr addrspace(1) %p) gc "statepoint-example" {
      %point = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
        i64 0, i32 0, ptr elementtype(void ()) null, i32 0, i32 0, i32 0, i32 0) ["gc-live"(ptr addrspace(1) %p)]
      %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %point, i32 0, i32 0)
      ret ptr addrspace(1) %moved
    }""")
    small = reduce(module, lambda m: "%moved = call" in str(m), isolate=False)
    assert small.functions["f"].gc == "statepoint-example"


def test_a_candidate_that_llvm_cannot_read_back_is_passed_over():
    module = ll.parse(
        'define void @f() { br label %l\n l: br label %l, !llvm.loop !0 }\n!0 = !{!"last"}'
    )
    small = reduce(module, lambda m: "!llvm.loop" in str(m), isolate=False)
    assert "!llvm.loop" in str(ll.parse(small.to_bitcode()))


def test_the_result_does_not_depend_on_the_number_of_jobs():
    def is_interesting(module):
        text = str(module.functions["caller"]) if "caller" in module.functions else ""
        return text.count("add") >= 2 and (zlib.crc32(text.encode()) % 3 or len(text) > 900)

    module = ll.parse(clang_ir((ROOT / "tests/passes/sample.c").read_text(), "-O1"))
    here, *apart = (
        str(reduce(module, is_interesting, **options))
        for options in ({"isolate": False}, {"jobs": 1}, {"jobs": 8})
    )
    assert apart == [here, here]


def test_a_crash_a_hang_or_an_exception_is_not_interesting():
    def is_interesting(module):
        if not module.functions["f"].blocks:
            if module.functions["g"].blocks:
                time.sleep(1000)
            os.abort()
        return divides(module) or 1 / 0

    small = reduce(ll.parse(SMALL), is_interesting, timeout=1)
    assert opcodes(small) == ["sdiv", "ret"]


def test_only_the_same_crash_is_kept():
    def crash(module):
        if divides(module):
            os.abort()
        if not opcodes(module):
            os._exit(3)

    module = ll.parse("define void @f() { %a = add i8 0, 0  %b = sdiv i8 0, 0  ret void }")
    assert opcodes(reduce(module, crash, expect="crash")) == ["sdiv", "ret"]


def test_a_hang_can_be_kept_and_its_children_end(tmp_path):
    def hang(module):
        if "kept" in module.globals:
            child = subprocess.Popen(["sleep", "1000"])
            (tmp_path / str(child.pid)).touch()
            child.wait()

    module = ll.parse("@kept = external global i8\n@other = external global i8")
    small = reduce(module, hang, expect="timeout", timeout=0.5)
    assert [each.name for each in small.globals] == ["kept"]
    children = [int(path.name) for path in tmp_path.iterdir()]
    assert children
    for child in filter(psutil.pid_exists, children):
        assert psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_test_that_cannot_be_pickled_runs_here_and_may_change_its_module():
    module, seen = ll.parse(SMALL, name="mine"), []

    def is_interesting(candidate):
        seen.append(candidate.name == module.name)
        verdict = divides(candidate)
        candidate.close()
        return verdict

    assert opcodes(reduce(module, is_interesting)) == ["sdiv", "ret"]
    assert set(seen) == {True}
    with pytest.raises(ll.OperandError, match="cannot be sent to another process"):
        reduce(module, is_interesting, isolate=True)


@pytest.mark.parametrize("isolate", [False, True])
def test_ctrl_c_gives_the_best_so_far_in_a_script_without_a_guard(isolate):
    done = run_python(
        f"""
        import os, signal, sys, time
        import llforge as ll
        parent = os.getpid()
        def test(m):
            if "g" not in m.functions:
                os.kill(parent, signal.SIGINT)
                time.sleep(1000)
            return m.functions["f"].find("sdiv")
        small = ll.check.reduce(ll.parse(sys.argv[1]), test, isolate={isolate}, jobs=1, progress=True)
        print(small)
        """,
        SMALL,
    )
    assert done.returncode == 0, done.stderr
    assert opcodes(ll.parse(done.stdout)) == ["add", "sdiv", "mul", "ret"]
    assert "4 of 6 instructions left" in done.stderr
    assert "interrupted" in done.stderr


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (lambda m: False, {}, "original module is not interesting.* false value"),
        (lambda m: False, {"isolate": False}, "original module is not interesting.* false value"),
        (lambda m: 1 / 0, {}, "(?s)raises.*ZeroDivisionError"),
        (lambda m: 1 / 0, {"isolate": False}, "(?s)raises.*ZeroDivisionError"),
        (lambda m: os.abort(), {}, r'crashed \(Aborted\).*expect="crash"'),
        (lambda m: time.sleep(9), {"timeout": 0.1}, 'time limit.*expect="timeout"'),
        (divides, {"expect": "crash"}, "must crash"),
        (divides, {"expect": "timeout"}, "needs a timeout"),
        (divides, {"expect": True}, "expect is"),
        (divides, {"timeout": -1}, "positive number"),
        (divides, {"jobs": 0}, "jobs"),
        (divides, {"timeout": 1, "isolate": False}, "other processes"),
        ("test.sh", {}, "must be a function"),
    ],
)
def test_mistakes(test, options, message):
    with pytest.raises(ll.OperandError, match=message):
        reduce(ll.parse(SMALL), test, **options)


def test_an_invalid_module_is_refused():
    module = ll.parse(SMALL)
    module.functions["f"].blocks[0].terminator.erase()
    with pytest.raises(ll.VerifyError):
        reduce(module, divides)


@pytest.mark.parametrize("path", SMALL_FILES[::50], ids=lambda path: path.name)
def test_the_corpus_comes_down_to_nothing_and_each_step_leaves_what_can_be_read(path):
    module = load_quietly(path)
    original = Candidate.of(module)
    for step in STEPS:
        if candidate := _edited(original, step, 0, sys.maxsize):
            ll.parse(candidate.bitcode)
    empty = reduce(module, lambda m: True, isolate=False)
    assert not [*empty.functions, *empty.globals, *empty.aliases, *empty.named_metadata]
