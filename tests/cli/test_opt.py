from functools import cache
from pathlib import Path

import pytest

from tests.support.command import SCALE, error_of, output_of, run
from tests.support.corpus import comparable
from tests.support.tools import clang_ir, run_tool

SOURCE = """
static int square(int x) { return x * x; }
int sum(int *a, int n) { int s = 0; for (int i = 0; i < n; ++i) s += square(a[i]); return s; }
"""

PASSES = """\
import llforge as ll
from dataclasses import dataclass
from words import GREETING

@dataclass
class Unused:
    field: "int"

@ll.function_pass
def opcodes(function):
    print(*(inst.opcode for inst in function.blocks[-1].instructions))

@ll.module_pass
def rename(module):
    module.functions[0].name = GREETING
"""


@cache
def unoptimised():
    return clang_ir(SOURCE, "-g", "-O1", "-Xclang", "-disable-llvm-passes")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("", ""),
        ("-O1", "-O1"),
        ("-O0 -O3", "-O3"),
        ("-S -passes=sroa,simplifycfg", "-passes=sroa,simplifycfg"),
        ("--passes sroa --passes=inline", "-passes=function(sroa),cgscc(inline)"),
    ],
)
def test_gives_what_opt_gives(ours, theirs):
    def canonical(text):
        return comparable(run_tool("opt", "-S", "-strip-debug", stdin=text).decode())

    expected = run_tool("opt", *theirs.split(), stdin=unoptimised())
    assert canonical(output_of(f"opt {ours}", unoptimised())) == canonical(expected)


@pytest.mark.parametrize(
    ("level", "attributes"), [("s", ["optsize"]), ("z", ["optsize", "minsize"])]
)
def test_size_levels_mark_functions(level, attributes):
    text = output_of(f"opt -O{level}", SCALE)
    assert [word for word in ("optsize", "minsize") if word in text] == attributes


def test_the_cpu_counts_even_where_clang_named_one():
    text = clang_ir(SOURCE, "--target=x86_64-linux-gnu", "-O1", "-Xclang", "-disable-llvm-passes")
    assert "<8 x i32>" not in output_of("opt -O3", text)
    assert "<8 x i32>" in output_of("opt -O3 -mcpu=haswell", text)


def test_output_of_clang_o0_gets_a_warning():
    done = run("opt -O2", clang_ir(SOURCE, "-O0"))
    assert (done.returncode, b"every function is marked optnone" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("words", "is_filtered"),
    [
        ("--remarks in.ll -O2", False),
        ("in.ll --remarks -O2", False),
        ("--remarks ^inl in.ll -O2", True),
        ("-O2 -remarks=^inl in.ll", True),
    ],
)
def test_remarks(words, is_filtered):
    Path("in.ll").write_text(unoptimised())
    done = run(f"opt {words}")
    assert b"define" in done.stdout
    lines = done.stderr.decode().splitlines()
    assert any(line.startswith("<stdin>:3:70: passed: 'square' inlined into") for line in lines)
    assert all(line.endswith("[inline]") for line in lines) == is_filtered


def test_changes_and_timings():
    done = run("opt -passes=instcombine -print-changed -time-passes -disable-output", SCALE)
    assert (done.returncode, done.stdout) == (0, b"")
    assert b"\n-  %product = mul i32 %x, 2\n+  %product = shl" in done.stderr
    assert b"1 runs  instcombine\n" in done.stderr


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-passes=instcombin", "did you mean 'instcombine'"),
        ("-O2 --timeout .000001", "ran past its time limit"),
        ("-passes=trigger-verifier-error", "invalid IR"),
        ("-mllvm -no-such-option", "no option 'no-such-option'"),
    ],
)
def test_failures(flags, reason):
    assert reason in error_of(f"opt {flags}", SCALE)


@pytest.fixture
def pass_file():
    Path("my passes").mkdir()
    Path("my passes/a.py").write_text(PASSES)
    Path("my passes/words.py").write_text("GREETING = 'hello'")


def test_python_passes_run_in_their_places(pass_file):
    one, both = "--python-pass 'my passes/a.py:opcodes'", "--python-pass 'my passes/a.py'"
    done = run(f"opt {one} -passes=instcombine {both}", SCALE)
    assert (done.returncode, done.stderr) == (0, b"mul ret\nshl ret\n")
    assert done.stdout.startswith(b"; ModuleID")
    assert b"define i32 @hello" in done.stdout


def test_a_crash_beside_python_passes_is_an_error(pass_file):
    said = error_of("opt --python-pass 'my passes/a.py' -passes=trigger-crash-function", SCALE)
    assert said.startswith("mul ret\n<stdin>: while optimising, LLVM crashed")


def pass_that(statement):
    return f"import sys, llforge as ll\n@ll.function_pass\ndef p(f):\n    {statement}\n"


@pytest.mark.parametrize(
    ("source", "argument", "message"),
    [
        (None, "p.py", "p.py: cannot read this file: No such file or directory\n"),
        (None, ".", ".: cannot read this file: Is a directory\n"),
        ("x = = 1\n", "p.py", "p.py:1:5: SyntaxError: invalid syntax\nx = = 1\n    ^\n"),
        ("import nosuch\n", "p.py", "p.py:1:1: ModuleNotFoundError: No module named 'nosuch'\n"),
        ("def p(f): pass\n", "p.py", "p.py: this file defines no pass; put @ll.function_pass"),
        (pass_that("pass"), "p.py:q", "p.py: this file defines no pass 'q', only p\n"),
        (
            pass_that("x = 1 / 0"),
            "p.py",
            "p.py:4:9: ZeroDivisionError: division by zero (in the pass 'p' on @scale)\n    x = 1 / 0\n        ^\n",
        ),
        (pass_that("f.blocks['nosuch']"), "p.py", "p.py:4:5: UnknownNameError: "),
        (pass_that("sys.exit(0)"), "p.py", "p.py:4:5: SystemExit: 0"),
        (pass_that("f.blocks[0].terminator.erase()"), "p.py", "<stdin>: the pass 'p' left invalid"),
    ],
)
def test_mistakes_in_a_python_file(source, argument, message):
    if source is not None:
        Path("p.py").write_text(source)
    assert error_of(f"opt --python-pass {argument}", SCALE).startswith(message)
