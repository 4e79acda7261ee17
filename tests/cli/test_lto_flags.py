"""`llforge compile -flto`, and archives as the inputs of commands."""

import subprocess
from pathlib import Path

import pytest

import llforge as ll
from tests.support.containers import archived
from tests.support.cross import lld
from tests.support.tools import run_llforge, run_tool


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main = "declare i32 @answer()  define i32 @main() { %x = call i32 @answer()  ret i32 %x }"
    Path("main.ll").write_text(main)
    Path("answer.ll").write_text("define i32 @answer() { ret i32 42 }")


def succeed(*words):
    done = run_llforge(*words)
    assert (done.returncode, done.stderr) == (0, b"")


def is_inlined():
    assert subprocess.call("./a.out") == 42
    return all(symbol.name != "answer" for symbol in ll.ObjectFile("a.out").symbols)


@pytest.mark.parametrize(
    ("flag", "summary"), [("-flto", b"FULL_LTO"), ("-flto=thin", b"<GLOBALVAL")]
)
def test_objects_for_lto_link_here_and_with_clang(flag, summary):
    succeed("compile", "-c", "-O2", flag, "main.ll", "answer.ll")
    assert summary in run_tool("llvm-bcanalyzer", "-dump", "answer.o")
    succeed("compile", flag, "-Wl,--gc-sections", "main.o", archived("lib.a", "answer.o"))
    assert is_inlined()
    run_tool("clang", "-O2", flag, f"--ld-path={lld()}", "-Wl,--gc-sections", "main.o", "answer.o")
    assert is_inlined()


def test_the_last_flag_counts():
    succeed("compile", "-Os", "-flto=thin", "-flto=full", "main.ll", "answer.ll")
    assert is_inlined()
    ll.load("answer.ll").save("answer.o", summary=True)
    succeed("compile", "-O2", "-flto", "-fno-lto", "main.ll", "answer.o")
    assert not is_inlined()


def test_errors_name_the_sources():
    Path("twin.ll").write_text(Path("answer.ll").read_text())
    done = run_llforge("compile", "-flto=thin", "main.ll", "answer.ll", "twin.ll")
    assert done.returncode == 1
    assert b"answer is defined in answer.ll and in twin.ll" in done.stderr
    assert not Path("a.out").exists()


def test_other_commands_take_archives():
    for name in "main", "answer":
        ll.load(f"{name}.ll").save(f"{name}.bc")
    assert run_llforge("run", archived("lib.a", "main.bc", "answer.bc")).returncode == 42
    assert b"@answer() {" in run_llforge("convert", stdin=Path("lib.a").read_bytes()).stdout
