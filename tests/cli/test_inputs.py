"""How commands take their arguments and inputs, and say what is wrong with them."""

import os
import re
import shlex
from pathlib import Path

import pytest

import llforge as ll
from tests.support.command import BAD, SCALE, error_of, on_terminal, output_of, run, shell
from tests.support.tools import run_python

READERS = ["run", "verify", "opt", "compile -S", "link", "convert", "cfg", "stats"]
PROGRAM = "define i32 @main() {\n  ret i32 0\n}\n"


def json_of(text, **options):
    return ll.to_json(ll.to_data(ll.parse(text)), **options)


@pytest.mark.parametrize("command", READERS)
def test_bitcode_and_json_are_told_by_content(command):
    Path("in.ll").write_text(json_of(PROGRAM))
    from_json = output_of(f"{command} in.ll" + " -o -" * command.startswith("compile"))
    from_bitcode = output_of(command, ll.parse(PROGRAM).to_bitcode())
    assert from_json.replace("in.ll", "<stdin>").replace("<string>", "<stdin>") == (
        from_bitcode.replace("<string>", "<stdin>")
    )
    assert bool(from_json) == (command not in ("run", "verify"))


@pytest.mark.parametrize("command", READERS)
def test_an_error_has_its_place_line_and_caret(command):
    expected = "<stdin>:2:11: use of undefined value '%x'\n  ret i32 %x\n          ^\n"
    assert error_of(f"{command} -", BAD) == expected


def test_verify_reports_each_bad_file_in_order(samples):
    document = json_of(SCALE, indent=1)
    files = {
        "comma.json": b'{\r\n "format": "llforge",,\r\n}',
        "field.json": document.replace('"Mul"', '"Mull"').encode(),
        "latin.json": b'{"\xe9": 1}',
        "cycle.ll": b"define void @f() {\n  %x = add i32 %x, 1\n  ret void\n}",
        "cut.bc": ll.parse(SCALE).to_bitcode()[:100],
        "wide.json": document.encode("utf-16"),
        "marked.json": b"\xef\xbb\xbf\n " + document.encode(),
        "empty.ll": b"",
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
    os.mkdir("hollow")
    said = error_of(f"verify main.ll {' '.join(files)} missing.ll hollow scale.ll")
    assert re.findall(r"(?m)^([\w.]+)(?::\d+)*: ", said) == [
        *list(files)[:5],
        "missing.ll",
        "hollow",
    ]
    assert re.search(r'comma.json:2:\d+: JSON is malformed.*\n "format": "llforge",,\n +\^\n', said)
    assert "field.json: there is no class 'Mull'; did you mean 'Mul'? (at $.data." in said
    assert "cycle.ll: invalid IR in @f" in said
    assert "hollow: this directory holds no IR" in said


@pytest.mark.parametrize("locale", ["C.UTF-8", "POSIX"])
def test_odd_paths_and_names_stay_as_they_are(monkeypatch, locale):
    for name, value in {"LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    good, bad, out = (os.fsdecode(b"-[red] \xc3\xa9 \xff" + end) for end in (b".ll", b"!", b".bc"))
    Path(good).write_text(PROGRAM)
    Path(bad).write_bytes("; é\noops é\n".encode())
    good_word, bad_word, out_word = map(shlex.quote, (good, bad, out))

    assert output_of(f"opt -O1 -o {out_word} -- {good_word}") == ""
    assert output_of(f"run -- {out_word}") == ""
    done = run(f"stats -- {out_word} {bad_word}")
    assert done.stdout.endswith(b"  " + os.fsencode(out) + b"\n")
    assert done.stderr.decode() == "-[red] é \\xff!:2:1: expected top-level entity\noops é\n^\n"


def test_a_pipe_by_name_is_read_once(samples):
    status, said = shell("mkfifo in; cat scale.ll > in & llforge convert in")
    assert (status, "define i32 @scale" in said) == (0, True)


def test_closed_standard_input():
    assert shell("llforge verify <&-") == (1, "<stdin>: standard input is closed\n")


def test_a_terminal_is_not_waited_for_unasked():
    status, shown = on_terminal("opt -O2")
    assert (status, "name a file" in shown) == (2, True)


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    Path("[red].ll").write_text(BAD)
    monkeypatch.setenv("FORCE_COLOR", "1")
    plain = error_of("verify [red].ll")
    assert plain.startswith("[red].ll:2:11: ")
    coloured = on_terminal("verify [red].ll")[1]
    assert coloured != plain == re.sub(r"\x1b\[[\d;]*m", "", coloured)
    monkeypatch.setenv("NO_COLOR", "1")
    assert on_terminal("verify [red].ll") == (1, plain)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("", "name a command"),
        ("optimise", "invalid choice: 'optimise'"),
        ("opt a.ll b.ll", "unrecognized arguments: b.ll"),
        ("opt --pases=dce a.ll", "unrecognized arguments: --pases=dce"),
        ("opt -o -- a.ll", "expected one argument"),
        ("opt -O4", "the level is 0, 1, 2, 3, s or z"),
        ("opt --remarks=(", "not a regular expression"),
        ("opt --timeout 0", "positive number"),
        ("convert --json --bitcode", "not allowed with"),
        ("link - -", "only once"),
        ("compile -Wall a.ll", "unrecognized arguments: -Wall"),
        ("compile -c a.ll b.ll -o c.o", "only one input"),
        ("compile -c a.ll b/a.bc", "a.ll and b/a.bc would both be written to a.o"),
    ],
)
def test_wrong_usage(line, reason):
    assert reason in error_of(line, status=2)


def test_version():
    llvm = ".".join(map(str, ll.LLVM_VERSION))
    assert re.fullmatch(rf"llforge \d\S+ \(LLVM {llvm}\)\n", output_of("--version"))


def test_a_simple_command_imports_little(samples):
    done = run_python("""
        import sys
        from llforge.cli import main
        assert main(["convert", "scale.ll", "-o", "scale.bc"]) == 0
        print(*sys.modules)
    """)
    loaded = set(done.stdout.split())
    assert "llforge.cli.convert" in loaded
    assert not loaded & {"rich", "cloudpickle", "llforge.jit", "llforge.passes", "llforge.codec"}
