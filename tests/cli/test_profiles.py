import subprocess
from pathlib import Path

import pytest

from tests.support.profiles import by_name, profiling_clang
from tests.support.tools import run_llforge

PROGRAM = """
@g = global i32 0
declare void @exit(i32)
declare i32 @atexit(ptr)
define void @last() {
  store volatile i32 1, ptr @g
  ret void
}
define i32 @main(i32 %count) {
  call i32 @atexit(ptr @last)
  %has.arguments = icmp sgt i32 %count, 1
  br i1 %has.arguments, label %leave, label %return
leave:
  call void @exit(i32 5)
  unreachable
return:
  ret i32 4
}
"""


@pytest.fixture(autouse=True)
def _program(_scratch_directory):
    Path("program.ll").write_text(PROGRAM)


def test_runs_add_up_however_they_end_and_each_command_uses_them():
    for arguments, status in ([], 4), (["x"], 5), ([], 4):
        done = run_llforge("run", "-Os", "-fprofile-generate", "program.ll", *arguments)
        assert (done.returncode, done.stderr) == (status, b"")
    assert by_name("default.profdata")["last"].counters == [3]

    text = run_llforge("opt", "-Os", "-fprofile-use", "program.ll").stdout
    assert b'"branch_weights", i32 1, i32 2' in text
    assert b"optsize" in text
    done = run_llforge("compile", "-Os", "-fprofile-use=.", "-S", "program.ll", "-o", "-")
    assert b".text.hot" in done.stdout
    done = run_llforge("run", "-Os", "-fprofile-use=default.profdata", "program.ll")
    assert (done.returncode, done.stderr) == (4, b"")

    done = run_llforge("opt", "-fprofile-use", stdin=b"define void @main() { ret void }")
    assert done.returncode == 0
    assert b"warning: <stdin>: the profile does not fit @main" in done.stderr


@pytest.mark.parametrize("lto", ["-fno-lto", "-flto=thin"])
def test_a_compiled_program_writes_into_the_directory(lto):
    flags = ["-O2", lto, "-fprofile-generate=counts", "--driver", profiling_clang()]
    assert run_llforge("compile", *flags, "program.ll").stderr == b""
    assert subprocess.call(["./a.out"]) == 4
    (raw,) = Path("counts").glob("default_*.profraw")
    assert by_name(raw)["last"].counters == [1]


@pytest.mark.usefixtures("with_cc")
def test_another_driver_is_refused_with_advice():
    done = run_llforge("compile", "-fprofile-generate", "program.ll")
    assert done.returncode == 1
    assert b"link with --driver clang -fprofile-generate" in done.stderr


def test_a_program_that_does_not_start_leaves_no_profile():
    text = b"declare i32 @missing()\ndefine i32 @main() { %x = call i32 @missing() ret i32 %x }"
    done = run_llforge("run", "-fprofile-generate", stdin=text)
    assert done.returncode == 1
    assert b"undefined symbol @missing" in done.stderr
    assert not Path("default.profdata").exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("opt -fprofile-use", 1, b"default.profdata: cannot use this profile"),
        ("run -fprofile-generate", 1, b"default.profdata: cannot use this profile"),
        ("compile -c -fprofile-use=none", 1, b"cannot read the profile none"),
        ("opt -fprofile-use -fprofile-generate", 2, b"do not go together"),
    ],
)
def test_mistakes(words, status, message):
    Path("default.profdata").write_bytes(b"\xff\xfe")
    done = run_llforge(*words.split(), "program.ll")
    assert done.returncode == status
    assert message in done.stderr
    assert Path("default.profdata").read_bytes() == b"\xff\xfe"
