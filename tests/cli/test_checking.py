import os
import signal
import subprocess
from pathlib import Path

import pytest

import llforge as ll
from tests.support.command import COMMAND, SCALE, error_of, on_terminal, output_of, run
from tests.support.tools import run_tool

pytestmark = pytest.mark.usefixtures("samples")


def script(body):
    Path("my test").write_text(f"#!/bin/sh\n{body}\n")
    Path("my test").chmod(0o755)
    return "--test 'my test'"


def opcodes(module):
    return [inst.opcode for function in module.functions for inst in function.instructions]


def test_diff_is_silent_about_names_and_exits_with_1_for_a_difference():
    assert output_of("diff scale.ll -", SCALE.replace("%x", "%y")) == ""
    Path("new.ll").write_text(SCALE.replace("%x, 2", "%x, 3") + "declare void @more()")
    done = run("diff scale.ll new.ll")
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"\n+  %product = mul i32 %x, 3\n" in done.stdout
    assert run("diff --name-only scale.ll new.ll").stdout == b"scale\nmore\n"
    assert b"more" not in run("diff -f scale scale.ll new.ll").stdout
    assert "\x1b[" in on_terminal("diff scale.ll new.ll")[1]


def test_mistakes_with_diff():
    assert "name two files" in error_of("diff scale.ll", status=2)
    assert "scale.ll: there is no function named 'main'" in error_of(
        "diff -f main main.ll scale.ll"
    )


def test_reduce_gives_the_same_for_any_number_of_jobs():
    test = script('grep -q "$1" "$2"')
    results = {output_of(f"reduce {test} --test-arg ' mul ' -j{n} scale.ll") for n in (1, 5)}
    assert [opcodes(ll.parse(text)) for text in results] == [["mul", "ret"]]
    assert Path("scale.ll").read_text() == SCALE


def test_reduce_passes_bitcode_on_as_bitcode_and_shows_progress():
    ll.load("scale.ll").save("scale.bc")
    test = script("head -c2 $1 | grep -q BC")
    status, shown = on_terminal(f"reduce {test} scale.bc -o out.bc")
    assert status == 0
    assert "0 of 5 instructions left" in shown
    assert not ll.load("out.bc").functions


def test_reduce_ends_a_test_that_hangs():
    test = script("grep -q ' mul ' $1 && exit; grep -q define $1 || sleep 1000; exit 1")
    text = output_of(f"reduce {test} --timeout 0.5 scale.ll")
    assert opcodes(ll.parse(text)) == ["mul", "ret"]


def test_ctrl_c_leaves_the_best_so_far():
    os.mkfifo("reached")
    script("grep -q ' mul ' $1 || exit; grep -q icmp $1 || { echo >reached; sleep 1000; }")
    command = [*COMMAND, "reduce", "--test=my test", "-j1", "both.ll", "-o", "out.ll"]
    Path("both.ll").write_text(SCALE + "define void @more() { ret void }")
    with subprocess.Popen(command) as process:
        Path("reached").read_text()
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert [function.name for function in ll.load("out.ll").functions] == ["scale"]


def test_mistakes_with_reduce():
    message = error_of(f"reduce {script('echo oops; exit 3')} scale.ll -o out.ll")
    assert "scale.ll: the original module is not interesting" in message
    assert message.endswith("exits with 3\noops\n")
    assert "cannot run the test nowhere" in error_of("reduce --test nowhere scale.ll -o out.ll")
    assert "--test PROGRAM" in error_of("reduce scale.ll", status=2)
    assert not Path("out.ll").exists()


LIBRARY = """
@limit = constant i32 9
@count = global i32 0
@unused = global i32 1
@second = alias i32 (), ptr @leaf
define i32 @leaf() { %n = load i32, ptr @limit  ret i32 %n }
define i32 @middle() { %n = call i32 @leaf()  ret i32 %n }
define i32 @top() { %n = call i32 @middle()  store i32 %n, ptr @count  ret i32 %n }
define void @caller() { call i32 @top()  ret void }
"""


@pytest.mark.parametrize(
    "flags",
    [
        "--func top",
        "-func=top -func=leaf",
        "--rfunc '^[lm]'",
        "--func top --glob count",
        "--rglob i",
        "--alias second --func leaf",
        "--func leaf --keep-const-init",
        "--func middle --recursive --keep-const-init",
        "--func middle --delete",
    ],
)
def test_extract_defines_what_llvm_extract_does(flags):
    def defined(text):
        module = ll.parse(text)
        symbols = [*module.functions, *module.globals, *module.aliases]
        return {each.name for each in symbols if not each.is_declaration}

    ours = output_of(f"extract {flags}", LIBRARY)
    theirs = run_tool("llvm-extract", *flags.replace("'", "").split(), "-S", stdin=LIBRARY)
    assert defined(ours) == defined(theirs)


def test_extract_keeps_unnamed_constants_and_constructors():
    source = """
    @0 = private constant i8 7
    @1 = private constant ptr @0
    @2 = private constant i8 8
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @g, ptr null }]
    define ptr @f() { ret ptr @1 }
    define internal void @g() { ret void }
    """
    taken = output_of("extract --func f --keep-const-init", source)
    assert ("i8 7" in taken, "i8 8" in taken) == (True, False)
    rest = output_of("extract --func f --delete", source)
    assert ("i8 8" in rest, "appending" in rest, "define ptr" in rest) == (True, True, False)


def test_mistakes_with_extract():
    assert "did you mean 'scale'" in error_of("extract --func scales scale.ll")
    assert "no function has a name that matches 'z'" in error_of("extract --rfunc z scale.ll")
    assert "not a regular expression" in error_of("extract --rfunc '(' scale.ll", status=2)
    assert "name what to take" in error_of("extract scale.ll", status=2)
