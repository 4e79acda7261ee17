"""`compile`, `link` and `targets`."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import pytest

import llforge as ll
from tests.support.command import BAD, MAIN, SCALE, error_of, output_of, run, shell
from tests.support.compilers import gcc
from tests.support.corpus import comparable
from tests.support.cross import lld
from tests.support.tools import clang_ir, path_of, run_llforge, run_tool
from tests.support.wasm import Instance

pytestmark = pytest.mark.usefixtures("samples", "with_cc")

FUSABLE = "double f(double a, double b, double c) { return a * b + c; }"


def status_of(program):
    return subprocess.run([f"./{program}"], check=False).returncode


def test_passes_see_the_layout_that_the_code_gets():
    text = b"""
    target datalayout = "E"
    define i8 @f() {
      %both = bitcast <2 x i8> <i8 41, i8 42> to i16
      %low = trunc i16 %both to i8
      ret i8 %low
    }"""
    for flags in [], [f"--target={ll.Target().triple}"]:
        done = run_llforge("compile", "-O2", "-S", *flags, stdin=text)
        assert b"41" in done.stdout
        assert b"the order of bytes differs" in done.stderr
    assert b"ret i8 42" in run_llforge("opt", "-O2", stdin=text).stdout


def test_several_inputs_make_a_out():
    Path("a.out").write_text("an older file, which is not executable")
    assert output_of("compile main.ll -O2 - -march=native", SCALE) == ""
    assert status_of("a.out") == 42


def test_objects_are_named_as_by_clang_and_link():
    os.renames("scale.ll", "lib/scale.v2.ll")
    assert output_of("compile -c main.ll lib/scale.v2.ll") == ""
    assert output_of("compile main.o scale.v2.o -o whole") == ""
    assert status_of("whole") == 42


def test_nothing_is_written_unless_all_compile():
    Path("bad.ll").write_text(BAD)
    assert error_of("compile -S main.ll bad.ll").startswith("bad.ll:2:11: ")
    assert not Path("main.s").exists()


def test_libraries_and_linker_options():
    Path("my libs").mkdir()
    command = [gcc(), "-shared", "-fPIC", "-xc", "-", "-o", "my libs/libscale.so"]
    subprocess.run(command, input=b"int scale(int x) { return x + 1; }", check=True)
    assert output_of("compile -lscale main.ll -L 'my libs' '-Wl,-rpath=$ORIGIN/my libs'") == ""
    assert status_of("a.out") == 22


def test_a_program_finds_a_shared_library_that_is_given_by_its_path():
    Path("lib").mkdir()
    assert output_of("compile --shared scale.ll -o lib/libs.so -Wl,-soname,libs.so") == ""
    assert output_of("compile main.ll lib/libs.so") == ""
    assert status_of("a.out") == 42


def test_a_library_records_the_name_of_the_output():
    driver = f"'{path_of('clang')} --target=arm64-apple-macosx11 -nostdlib -fuse-ld=lld -B{lld().parent}'"
    line = f"compile --shared --target arm64-apple-macosx11 --driver {driver} scale.ll -o s.dylib"
    assert output_of(line) == ""
    assert run_tool("llvm-objdump", "--macho", "--dylib-id", "s.dylib").split()[-1] == b"s.dylib"


def test_flags_that_have_no_use_are_reported():
    done = run("compile -c main.ll scale.ll -lm")
    assert (done.returncode, b"no use for -l" in done.stderr) == (0, True)
    done = run("compile main.o scale.o -O2 --cpu haswell -fno-pic")
    assert (done.returncode, b"no use for -O or passes, --cpu" in done.stderr) == (0, True)
    is_pie = Path("a.out").read_bytes()[16] == 3
    assert (status_of("a.out"), is_pie) == (42, False)


def test_exception_model():
    source = "void risky(); void f() { try { risky(); } catch (...) {} }"
    text = clang_ir(source, "--target=wasm32", "-fwasm-exceptions", language="c++")
    assert "--exception-model wasm" in error_of("compile -S", text)
    assert "try_table" in output_of("compile -S --exception-model wasm-exnref", text)


def test_shared_library():
    assert output_of("compile -shared -fPIC scale.ll -o libscale.so") == ""
    assert ctypes.CDLL(os.path.abspath("libscale.so")).scale(4) == 8


def test_an_executable_goes_through_a_pipe():
    assert shell("llforge compile -fno-pic main.ll scale.ll -o - | cat > program") == (0, "")
    os.chmod("program", 0o755)
    is_pie = Path("program").read_bytes()[16] == 3
    assert (status_of("program"), is_pie) == (42, False)


def test_a_failed_link_keeps_the_old_program():
    Path("program").write_text("old")
    said = error_of("compile main.ll -o program")
    assert "could not link program:" in said
    assert "undefined reference to `scale'" in said
    assert Path("program").read_text() == "old"


@pytest.mark.parametrize("level", ["", "-O0"])
def test_assembly_is_that_of_llc(level):
    flags = f"-mtriple=x86_64-unknown-linux-gnu -mcpu=znver3 -mattr=-bmi2 {level}"
    theirs = run_tool("llc", *flags.split(), "-relocation-model=pic", stdin=SCALE).decode()
    assert output_of(f"compile -S {flags}", SCALE) == theirs


@pytest.mark.parametrize(
    ("flags", "instruction"),
    [
        ("", "mulsd\t%xmm1"),
        ("--cpu haswell", "vfmadd"),
        ("--features +fma", "vfmadd"),
        ("--cpu haswell --features -fma -mllvm -x86-asm-syntax=intel", "vmulsd\txmm0"),
    ],
)
def test_flags_win_over_the_cpu_that_clang_named(flags, instruction):
    text = clang_ir(FUSABLE, "--target=x86_64-linux-gnu", "-O1")
    assert instruction in output_of(f"compile -S --target x86_64-pc-linux-gnu {flags}", text)


def test_another_target_overrides_the_modules_with_a_warning():
    text = clang_ir(FUSABLE, "--target=riscv64-linux-gnu", "-O1")
    assert "fmadd.d\tfa0" in output_of("compile -S", text)
    done = run("compile -c -target aarch64-linux-gnu", text)
    assert done.stderr.startswith(b"llforge: warning: <stdin>: overriding the module's target risc")
    assert "fmadd   d0" in ll.ObjectFile(done.stdout).disassemble("f")


def test_the_builtin_linker_has_clangs_flags(monkeypatch):
    monkeypatch.setenv("CC", "false")
    assert output_of("compile -fuse-ld=lld main.ll scale.ll -lm -rdynamic -Wl,--gc-sections") == ""
    assert status_of("a.out") == 42
    assert b" scale\n" in run_tool("llvm-nm", "--dynamic", "a.out")
    assert "undefined symbol: scale" in error_of("compile --driver builtin main.ll")
    assert "libc.so.6" in error_of("compile -fuse-ld=lld --sysroot=. main.ll scale.ll")
    assert status_of("a.out") == 42


@pytest.mark.parametrize("flags", ["-shared", "-nostdlib -Wl,--no-entry,--export=scale"])
def test_webassembly_needs_no_driver(flags, monkeypatch):
    monkeypatch.delenv("CC")
    assert output_of(f"compile --target=wasm32 -O2 {flags} scale.ll -o a.wasm") == ""
    assert Instance("a.wasm").scale(21) == 42


def test_another_target_links_with_its_own_driver():
    assert "give its C compiler as --driver" in error_of("compile --target wasm32 scale.ll")
    driver = f"'{lld('wasm-ld')} --no-entry --export-all'"
    assert output_of(f"compile --target wasm32 --driver {driver} scale.ll -o a.wasm") == ""
    assert ll.ObjectFile("a.wasm").symbol("scale").section == "CODE"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("compile -c scale.ll --target aarch65", "did you mean 'aarch64'"),
        ("compile -c scale.ll --target x86_64 --cpu haswel", "did you mean 'haswell'"),
        ("compile -c scale.ll --target wasm32 --cpu native", "native CPU cannot run code for wasm"),
        ("compile main.ll nosuch.o", "cannot link nosuch.o"),
        ("link main.ll scale.ll ./scale.ll", "./scale.ll: Linking globals named 'scale'"),
        ("targets nosuch", "nosuch"),
    ],
)
def test_mistakes(line, reason):
    assert reason in error_of(line)


@pytest.mark.parametrize("flags", ["-c", ""])
def test_a_failure_of_code_generation_names_the_file(flags):
    Path("asm.ll").write_text('define void @f() {\n  call void asm "oops", ""()\n  ret void\n}')
    assert error_of(f"compile {flags} main.ll asm.ll").startswith("asm.ll: <inline asm>:1:2: ")


@pytest.mark.parametrize("flags", ["", "--only-needed"])
def test_link_gives_what_llvm_link_gives(flags):
    Path("more.ll").write_text(SCALE + "@unused = global i32 1")
    theirs = run_tool("llvm-link", "-S", *flags.split(), "-", "more.ll", stdin=MAIN).decode()
    assert comparable(output_of(f"link - {flags} more.ll", MAIN)) == comparable(theirs)
    assert ("@unused" in theirs) == (not flags)


def test_targets_lists_what_the_flags_take():
    assert json.loads(output_of("targets --json")) == ll.Target.architectures()
    target = ll.Target("riscv64-linux-gnu")
    assert output_of("targets riscv64-linux-gnu --cpus").split("\n") == [*target.known_cpus, ""]
    assert output_of("targets --features riscv64").split() == list(target.known_features)


def test_targets_describes_one():
    words = output_of("targets x86_64-linux-gnu -mcpu=haswell").split()
    enabled = words[words.index("enabled") : words.index("cpus")]
    assert words[:2] == ["triple", "x86_64-unknown-linux-gnu"]
    assert ("avx2" in enabled, "avx512f" in enabled, "avx512f" in words) == (True, False, True)
    assert json.loads(output_of("targets native --json"))["cpu"] == ll.Target.host().cpu
