"""The built-in linker's WebAssembly modules, under real engines."""

import subprocess
from pathlib import Path

import pytest
import wasmtime

import llforge as ll
from tests.support.tools import clang_ir
from tests.support.wasm import Instance, needs_node

LIBRARY = """
@count = internal global i32 0
@table = internal global ptr @secret
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @begin, ptr null}]
declare i32 @offset()
declare void @unused()

define internal void @begin() {
  %first = call i32 @offset()
  store volatile i32 %first, ptr @count
  ret void
}
define internal i32 @secret() { ret i32 1 }
define hidden i32 @step() {
  %f = load volatile ptr, ptr @table
  %x = call i32 %f()
  ret i32 %x
}
define i32 @next() {
  %old = load i32, ptr @count
  %step = call i32 @step()
  %new = add i32 %old, %step
  store i32 %new, ptr @count
  ret i32 %new
}
"""


@pytest.fixture(autouse=True)
def _with_no_compiler_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CC", raising=False)


def from_c(source, *flags, triple="wasm32", language="c"):
    flags = "--no-default-config", f"--target={triple}", *flags
    return ll.parse(clang_ir(source, *flags, language=language))


@pytest.mark.parametrize("optimize", [None, 2])
@pytest.mark.parametrize("relocation", ["static", "pic"])
def test_a_library_stands_alone_and_constructs_once(relocation, optimize):
    target = ll.Target("wasm32", relocation=relocation)
    ll.link_shared(ll.parse(LIBRARY), "a.wasm", target=target, optimize=optimize)
    instance = Instance("a.wasm", {"offset": lambda: 40})
    assert (instance.imported, instance.exported) == ({("env", "offset")}, {"memory", "next"})
    assert (instance.next(), instance.next()) == (41, 42)


@needs_node
def test_under_node():
    ll.link_shared(ll.parse(LIBRARY), "a.wasm", target="wasm32")
    script = """WebAssembly.instantiate(fs.readFileSync("a.wasm"), {env: {offset: () => 4}})
        .then(({instance}) => console.log(`${instance.exports.next()} ${instance.exports.next()}`))"""
    assert subprocess.check_output(["node", "-e", script], text=True) == "5 6\n"


def test_what_clang_hides_is_exported_if_nothing_else_is():
    module = from_c("static int one(void) { return 1; } int add(int x) { return x + one(); }")
    ll.Target("wasm32").emit_object(module, "a.o")
    for modules, objects in ([module], []), ([], ["a.o"]):
        ll.link_shared(modules, "a.wasm", objects)
        instance = Instance("a.wasm")
        assert (instance.exported, instance.add(2)) == ({"memory", "add"}, 3)


def test_64_bits():
    source = "long size(void) { static long n = 3; return ++n * sizeof(void *); }"
    ll.link_shared(from_c(source, triple="wasm64"), "a.wasm")
    config = wasmtime.Config()
    config.wasm_memory64 = True
    assert Instance("a.wasm", config=config).size() == 32


def test_a_stack_overflow_traps():
    source = (
        "int deep(int n) { volatile char a[9999]; a[0] = 1; return n ? deep(n - 1) + a[0] : 0; }"
    )
    ll.link_shared(from_c(source), "a.wasm")
    assert Instance("a.wasm").deep(90) == 90
    with pytest.raises(wasmtime.Trap, match="out of bounds"):
        Instance("a.wasm").deep(110)


def test_exceptions_need_no_tag_of_their_own():
    source = """int trace;
        struct Guard { ~Guard() { trace += 10; } };
        namespace std { void terminate() noexcept { __builtin_trap(); } }
        extern "C" {
        void *__cxa_begin_catch(void *thrown) noexcept { return thrown; }
        void __cxa_end_catch() {}
        void risky() { Guard guard; __builtin_wasm_throw(0, &trace); }
        int run() { try { risky(); } catch (...) { ++trace; } return trace; }
        }"""
    if not hasattr(wasmtime.Config, "wasm_exceptions"):
        pytest.skip("needs a wasmtime that has exceptions")
    target = ll.Target("wasm32", exception_model="wasm-exnref")
    ll.link_shared(from_c(source, "-fwasm-exceptions", language="c++"), "a.wasm", target=target)
    config = wasmtime.Config()
    config.wasm_exceptions = True
    assert Instance("a.wasm", config=config).run() == 11


def test_a_program_without_a_system_exports_main():
    ll.link_executable(ll.parse("define i32 @main() { ret i32 7 }"), "a.wasm", target="wasm32")
    assert Instance("a.wasm").main(0, 0) == 7
    ll.Target("wasm32").emit_archive(ll.parse("define i32 @main() { ret i32 8 }"), "main.a")
    ll.link_executable([], "a.wasm", ["main.a"], target="wasm32")
    assert Instance("a.wasm").main(0, 0) == 8


@pytest.mark.parametrize(
    ("main", "status"),
    [("main(void) { return n; }", 3), ("main(int c, char **v) { return n + c + *v[1]; }", 70)],
)
def test_a_wasi_command_gets_its_arguments_and_gives_its_status(main, status):
    source = "int n; __attribute__((constructor)) void begin(void) { n += 3; } int " + main
    ll.link_executable(from_c(source, triple="wasm32-wasip1"), "a.wasm")
    store, wasi = wasmtime.Store(), wasmtime.WasiConfig()
    wasi.argv = ["a.wasm", "A"]
    store.set_wasi(wasi)
    linker = wasmtime.Linker(store.engine)
    linker.define_wasi()
    instance = linker.instantiate(store, wasmtime.Module.from_file(store.engine, "a.wasm"))
    with pytest.raises(wasmtime.ExitTrap) as exit:
        instance.exports(store)["_start"](store)
    assert exit.value.code == status


def test_bad_input_is_named_and_the_old_file_stays():
    def module(source):
        return ll.parse(source, name="mine.ll")

    good = module("define i32 @f() { ret i32 1 }")
    code = ll.Target("wasm32").emit_object(good, "good.o")
    Path("cut.o").write_bytes(code[: len(code) // 2])
    Path("short.o").write_bytes(code[:9])
    ll.Target("x86_64-linux-gnu").emit_object(good, "native.o")
    ll.Target("wasm64").emit_object(good, "wide.o")
    ll.link_shared(good, "a.wasm", target="wasm32")
    needs_data = module("@x = external global i32\ndefine ptr @g() { ret ptr @x }")
    calls = module("declare i32 @g()\ndefine i32 @main() { %x = call i32 @g()  ret i32 %x }")
    for link, modules, objects, reason in [
        (ll.link_shared, [needs_data], [], r"mine\.ll.*undefined symbol: x"),
        (ll.link_executable, [calls], [], r"mine\.ll.*undefined symbol: g"),
        (ll.link_executable, [good], [], "needs a function main or _start"),
        (ll.link_shared, [good], ["good.o"], r"(?s)duplicate symbol: f.*mine\.ll.*good\.o"),
        *(
            (ll.link_shared, [], [name], name)
            for name in ("cut.o", "short.o", "native.o", "wide.o")
        ),
    ]:
        with pytest.raises(ll.LinkError, match=reason):
            link(modules, "a.wasm", objects, target="wasm32")
        assert Instance("a.wasm").f() == 1


@pytest.mark.parametrize("lto", ["thin", "full"])
def test_lto_keeps_the_exports(lto):
    first = from_c("static int n; int next(void) { return ++n; }", "-O1")
    second = from_c("int next(void); long long f(long long x) { return ((__int128)x << 64) / (x + next()) >> 32; }", "-O1")  # fmt: skip
    ll.link_shared([first, second], "a.wasm", lto=lto)
    instance = Instance("a.wasm")
    assert instance.exported == {"memory", "next", "f"}
    assert (instance.f(3), instance.next()) == (3 << 30, 2)
