"""Objects, archives and libraries that gcc made."""

import subprocess

import pytest

import llforge as ll
from llforge import i8, i32
from tests.support.compilers import gcc
from tests.support.jit import calling, returning
from tests.support.machine import FOREIGN
from tests.support.modules import compiled
from tests.support.tools import run_tool


@pytest.fixture
def build(tmp_path):
    def build(name, source, *flags):
        command = [gcc(), "-x", "c", "-", *flags, "-o", tmp_path / name]
        subprocess.run(command, input=source.encode(), check=True)
        return tmp_path / name

    return build


STARTED = """
    int atoi(const char *); static int n;
    __attribute__((constructor)) static void start(void) { n = atoi("42"); }
    int f(void) { return n; }
    int negate(signed char x) { return -x; }
"""


@pytest.mark.parametrize("kind", ["object", "archive", "library"])
def test_function_from_a_file(kind, build, tmp_path):
    jit = compiled(calling("g", "f"))
    if kind == "library":
        jit.load_library(build("libf.so", STARTED, "-shared", "-fPIC"))
    elif kind == "object":
        jit.add_object(build("f.o", STARTED, "-c", "-g", "-gz", "-O2"))
    else:
        run_tool("llvm-ar", "rc", tmp_path / "f.a", build("f.o", STARTED, "-c", "-fPIC"))
        jit.add_archive(tmp_path / "f.a")
    assert (jit["g"](), jit["f"](), jit.function("negate", [i8], i32)(-3)) == (42, 42, 3)
    with pytest.raises(ll.LinkError, match="its type is unknown"):
        jit["negate"]


def test_archive_gives_only_the_members_that_are_needed(build, tmp_path):
    members = [
        build("a.o", "int b(void); int a(void) { return b() + 1; }", "-c"),
        build("b.o", "int own(void); int b(void) { return own() + 10; }", "-c"),
        build("own.o", "int own(void) { return -1; }", "-c"),
        build("unused.o", "__attribute__((constructor)) void u(void) { __builtin_trap(); }", "-c"),
    ]
    run_tool("llvm-ar", "rc", tmp_path / "all.a", *members)
    jit = compiled(returning("own", 100), calling("g", "a"))
    jit.add_archive(tmp_path / "all.a")
    assert jit["g"]() == 111


def test_wrong_files_raise_and_leave_the_jit_usable(build, tmp_path):
    jit, foreign = compiled(returning("f", 1)), ll.Target(f"{FOREIGN}-linux-gnu")
    whole = build("h.o", "int h(void) { return 1; }", "-c").read_bytes()
    calls = build("c.o", "int f(void); int c(void) { return f(); }", "-c").read_bytes()
    relocations = ll.ObjectFile(calls).section(".rela.text").content
    mistakes = [
        (jit.add_object, calls.replace(relocations, b"\xff" * 3 + relocations[3:]), "relocation"),
        (jit.add_object, tmp_path / "missing.o", "No such file"),
        (jit.add_object, tmp_path, "Is a directory"),
        (jit.add_object, b"", "invalid object file"),
        (jit.add_object, whole[:200], "invalid object file"),
        (
            jit.add_object,
            foreign.emit_object(returning("h", 1)),
            "it is elf64-(littleaarch64|x86-64)",
        ),
        (jit.add_object, build("h.so", "int h;", "-shared"), "use load_library"),
        (jit.add_object, build("f.o", "int f;", "-c"), "duplicate symbol @f"),
        (jit.add_archive, tmp_path / "h.o", "invalid archive"),
        (jit.load_library, tmp_path / "h.o", "cannot load a library"),
    ]
    for add, source, reason in mistakes:
        with pytest.raises(ll.LinkError, match=reason):
            add(source)
    assert jit["f"]() == 1
