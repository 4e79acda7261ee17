"""Executables, shared libraries, archives and object files."""

import ctypes
import os
import subprocess

import pytest

import llforge as ll
from tests.support import cross
from tests.support.compilers import gcc
from tests.support.jit import calling, returning
from tests.support.machine import FOREIGN
from tests.support.tools import clang_ir, path_of, run_tool


@pytest.fixture(autouse=True)
def c_compiler(monkeypatch):
    monkeypatch.setenv("CC", gcc())


def status_of(program):
    return subprocess.run([program], check=False).returncode


def test_main_becomes_a_pie_without_text_relocations(tmp_path):
    program = tmp_path / "a program; with $odd name"
    ll.link_executable([calling("main", "f"), returning("f", 42)], program)
    dynamic = run_tool("llvm-readelf", "-dl", program).decode()
    assert (status_of(program), "PIE" in dynamic, "TEXTREL" in dynamic) == (42, True, False)
    assert "RWE" not in dynamic


def test_static_relocation_gives_a_fixed_executable(tmp_path):
    module = ll.parse(clang_ir("int x[] = {1, 7}; int main(int n) { return x[n]; }", "-fno-pic"))
    ll.link_executable(module, tmp_path / "fixed", target=ll.Target(relocation="static"))
    assert b"EXEC" in run_tool("llvm-readelf", "-h", tmp_path / "fixed")
    assert status_of(tmp_path / "fixed") == 7


def test_shared_library_of_ir_that_was_made_for_a_program(tmp_path):
    source = "int n = 4; _Thread_local int t = 5; int f(void) { return n + t; }"
    ll.link_shared(ll.parse(clang_ir(source)), tmp_path / "libf.so")
    assert ctypes.CDLL(str(tmp_path / "libf.so")).f() == 9
    ll.Target().emit_object(calling("g", "f"), tmp_path / "g.o")
    by_name = {"libraries": ["f"], "flags": [f"-L{tmp_path}", f"-Wl,-rpath,{tmp_path}"]}
    for way in (by_name, {"libraries": [tmp_path / "libf.so"]}):
        ll.link_executable(calling("main", "g"), tmp_path / "main", [tmp_path / "g.o"], **way)
        assert status_of(tmp_path / "main") == 9


@pytest.mark.parametrize("way", ["objects", "libraries"])
@pytest.mark.parametrize("name", ["libf.so", "libf.so.1", "plugin"])
def test_program_finds_a_shared_library_that_is_given_by_its_path(name, way, tmp_path):
    library = tmp_path / "a folder, with a comma" / name
    library.parent.mkdir()
    ll.link_shared(returning("f", 42), library, flags=[f"-Wl,-soname,{name}"])
    ll.link_executable(calling("main", "f"), tmp_path / "main", **{way: [library]})
    assert status_of(tmp_path / "main") == 42


def linked_by_clang(triple, module, path, **options):
    driver = [path_of("clang"), "--no-default-config", f"--target={triple}", "-nostdlib"]
    driver += ["-fuse-ld=lld", f"-B{cross.lld().parent}"]
    ll.link_shared(module, path, driver=driver, target=triple, **options)


@pytest.mark.parametrize("given", [None, "@rpath/libg.dylib"])
def test_dylib_records_its_own_path_or_the_name_that_is_given(given, tmp_path):
    path, flags = tmp_path / "libf.dylib", ["-install_name", given] if given else []
    module = ll.parse("define i32 @f() { ret i32 1 }")
    linked_by_clang("arm64-apple-macosx11", module, path, flags=flags)
    said = run_tool("llvm-objdump", "--macho", "--dylib-id", path).decode()
    assert said.splitlines()[-1] == (given or str(path))


def test_dll_records_its_name_and_keeps_its_import_library(tmp_path):
    module = ll.parse("define dllexport i32 @f() { ret i32 1 }")
    linked_by_clang("x86_64-pc-windows-msvc", module, tmp_path / "f.dll", flags=["-Wl,/noentry"])
    assert b"DLL name: f.dll" in run_tool("llvm-objdump", "-p", tmp_path / "f.dll")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f.dll", "f.lib"]


def test_webassembly_module_records_its_name(tmp_path):
    driver, module = [cross.lld("wasm-ld"), "--no-entry"], ll.Module(target="wasm32")
    ll.link_executable(module, tmp_path / "named.wasm", driver=driver)
    assert b"\x0anamed.wasm" in (tmp_path / "named.wasm").read_bytes()


def test_each_module_is_compiled_for_the_target_that_it_remembers(tmp_path):
    module = returning("f", 1)
    module.target = ll.Target(frame_pointer="all")
    ll.link_shared([module, returning("g", 1)], tmp_path / "both.so")
    file = ll.ObjectFile(tmp_path / "both.so")
    assert file.symbol("f").size > file.symbol("g").size


def test_maths_and_cpp_runtimes_are_linked_unasked(tmp_path):
    source = """extern "C" double fmod(double, double);
        int main(int n, char **) { try { throw fmod(n + 12, 5); } catch (double x) { return x; } }"""
    ll.link_executable(ll.parse(clang_ir(source, language="c++")), tmp_path / "main")
    assert status_of(tmp_path / "main") == 3


@pytest.mark.parametrize(
    ("module", "options", "reason"),
    [
        (calling("main", "missing"), {}, "undefined reference to .missing"),
        (returning("main", 0), {"driver": "no-such-cc"}, "needs a C compiler.*no-such-cc"),
        (returning("main", 0), {"libraries": ["no-such-library"]}, "no-such-library"),
        (returning("main", 0), {"objects": ["absent.o"]}, "absent.o: there is no such file"),
        ([returning("main", 0)] * 2, {}, "multiple definition of .main"),
        (returning("main", 0), {"flags": ["-Wl,--version"]}, "did not write"),
        (ll.Module(target=f"{FOREIGN}-linux-gnu"), {}, "give its C compiler"),
    ],
)
def test_failed_link_names_the_cause_and_keeps_the_old_file(module, options, reason, tmp_path):
    (tmp_path / "main").write_text("old")
    with pytest.raises(ll.LinkError, match=reason):
        ll.link_executable(module, tmp_path / "main", **options)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"main": "old"}


def test_output_that_cannot_be_written_raises(tmp_path):
    for write in (ll.link_executable, ll.Target().emit_object, ll.Target().emit_archive):
        with pytest.raises(ll.FileError, match="cannot write"):
            write(returning("main", 0), tmp_path / "no" / "such")


def many_functions(name, start):
    """Return a module that is large enough to be split, and full of locals with common names."""
    step = "x = x * 3 + seed + own + Shared<int>::value;" * 12
    source = f"""
        static unsigned seed; static thread_local unsigned own = 1;
        __attribute__((constructor)) static void begin() {{ seed = {start}; }}
        int opaque() __asm__("getpid");
        template <class T> struct Shared {{ static inline T value = opaque() > 0; }};
        static unsigned jump(int n) {{ static void *to[] = {{&&a, &&b}}; goto *to[n]; a: return 0; b: return 1; }}
        template <int n> static unsigned step(unsigned x) {{
          {step} if constexpr (n) return step<n - 1>(x); else return x + jump(1); }}
        extern "C" unsigned {name}() {{ return step<100>(0); }}
    """
    value = 0
    for _ in range(101 * 12):
        value = (value * 3 + start + 2) % 2**32
    return ll.parse(clang_ir(source, "-std=c++17", "-g", language="c++")), value + 1


def test_archives_are_compiled_in_parts_that_link_as_one(tmp_path):
    expected = {}
    for name, start in (("first", 5), ("second", 6)):
        module, expected[name] = many_functions(name, start)
        ll.Target().emit_archive(module, tmp_path / f"{name}.a")
    archives = [tmp_path / f"{name}.a" for name in expected]
    assert len(run_tool("llvm-ar", "t", archives[0]).split()) > 2

    checks = " && ".join(f"{name}() == {value}u" for name, value in expected.items())
    main = clang_ir(f"unsigned first(void), second(void); int main(void) {{ return {checks}; }}")
    ll.link_executable(ll.parse(main), tmp_path / "main", archives)
    assert status_of(tmp_path / "main") == 1

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        ll.Target().emit_archive(module, tmp_path / "again.a")
    finally:
        os.sched_setaffinity(0, cores)
    assert (tmp_path / "again.a").read_bytes() == archives[1].read_bytes()


def test_archive_runs_in_the_jit(tmp_path):
    module, expected = many_functions("f", 9)
    jit = ll.JIT()
    jit.target.emit_archive(module, tmp_path / "f.a")
    jit.add_archive(tmp_path / "f.a")
    assert jit.function("f", [], ll.Unsigned(ll.i32))() == expected


@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "arm64-apple-macosx", "x86_64-windows"])
def test_object_file_reads_as_llvms_tools_read_it(triple, tmp_path):
    module = calling("f", "elsewhere")
    module.add_global("word", ll.i32, 0x64636261)
    ll.Target(triple).emit_object(module, path := tmp_path / "f.o")
    file, prefix = ll.ObjectFile(path), "_" * ("apple" in triple)
    listed = run_tool("llvm-nm", "-gj", path).decode().split()
    assert sorted(symbol.name for symbol in file.symbols if symbol.binding == "global") == listed
    assert file.format.lower() in run_tool("llvm-objdump", "-h", path).decode()
    assert file.symbol(f"{prefix}elsewhere").section is None
    assert file.section(file.symbol(f"{prefix}word").section).content == b"abcd"
    theirs = run_tool("llvm-objdump", "-d", "--no-show-raw-insn", path).decode().splitlines()
    mnemonics = [line.split()[1] for line in theirs if line.startswith("    ")]
    assert [
        line[36:].split()[0] for line in file.disassemble(f"{prefix}f").splitlines()
    ] == mnemonics
    with pytest.raises(ll.UnknownNameError, match="did you mean"):
        file.symbol("wrod")
    with pytest.raises(ll.LinkError, match="invalid object file"):
        ll.ObjectFile(b"not an object")
