"""Exception models: a handler runs, or the module is refused."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import wasmtime

import llforge as ll
from tests.support import cross
from tests.support.tools import clang_ir, run_python, run_tool

X86 = "x86_64-linux-gnu"
CATCH = """extern "C" {
  void risky(), recover() noexcept;
  void f() { try { risky(); } catch (...) { recover(); } }
}"""


def catching(triple, *flags):
    flags = ["--no-default-config", f"--target={triple}", "-O1", *flags]
    return ll.parse(clang_ir(CATCH, *flags, language="c++"))


def code_of(assembly):
    """Return the instructions, and the directives that describe unwinding."""
    return re.findall(r"^\t([a-z]\S*|\.(?:seh_|cfi_|personality|fnstart)\S*)", assembly, re.M)


@pytest.mark.parametrize(
    ("triple", "model", "flags"),
    [
        ("wasm32", "wasm", "-fwasm-exceptions"),
        ("wasm64", "wasm", "-fwasm-exceptions"),
        ("wasm32", "wasm-exnref", "-fwasm-exceptions -mllvm -wasm-use-legacy-eh=false"),
        (X86, "dwarf", "-fdwarf-exceptions"),
        (X86, "sjlj", "-fsjlj-exceptions"),
        ("i686-w64-mingw32", None, ""),
        ("i686-w64-mingw32", "sjlj", "-fsjlj-exceptions"),
        ("x86_64-w64-mingw32", "wineh", "-fseh-exceptions"),
        ("x86_64-pc-windows-msvc", None, ""),
        ("i686-pc-windows-msvc", None, ""),
        ("armv7-linux-gnueabihf", "arm", ""),
        ("armv7-linux-gnueabihf", "dwarf", "-fdwarf-exceptions"),
        ("armv7-linux-gnueabihf", "sjlj", "-fsjlj-exceptions"),
        ("armv7-apple-ios", None, ""),
        ("ve", None, ""),
    ],
)
def test_handlers_are_compiled_as_by_clang(triple, model, flags):
    arguments = ["--no-default-config", f"--target={triple}", "-O1", *flags.split(), "-S", "-o-"]
    theirs = run_tool("clang++", *arguments, "-xc++", "-", stdin=CATCH).decode()
    module = catching(triple, *flags.split())
    ours = ll.Target(module.triple, exception_model=model, level=1).emit_assembly(module)
    assert "recover" in ours
    assert code_of(ours) == code_of(theirs)


# A catch-all and a destructor need no more of a runtime than this.
THROWING = """
int trace;
struct Guard { ~Guard() { trace = trace * 10 + 1; } };
extern "C" {
  void *__cxa_begin_catch(void *thrown) noexcept { return thrown; }
  void __cxa_end_catch() {}
  [[gnu::noinline]] void risky(int fails) { if (fails) __builtin_wasm_throw(0, &trace); }
  [[gnu::noinline]] void guarded(int fails) { Guard guard; risky(fails); trace = 7; }
  int run(int fails) {
    trace = 0;
    try { guarded(fails); } catch (...) { trace = trace * 10 + 2; }
    return trace;
  }
}
namespace std { [[noreturn]] void terminate() noexcept { __builtin_trap(); } }
asm(".globl __cpp_exception\\n.tagtype __cpp_exception i32\\n__cpp_exception:");
"""


def test_webassembly_unwinds_under_wasmtime(tmp_path):
    if not hasattr(wasmtime.Config, "wasm_exceptions"):
        pytest.skip("needs a wasmtime that has exceptions")
    flags = ["--no-default-config", "--target=wasm32", "-fwasm-exceptions", "-O1"]
    ll.link_executable(
        ll.parse(clang_ir(THROWING, *flags, language="c++")),
        tmp_path / "program.wasm",
        driver=[cross.lld("wasm-ld"), "--no-entry", "--export=run"],
        target=ll.Target("wasm32", exception_model="wasm-exnref"),
    )
    config = wasmtime.Config()
    config.wasm_exceptions = True
    store = wasmtime.Store(wasmtime.Engine(config))
    program = wasmtime.Module(store.engine, (tmp_path / "program.wasm").read_bytes())
    run = wasmtime.Instance(store, program, []).exports(store)["run"]
    assert (run(store, 0), run(store, 1)) == (71, 12)


def test_the_feature_brings_the_model():
    target = ll.Target("wasm32", features="+exception-handling")
    assert target.exception_model == "wasm"
    assert "recover" in target.emit_assembly(catching("wasm32", "-fwasm-exceptions"))


def test_models_do_not_leak_between_compilations():
    handler, plain = (
        catching("wasm32", "-fwasm-exceptions"),
        ll.parse("define void @f() { ret void }"),
    )

    def kind(model):
        target = ll.Target("wasm32", exception_model=model)
        assembly = target.emit_assembly(handler if model else plain, isolate=False)
        return [word for word in ("try", "try_table") if word in assembly.split()]

    with ThreadPoolExecutor(3) as threads:
        kinds = list(threads.map(kind, ["wasm", "wasm-exnref", None] * 20))
    assert kinds == [["try"], ["try_table"], []] * 20


def test_emscriptens_lowering_is_an_llvm_option():
    done = run_python(
        """
        import sys, llforge as ll
        ll.set_llvm_option("enable-emscripten-cxx-exceptions")
        print(ll.Target("wasm32-emscripten").emit_assembly(ll.parse(sys.argv[1])))
        ll.Target("wasm32-emscripten", exception_model="wasm").emit_object(ll.parse(""))
        """,
        catching("wasm32-emscripten"),
    )
    assert "recover" in done.stdout
    assert "CompileError" in done.stderr
    assert "enable-emscripten-cxx-exceptions" in done.stderr


@pytest.mark.parametrize(
    ("made_for", "flags", "triple", "model", "reason"),
    [
        ("wasm32", "-fwasm-exceptions", "wasm32", None, 'exception_model="wasm"'),
        ("wasm32", "", "wasm32", None, "-fwasm-exceptions"),
        ("wasm32", "", "wasm32", "wasm", "-fwasm-exceptions"),
        ("wasm32", "-fwasm-exceptions", "i686-linux-gnu", None, "WebAssembly's"),
        ("x86_64-pc-windows-msvc", "", X86, None, "for Windows"),
        (X86, "-fsjlj-exceptions", X86, None, 'exception_model="sjlj"'),
        (X86, "", X86, "sjlj", "__gxx_personality_sj0"),
        (X86, "", "i686-pc-windows-msvc", None, "no tables"),
        (X86, "", "avr", None, "no exceptions"),
        (X86, "", "nvptx64", None, "no exceptions"),
    ],
)
def test_handler_that_would_never_run_raises(made_for, flags, triple, model, reason):
    module = catching(made_for, *flags.split())
    module.target = triple
    for key in ("target-cpu", "tune-cpu", "target-features"):
        for function in module.functions:
            function.attributes.discard(key)
    with pytest.raises(ll.CompileError, match=f"@f has exception handlers.*{reason}"):
        ll.Target(triple, exception_model=model).emit_assembly(module)


def test_lower_invoke_does_without_handlers():
    module = catching("wasm32")
    ll.optimize(module, "lower-invoke")
    assert "call\trecover" not in ll.Target("wasm32").emit_assembly(module)


@pytest.mark.parametrize(
    ("triple", "options", "reason"),
    [
        (X86, {"exception_model": "wasm"}, "choose from dwarf, sjlj"),
        ("aarch64-linux-gnu", {"exception_model": "sjlj"}, "choose from dwarf"),
        ("wasm32", {"exception_model": "dwarf"}, "choose from wasm, wasm-exnref"),
        ("wasm32", {"exception_model": "wasm", "features": "-exception-handling"}, "the feature"),
        (X86, {"exception_model": "dwarfs"}, "did you mean 'dwarf'"),
    ],
)
def test_unfitting_model_raises(triple, options, reason):
    with pytest.raises(ll.Error, match=reason):
        ll.Target(triple, **options)


def test_the_model_is_part_of_the_value_and_has_no_position():
    target = ll.Target("wasm32", exception_model="wasm-exnref")
    assert pickle.loads(pickle.dumps(target)) == eval(repr(target), vars(ll)) == target
    assert target != ll.Target("wasm32", exception_model="wasm")
    with pytest.raises(TypeError):
        ll.Target(*(getattr(target, name) for name in ll.Target.__struct_fields__))
