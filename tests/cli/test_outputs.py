"""Where results go, and how a command ends when they cannot."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import llforge as ll
from tests.support.command import BAD, COMMAND, error_of, on_terminal, output_of, run, shell
from tests.support.corpus import comparable
from tests.support.tools import clang_ir, run_tool

pytestmark = pytest.mark.usefixtures("samples")


def listing():
    return sorted(os.listdir())


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("-o out.bc", b"BC\xc0\xde"),
        ("-o out.json", b'{"format"'),
        ("-o out.o", b"; ModuleID"),
        ("-S -o out.bc", b"; ModuleID"),
        ("-oout.ll --bitcode", b"BC\xc0\xde"),
    ],
)
def test_the_form_follows_the_flag_or_else_the_suffix(flags, start):
    assert output_of(f"convert scale.ll {flags}") == ""
    (written,) = Path().glob("out.*")
    assert written.read_bytes().startswith(start)


def test_a_pipe_through_all_forms_loses_nothing():
    text = clang_ir(
        'struct p {int x; float y;} é = {1, 2}; char *f(void) { return "\\xff"; }', "-g"
    )
    Path("in.ll").write_text(text)
    line = "llforge convert --json < in.ll | llforge convert --bitcode - -o - | tee out.bc"
    status, ours = shell(f"{line} | llforge convert")
    theirs = run_tool("llvm-dis", stdin=run_tool("llvm-as", stdin=text)).decode()
    assert (status, comparable(ours)) == (0, comparable(theirs))
    assert comparable(run_tool("llvm-dis", "out.bc", "-o", "-").decode()) == comparable(theirs)


def test_ir_replaces_its_input_through_a_link_and_keeps_the_mode():
    os.chmod("scale.ll", 0o640)
    os.symlink("scale.ll", "link.ll")
    assert output_of("opt -passes=instcombine scale.ll -o link.ll") == ""
    assert "shl" in Path("scale.ll").read_text()
    assert (os.readlink("link.ll"), os.stat("scale.ll").st_mode & 0o777) == ("scale.ll", 0o640)
    assert listing() == ["link.ll", "main.ll", "scale.ll"]


@pytest.mark.parametrize("command", ["compile", "compile -c", "cfg", "stats"])
def test_other_results_do_not_replace_their_input(command):
    said = error_of(f"{command} main.ll -o ./main.ll")
    assert said == "llforge: cannot write ./main.ll: it is an input too\n"


def test_devices_and_pipes_are_written_to():
    status, said = shell("""set -e
        llforge convert scale.ll -o /dev/null
        mkfifo fifo; cat fifo > copy & llforge convert scale.ll -o fifo; wait
        echo first > log; { llforge convert scale.ll -o /dev/stdout; echo last; } >> log
    """)
    assert (status, said) == (0, "")
    text = str(ll.load("scale.ll"))
    assert (Path("copy").read_text(), Path("log").read_text()) == (text, f"first\n{text}last\n")
    assert Path("fifo").is_fifo()


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ("-o /dev/full", "/dev/full: No space left on device"),
        ("> /dev/full", "standard output: No space left on device"),
        (">&-", "standard output: it is closed"),
        ("-o nowhere/out.ll", "nowhere/out.ll: No such file or directory"),
        ("-o .", ".: Is a directory"),
        ("-o new/", "new/: Is a directory"),
    ],
)
def test_an_output_that_cannot_be_written(ending, reason):
    assert shell(f"llforge convert scale.ll {ending}") == (1, f"llforge: cannot write {reason}\n")
    assert listing() == ["main.ll", "scale.ll"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_read_only_file_stays():
    os.chmod("main.ll", 0o444)
    assert "cannot write main.ll: Permission denied" in error_of("convert scale.ll -o main.ll")


def test_a_failure_keeps_the_old_file():
    Path("out.bc").write_text("old")
    error_of("opt -o out.bc", BAD)
    said = "llforge: cannot write out.bc: File too large\n"
    assert shell("ulimit -f 1; llforge convert scale.ll -o out.bc") == (1, said)
    assert (Path("out.bc").read_text(), listing()) == ("old", ["main.ll", "out.bc", "scale.ll"])


@pytest.mark.parametrize("line", ["convert --bitcode", "compile -c -o /dev/stdout"])
def test_nothing_binary_goes_to_a_terminal(line):
    status, shown = on_terminal(f"{line} scale.ll")
    assert (status, "would garble the terminal" in shown, shown.count("\n")) == (1, True, 1)
    assert b"\0" in run(f"{line} scale.ll").stdout


@pytest.mark.parametrize("line", ["--help", "convert scale.ll", "targets"])
def test_a_closed_pipe_ends_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, *line.split()]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_ctrl_c_ends_quietly():
    Path("slow.py").write_text(
        "import time, llforge as ll\n"
        "@ll.module_pass\n"
        "def slow(module):\n"
        "    print('started')\n"
        "    time.sleep(600)\n"
    )
    with subprocess.Popen(
        [*COMMAND, "opt", "--python-pass", "slow.py", "scale.ll", "-o", "out.ll"],
        stderr=subprocess.PIPE,
        # A test run in the background would pass on that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == b"started\n"
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)
    assert listing() == ["main.ll", "scale.ll", "slow.py"]


def test_suffixes_mean_the_same_in_any_letter_case():
    os.mkdir("found")
    output_of("convert scale.ll -o found/A.BC")
    output_of("convert scale.ll -o found/B.Json")
    ll.load("scale.ll").save("found/C.Bc")
    Path("found/FOREIGN.JSON").write_text("{}")
    output_of("stats found -o STATS.JSON")
    starts = [Path(name).read_bytes()[:2] for name in ("found/A.BC", "found/B.Json", "found/C.Bc")]
    assert starts == [b"BC", b'{"', b"BC"]
    assert Path("STATS.JSON").read_text().startswith("{")
    assert Path("STATS.JSON").read_text().count("found/") == 3
    Path("found/BAD.LL").write_text(BAD)
    assert "BAD.LL" in error_of("verify found")
