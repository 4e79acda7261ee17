"""Debug info, as gdb and llvm-dwarfdump read it."""

import re
import sys

import pytest

import llforge as ll
from llforge import f32, f64, i1, i8, i32, i64, ptr
from llforge.debuginfo import DebugInfo
from tests.support.gdb import debug, needs_gdb
from tests.support.modules import refused, start
from tests.support.tools import run_tool


def program(target=None, optimized=False):
    """Build `main`, which calls `work` of line 3, where there is a variable of each kind."""
    module = ll.Module(target=target)
    info = DebugInfo(module, "work.src", optimized=optimized)
    long, byte = info.basic_type("long", i64), info.basic_type("byte", i8, "unsigned")
    colour = info.enum_type("colour", byte, {"red": 1, "blue": 200})
    node = info.struct_type("node")
    link = info.pointer_type(node)
    node.define({"shade": colour, "value": long, "next": link})
    bits = info.union_type("bits", {"real": info.basic_type("float", f32), "raw": byte})
    tight = info.struct_type("tight", {"flag": info.basic_type("bool", i1), "n": long}, packed=True)
    grid = info.typedef("grid", info.array_type(info.array_type(long, 2), 2))
    tail = module.add_global("tail", node.ir_type, [1, 20, None], linkage="internal")
    info.global_variable(tail, node, 1)

    b, first = start(i64, i64, name="mangled.work", module=module)
    info.function(b, 3, long, name="work")
    address = info.parameter(b, "first", long, first)
    info.set_line(b, 4)
    n = info.local(b, "n", long, b.mul(b.load(i64, address), 2))
    info.local(b, "head", node, [200, 10, tail])
    info.local(b, "table", grid, [[1, 2], [3, 4]])
    info.local(b, "packed", tight, [True, -5])
    info.local(b, "hidden", info.pointer_type(info.struct_type("secret")), ll.Null(ptr))
    b.store(ll.const(f32, 1.5), info.local(b, "either", bits))
    with info.scope(b, 5), b.for_range(0, 2) as index:
        info.value(b, "i", long, index)
        inner = info.local(b, "n", info.basic_type("double", f64), 0.5)
        info.set_line(b, 6, 9)
        b.store(b.sitofp(index, f64), inner)
    with info.scope(b, 40, file="included.src"):
        b.store(b.add(b.load(i64, n), 1), n)
    info.set_line(b, 8)
    b.ret(b.load(i64, n))

    [main] = start(i32, name="main", module=module)
    result = main.call(b.function, [21])
    info.function(main, 11, info.basic_type("int", i32))
    main.ret(main.trunc(result, i32))
    return module


RUN_IN_THE_JIT = """
import sys, llforge as ll
jit = ll.JIT(ll.Target(level=0))
jit.add(ll.load(sys.argv[1]))
jit["main"]()
"""


@needs_gdb
@pytest.mark.parametrize("where", ["executable", "jit"])
def test_gdb_shows_every_kind_of_variable(where, tmp_path):
    if where == "jit":
        program().save(tmp_path / "work.bc")
        command = [sys.executable, "-c", RUN_IN_THE_JIT, tmp_path / "work.bc"]
    else:
        command = [tmp_path / "work"]
        ll.link_executable([program(ll.Target(level=0))], command[0])
    shown = ["i", "n", "head.shade", "*head.next", "tail.value", "table", "packed", "either.real"]
    output = debug(
        command,
        *[
            "break work",
            "break work.src:6",
            "break included.src:40",
            "run",
            "continue",
            "backtrace",
        ],
        *[f"print {each}" for each in shown],
        *["whatis table", "ptype hidden", "delete 2", "continue", "print n", "finish"],
    )
    assert "Breakpoint 1, work (first=21) at work.src:4" in output
    assert re.search(r"#0  work \(first=21\) at work.src:6\n#1 .* main \(\) at work.src:11", output)
    assert re.findall(r"\$\d+ = (.*)", output) == [
        *["0", "0.5", "blue", "{shade = red, value = 20, next = 0x0}", "20", "{{1, 2}, {3, 4}}"],
        *["{flag = true, n = -5}", "1.5", "42", "43"],
    ]
    assert "type = grid" in output
    assert "<incomplete type>" in output
    assert "at included.src:40" in output


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "arm64-apple-macosx", "i686-linux-gnu"])
def test_the_dwarf_verifies(triple, level, tmp_path):
    module = program(triple, optimized=bool(level))
    ll.optimize(module, level=level)
    path = tmp_path / "work.o"
    path.write_bytes(ll.Target(triple, level=level).emit_object(module))
    assert b"No errors" in run_tool("llvm-dwarfdump", "--verify", path)
    assert b'DW_AT_name\t("work")' in run_tool("llvm-dwarfdump", path)


def debug_formats(code):
    return {section.name for section in ll.ObjectFile(code).sections} & {".debug$T", ".debug_info"}


def one_function(triple, **options):
    module = ll.parse(f'target triple = "{triple}"')
    b = ll.Builder(module.add_function("f", ll.FunctionType(ll.void)).append_block("entry"))
    ll.debuginfo.DebugInfo(module, "f.src", **options).function(b, line=1)
    b.ret_void()
    return module


@pytest.mark.parametrize(
    "triple",
    """
    x86_64-pc-windows-msvc x86_64-pc-windows x86_64-windows i686-pc-win32 aarch64-pc-windows
    x86_64-pc-windows-msvc19.33 x86_64-unknown-uefi x86_64-w64-mingw32 x86_64-pc-windows-gnu
    x86_64-pc-cygwin x86_64-pc-windows-itanium x86_64-pc-windows-msvc-elf x86_64-pc-windows-elf
    """.split(),  # noqa: SIM905
)
def test_the_format_is_clangs(triple):
    flags = ["--no-default-config", f"--target={triple}", "-g", "-c", "-o-", "-xc", "-"]
    theirs = debug_formats(run_tool("clang", *flags, stdin="void f(void) {}"))
    assert debug_formats(ll.Target(triple).emit_object(one_function(triple))) == theirs != set()


def test_msvc_gets_dwarf_too_if_a_version_is_given():
    module = one_function("x86_64-pc-windows", dwarf_version=4)
    assert debug_formats(ll.Target(module.triple).emit_object(module)) == {
        ".debug$T",
        ".debug_info",
    }


def test_codeview_gives_way_to_dwarf_on_a_target_without_it():
    module = one_function("x86_64-pc-windows")
    module.target = "x86_64-linux-gnu"
    assert debug_formats(ll.Target(module.triple).emit_object(module)) == {".debug_info"}


def test_debug_info_survives_text():
    module = program()
    assert ll.parse(str(module)).functions["main"].find("call")[0].location.line == 11


def test_many_globals_and_two_units(tmp_path):
    module = ll.Module()
    for unit in "ab":
        info = DebugInfo(module, f"{unit}.src")
        long = info.basic_type("long", i64)
        for index in range(300):
            info.global_variable(module.add_global(f"{unit}{index}", i64, index), long)
    path = tmp_path / "globals.o"
    path.write_bytes(ll.Target().emit_object(module))
    dump = run_tool("llvm-dwarfdump", path)
    assert dump.count(b"DW_TAG_variable") == dump.count(b"DW_AT_location") == 600


def test_control_flow_keeps_the_location():
    b, c = start(ll.void, i1)
    info = DebugInfo(b.module, "a.src")
    info.function(b, 1)
    with b.for_range(0, 3):
        info.set_line(b, 2)
        with b.if_(c):
            b.return_()
            dead = b.call(b.function, [c])
    b.return_()
    b.module.verify()
    assert dead.location.line == 2
    assert b.function.blocks["for.next"].terminator.location.line == 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda d, b, t: d.function(b, 1), "has debug info already"),
        (lambda d, b, t: d.set_line(b, -1), "a line must be from 0"),
        (lambda d, b, t: d.set_line(start()[0], 1), "a builder in this module"),
        (lambda d, b, t: d.set_line(ll.Builder(b.module.functions["g"].blocks[0]), 1), "no debug"),
        (lambda d, b, t: d.local(b, "x", i32), "expected a debug type"),
        (lambda d, b, t: d.local(b, None, t), "name is a str"),
        (lambda d, b, t: d.local(b, "x", t, 1.5), "needs an integer"),
        (lambda d, b, t: d.local(b, "x", t, address=ll.const(i32, 1)), "must be a pointer"),
        (lambda d, b, t: d.local(b, "x", d.struct_type("s")), "no fields yet"),
        (lambda d, b, t: d.parameter(b, "x", t), "needs a value"),
        (lambda d, b, t: d.parameter(b, "x", t, ll.const(i8, 1)), "must be i32"),
        (lambda d, b, t: d.value(b, "x", t, ll.const(i8, 1)), "i32"),
        (lambda d, b, t: (s := d.struct_type("s")).define({"self": s}), "only a pointer"),
        (lambda d, b, t: d.struct_type("s", {}).define({}), "fields already"),
        (lambda d, b, t: d.basic_type("p", ptr), "integer or a float"),
        (lambda d, b, t: d.basic_type("u", i8, "unsgined"), "did you mean 'unsigned'"),
        (lambda d, b, t: d.enum_type("e", t, {"big": 2**31}), "big must be from"),
        (lambda d, b, t: DebugInfo(ll.Module(), "b").pointer_type(t), "another module"),
        (lambda d, b, t: DebugInfo(b.module, "b", language="Klingon"), "Klingon"),
        (lambda d, b, t: d.global_variable(b.function, t), "expected a global"),
    ],
)
def test_mistakes_change_nothing(mistake, message):
    [b] = start()
    start(name="g", module=b.module)
    info = DebugInfo(b.module, "a.src")
    info.function(b, 1)
    with refused(b.module, message):
        mistake(info, b, info.basic_type("int", i32))
