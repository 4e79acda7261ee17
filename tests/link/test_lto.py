"""Link-time optimisation, and links of bitcode files."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest

import llforge as ll
from tests.support.containers import archived, compiled
from tests.support.cross import lld
from tests.support.tools import run_tool

MODES = ["thin", "full"]
GC = ["-Wl,--gc-sections"]  # ThinLTO leaves a function in place after it has inlined it elsewhere.
MAIN = """
declare i32 @answer()
define i32 @main() { %x = call i32 @answer()  ret i32 %x }
"""
ANSWER = """
@0 = private constant i32 40
define internal i32 @two() noinline { ret i32 2 }
define i32 @answer() { %a = load i32, ptr @0  %b = call i32 @two()  %c = add i32 %a, %b  ret i32 %c }
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def status(path="program"):
    return subprocess.run([Path(path).resolve()], timeout=60, check=False).returncode


def symbols(path="program"):
    return {symbol.name for symbol in ll.ObjectFile(path).symbols if symbol.section}


def saved(name, text):
    ll.parse(text).save(name, summary=True)
    return name


def native(name, text):
    ll.Target().emit_object(ll.parse(text), name)
    return name


def returning(name, value, linkage=""):
    return f"define {linkage} i32 @{name}() {{ ret i32 {value} }}\n"


def calling(name, callee):
    return (
        f"declare i32 @{callee}() define i32 @{name}() {{ %x = call i32 @{callee}() ret i32 %x }}\n"
    )


def test_clang_and_lld_import_by_our_summaries():
    module = ll.parse(ANSWER)
    before = str(module)
    module.save("answer.o", summary=True)
    assert str(module) == before
    assert Path("answer.o").read_bytes() == module.to_bitcode(summary=True)
    assert b"^1 = gv:" in run_tool("llvm-dis", "answer.o", "-o", "-")
    main = compiled("main.c", "int answer(void); int main() { return answer(); }", "-flto=thin")
    flags = ["-O2", "-flto=thin", f"--ld-path={lld()}", "-Wl,--save-temps", *GC]
    run_tool("clang", *flags, main, "answer.o", "-o", "program")
    assert status() == 42
    imported = ll.load("main.o.3.import.bc").functions["answer"]
    assert imported.linkage == "available_externally"
    assert "answer" not in symbols()


def test_what_cannot_have_a_summary_raises():
    with pytest.raises(ll.OperandError, match="only bitcode"):
        ll.parse(ANSWER).save("answer.ll", summary=True)
    with pytest.raises(ll.CompileError, match="mnemonic"):
        ll.parse('module asm "nonsense here"').save("bad.bc", summary=True)
    assert not os.listdir()


@pytest.mark.parametrize("lto", MODES)
def test_calls_are_inlined_across_modules(lto):
    modules = [ll.parse(MAIN), ll.parse(ANSWER)]
    before = list(map(str, modules))
    ll.link_executable(modules, "program", flags=GC, lto=lto)
    assert status() == 42
    assert "answer" not in symbols()
    assert list(map(str, modules)) == before
    ll.link_executable(modules, "program", flags=GC, lto=lto, optimize=0)
    assert status() == 42
    assert any(name.startswith("answer") for name in symbols())


@pytest.mark.parametrize("lto", [None, *MODES])
def test_members_are_taken_only_on_need_whatever_they_are_made_of(lto):
    constructor = """
    declare void @abort()
    @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}]
        [{i32, ptr, ptr} {i32 1, ptr @abort, ptr null}]
    """
    main = MAIN + "declare extern_weak i32 @unwanted()  @keep = global ptr @unwanted"
    members = [
        saved("last.o", returning("last", 42)),
        saved("unwanted.o", returning("unwanted", 1) + returning("main", 1) + constructor),
        native("middle.o", calling("middle", "last")),
        saved("answer.o", calling("answer", "middle")),
    ]
    archived("libmixed.a", *members)
    ll.link_executable([], "program", [saved("main.o", main)], ["mixed"], flags=["-L."], lto=lto)
    assert status() == 42
    assert "unwanted" not in symbols()
    # `main` itself may be a member, and the archive thin.
    archive = archived("thin.a", "main.o", "last.o", "middle.o", "answer.o", options=["--thin"])
    ll.link_executable([], "again", [archive], lto=lto)
    assert status("again") == 42


@pytest.mark.parametrize("lto", [None, "thin"])
def test_a_member_that_only_the_machine_code_calls_is_taken(lto):
    main = """
    @n = global i128 1
    define i32 @main() {
      %n = load volatile i128, ptr @n  %q = udiv i128 7, %n  %r = trunc i128 %q to i32  ret i32 %r
    }"""
    helper = saved("helper.o", "define i128 @__udivti3(i128, i128) { ret i128 42 }")
    ll.link_executable(ll.parse(main), "program", [archived("lib.a", helper)], lto=lto)
    assert status() == 42


@pytest.mark.parametrize("lto", MODES)
def test_the_strongest_definition_counts(lto):
    weak = ll.parse(returning("answer", 1, "weak"))
    ll.link_executable([ll.parse(MAIN), weak], "program", [native("a.o", ANSWER)], lto=lto)
    assert status() == 42
    first = native("first.o", returning("answer", 7, "weak"))
    second = saved("second.o", returning("answer", 8, "weak"))
    for objects, expected in ([first, second], 7), ([second, first], 8):
        ll.link_executable(ll.parse(MAIN), "program", objects, lto=lto)
        assert status() == expected


@pytest.mark.parametrize("lto", MODES)
def test_common_symbols_get_the_largest_size_and_alignment(lto):
    small = "@c = common global i8 0, align 4096  @p = global ptr @c"
    large = "@c = common global [99 x i8] zeroinitializer, align 1" + returning("main", 0)
    ll.link_executable([ll.parse(large), ll.parse(small)], "program", flags=["-rdynamic"], lto=lto)
    common = ll.ObjectFile("program").symbol("c")
    assert (common.size, common.address % 4096) == (99, 0)


@pytest.mark.parametrize("lto", MODES)
def test_what_libraries_call_back_is_kept(lto):
    ll.link_shared(ll.parse(calling("answer", "callback")), "libanswer.so")
    modules = [ll.parse(MAIN), ll.parse(returning("callback", 42) + returning("unused", 0))]
    flags = ["-L.", f"-Wl,-rpath,{os.getcwd()}"]
    ll.link_executable(modules, "program", libraries=["answer"], flags=flags, lto=lto)
    assert status() == 42
    assert "unused" not in symbols()
    ll.link_executable(modules, "program", ["libanswer.so"], flags=["-rdynamic"], lto=lto)
    assert "unused" in symbols()


def test_a_program_can_replace_what_the_c_library_calls():
    source = """
    char *strdup(const char *); static char pool[1 << 20]; static unsigned long used;
    void *malloc(unsigned long size) { used += size + 15 & -16ul; return pool + used - (size + 15 & -16ul); }
    void free(void *p) {}
    int main(int count, char **words) { char *p = strdup(words[0]); return p >= pool && p < pool + sizeof pool; }
    """
    main = compiled("main.c", source, "-flto", "-fno-builtin")
    ll.link_executable([], "program", [main], lto="full")
    assert status() == 1


@pytest.mark.parametrize("lto", MODES)
def test_a_shared_library_exports_what_is_not_hidden(lto):
    modules = [
        ll.parse(calling("entry", "inner") + returning("spare", 3)),
        ll.parse(returning("inner", 42, "hidden") + "@count = dso_local global i32 5"),
    ]
    ll.link_shared(modules, "lib.so", flags=GC, lto=lto)
    library = ctypes.CDLL(os.path.abspath("lib.so"))
    assert (library.entry(), library.spare(), ctypes.c_int.in_dll(library, "count").value) == (
        42,
        3,
        5,
    )
    assert "inner" not in symbols("lib.so")


@pytest.mark.parametrize("lto", MODES)
def test_module_assembly_defines_and_uses_symbols(lto):
    assembly = 'module asm ".data"  module asm ".globl table"  module asm "table: .quad hidden_use"'
    main = """
    @table = external global ptr
    define i32 @main() { %f = load ptr, ptr @table  %x = call i32 %f()  ret i32 %x }"""
    members = (
        saved("a.o", assembly + ' module asm ".text"'),
        saved("b.o", returning("hidden_use", 42)),
    )
    ll.link_executable(ll.parse(main), "program", [archived("lib.a", *members)], lto=lto)
    assert status() == 42


@pytest.mark.parametrize("lto", MODES)
def test_symbols_that_the_flags_name_are_left_to_the_linker(lto):
    texts = MAIN, ANSWER, returning("__wrap_answer", 9) + returning("asked_for", 0)
    flags = ["-Wl,--wrap=answer", "-Wl,-u,asked_for"]
    ll.link_executable(map(ll.parse, texts), "program", flags=flags, lto=lto)
    assert status() == 9
    assert "asked_for" in symbols()
    # Nothing is known of a file among the flags.
    Path("main.c").write_text("int answer(void); int main() { return answer(); }")
    ll.link_executable(ll.parse(ANSWER), "program", flags=["main.c"], lto=lto)
    assert status() == 42


@pytest.mark.parametrize("lto", MODES)
def test_clangs_objects_of_any_kind_go_together(lto):
    shape = "struct S { virtual int f(); };"
    virtual = ["-fsplit-lto-unit", "-fwhole-program-vtables", "-fvisibility=hidden"]
    main = 'S *make(); extern "C" int one(), fat(); int main() { try { throw make()->f(); }'
    main += " catch (int n) { return n + one() + fat(); } }"
    made = "int S::f() { return 39; } S *make() { return new S; }"
    objects = [
        compiled("main.cpp", shape + main, "-flto=thin", "-g", *virtual),
        compiled("shape.cpp", shape + made, "-flto", *virtual),
        compiled("one.c", "int one() { return 1; }", "-flto=thin"),
        compiled("fat.c", "int fat() { return 2; }", "-flto", "-ffat-lto-objects"),
    ]
    ll.link_executable([], "program", objects, flags=GC, lto=lto)
    assert status() == 42
    assert not {"one", "fat"} & symbols()


@pytest.mark.skipif(sys.platform != "linux", reason="needs ifuncs")
def test_the_address_of_an_ifunc_does_not_reach_a_summary():
    text = (
        returning("chosen", 42, "internal")
        + """
    @picked = ifunc i32 (), ptr @pick
    @pointer = global ptr @picked
    define internal ptr @pick() { %f = load volatile ptr, ptr @choice  ret ptr %f }
    @choice = internal global ptr @chosen
    define i32 @answer() { %f = load volatile ptr, ptr @pointer  %x = call i32 %f()  ret i32 %x }"""
    )
    ll.link_executable([ll.parse(MAIN), ll.parse(text)], "program", lto="thin")
    assert status() == 42
    with pytest.warns(ll.DiagnosticWarning, match="no summary"):
        saved("answer.o", text)
    run_tool("clang", f"--ld-path={lld()}", saved("main.o", MAIN), "answer.o", "-o", "again")
    assert status("again") == 42


def test_locals_of_one_name_stay_apart():
    def module(name, value):
        return ll.parse(f"""
        @state = internal global i32 {value}
        define internal i32 @local() noinline {{ %x = load volatile i32, ptr @state  ret i32 %x }}
        define i32 @{name}() {{ %x = call i32 @local()  ret i32 %x }}""")

    main = """declare i32 @a()  declare i32 @b()
    define i32 @main() { %a = call i32 @a()  %b = call i32 @b()  %c = sub i32 %a, %b  ret i32 %c }"""
    ll.link_executable([ll.parse(main), module("a", 50), module("b", 8)], "program", lto="thin")
    assert status() == 42


@pytest.mark.skipif(sys.platform != "linux", reason="needs to choose its cores")
def test_the_output_is_the_same_on_one_core():
    texts = [calling("main", "f0"), *(calling(f"f{n}", f"f{n + 1}") for n in range(6))]
    modules = [*map(ll.parse, texts), ll.parse(ANSWER.replace("@answer", "@f6"))]
    ll.link_executable(modules, "program", lto="thin")
    on_all, cores = Path("program").read_bytes(), os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        ll.link_executable(modules, "program", lto="thin")
    finally:
        os.sched_setaffinity(0, cores)
    assert Path("program").read_bytes() == on_all


@pytest.mark.parametrize("lto", [None, *MODES])
def test_a_failed_link_names_the_file_and_keeps_the_output(lto):
    main, answer = saved("main.o", MAIN), saved("answer.o", ANSWER)
    ll.link_executable([], "program", [main, answer], lto=lto)
    good = Path("program").read_bytes()
    Path("cut.o").write_bytes(Path(answer).read_bytes()[:300])
    needy = archived("lib.a", saved("needy.o", calling("answer", "missing")))
    foreign = saved("foreign.o", 'target triple = "riscv32-unknown-elf"' + returning("f", 0))
    for objects, message in [
        ([answer, saved("twin.o", ANSWER)], "answer is defined in .*answer.o and in .*twin.o"),
        ([answer, native("n.o", ANSWER)], "answer is defined in .*answer.o and in .*n.o"),
        ([needy], r"(?s)(?=.*missing)(?=.*lib.a\(needy.o\))"),
        (["cut.o"], "cut.o: invalid bitcode"),
        ([answer, foreign], "foreign.o: .*riscv32"),
    ]:
        with pytest.raises(ll.LinkError, match=message):
            ll.link_executable([], "program", [main, *objects], lto=lto)
        assert Path("program").read_bytes() == good
    ll.link_executable([], "program", [main, answer], lto=lto)
    assert status() == 42


def test_optimize_is_honoured_or_refused():
    loop = "int sum(int *p, int n) { int s = 0; while (n--) s += p[n] * 3; return s; }"
    source = compiled(
        "sum.c", loop, "-O2", "-fPIC", "-emit-llvm", "-Xclang", "-disable-llvm-passes"
    )

    def size_with(optimize):
        ll.link_shared([], "lib.so", [source], lto="thin", optimize=optimize)
        return ll.ObjectFile("lib.so").symbol("sum").size

    scalar = ll.passes.Default(2, vectorize_loops=False, interleave_loops=False, unroll_loops=False)
    assert size_with(None) == size_with(2) > 2 * max(size_with(scalar), size_with("z"))
    for optimize in "instcombine", ll.passes.Default(inline_threshold=1), True, 7:
        with pytest.raises(ll.OperandError):
            size_with(optimize)
    with pytest.raises(ll.OperandError, match='"thin", "full" or None'):
        ll.link_shared([], "lib.so", [source], lto="fat")


def test_modules_for_different_cpus_are_refused():
    tuned = ll.parse(ANSWER)
    tuned.target = ll.Target(frame_pointer="all")
    with pytest.raises(ll.LinkError, match="one target"):
        ll.link_executable([ll.parse(MAIN), tuned], "program", lto="thin")
