import pickle

import pytest

import llforge as ll
from tests.support import cross
from tests.support.jit import returning
from tests.support.machine import IS_X86
from tests.support.tools import clang_ir, run_python

X86 = "x86_64-linux-gnu"


def test_without_the_integrated_assembler_inline_assembly_is_passed_on():
    module = ll.parse('define void @f() {\n call void asm "for gas alone", ""()\n ret void\n}')
    assert "for gas alone" in ll.Target(X86, integrated_assembler=False).emit_assembly(module)
    with pytest.raises(ll.CompileError, match="for gas alone"):
        ll.Target(X86).emit_assembly(module)


@pytest.mark.parametrize(("method", "code"), [("zlib", 1), ("zstd", 2)])
def test_debug_sections_are_compressed(method, code):
    module = ll.parse(clang_ir("".join(f"int variable{n};" for n in range(200)), "-g"))
    plain, packed = (
        ll.ObjectFile(target.emit_object(module)).section(".debug_str")
        for target in (ll.Target(), ll.Target(compress_debug_sections=method))
    )
    assert (packed.content[0], packed.size < plain.size / 2) == (code, True)


def test_vector_library_serves_vector_intrinsics():
    module = ll.parse("""
        define <2 x double> @f(<2 x double> %x) {
          %y = call <2 x double> @llvm.sin.v2f64(<2 x double> %x)
          ret <2 x double> %y
        }""")
    by_info = ll.Target(X86, library_info=ll.LibraryInfo(vector_library="LIBMVEC"))
    for target in (by_info, ll.Target(X86, vector_library="libmvec")):
        assert (target.vector_library, "_ZGVbN2v_sin" in target.emit_assembly(module)) == (
            "libmvec",
            True,
        )
    assert "_ZGV" not in ll.Target(X86).emit_assembly(module)


VECTOR_SINES = {
    "accelerate": ("arm64-apple-macosx", "vsinf"),
    "amdlibm": (X86, "amd_vrs4_sinf"),
    "armpl": ("aarch64-linux-gnu", "armpl_vsinq_f32"),
    "darwin_libsystem_m": ("arm64-apple-macosx", "_simd_sin_f4"),
    "libmvec": (X86, "_ZGVbN4v_sinf"),
    "massv": ("powerpc64le-linux-gnu", "__sinf4"),
    "sleef": ("aarch64-linux-gnu", "_ZGVnN4v_sinf"),
    "svml": (X86, "__svml_sinf4"),
}


@pytest.mark.parametrize("library", ll.VectorLibrary)
def test_each_vector_library_gives_its_own_sine(library):
    module = ll.parse("""
        define <4 x float> @f(<4 x float> %x) {
          %y = call <4 x float> @llvm.sin.v4f32(<4 x float> %x)
          ret <4 x float> %y
        }""")
    triple, sine = VECTOR_SINES[library]
    assert sine in ll.Target(triple, vector_library=library).emit_assembly(module)


def test_library_info_says_which_functions_exist():
    info = ll.LibraryInfo(disabled=["fabs"], renamed={"puts": "my_puts"})
    target = ll.Target(X86, library_info=info)
    assert (target.library_functions["puts"], "fabs" in target.library_functions) == (
        "my_puts",
        False,
    )
    assert ll.Target(library_info=ll.LibraryInfo(freestanding=True)).library_functions == {}
    module = ll.parse("""
        declare double @fabs(double) memory(none)
        define double @f(double %x) {
          %size = call double @fabs(double %x)
          ret double %size
        }""")
    assert ["fabs" in each.emit_assembly(module) for each in (target, ll.Target(X86))] == [1, 0]
    with pytest.raises(ll.OperandError, match="did you mean 'fabs'"):
        ll.LibraryInfo(disabled=["fabbs"])


def test_machine_code_is_printed_through_an_llvm_option():
    done = run_python("""
        import llforge as ll
        ll.set_llvm_option("print-after-isel")
        ll.Target().emit_object(ll.parse("define void @f() { ret void }"))
    """)
    assert "Machine code for function f" in done.stderr


def test_targets_are_values():
    target = ll.Target("riscv64-linux-gnu", features="+v", library_info=ll.LibraryInfo(["sin"]))
    assert pickle.loads(pickle.dumps(target)) == eval(repr(target), vars(ll)) == target
    assert ("sifive-u74" in target.known_cpus, "zbb" in target.known_features) == (True, True)


def test_features_come_on_top_of_the_hosts():
    host = ll.Target.host().enabled_features
    feature = "cx16" if IS_X86 else "neon"
    others = ll.Target.host(features=f"-{feature}").enabled_features
    assert feature in host - others
    assert host - others == {feature} or not IS_X86  # Others may depend on NEON.


@pytest.mark.parametrize(
    ("options", "attribute", "is_wide"),
    [
        ({"cpu": "haswell"}, '"target-cpu"="x86-64"', False),
        ({}, '"target-features"="+avx"', True),
        ({"features": "-avx"}, '"target-features"="+avx"', False),
    ],
)
def test_cpu_of_a_function_wins_and_features_of_the_target(options, attribute, is_wide):
    module = ll.parse(f"""
        define <8 x float> @f(<8 x float> %x) {attribute} {{
          %twice = fadd <8 x float> %x, %x
          ret <8 x float> %twice
        }}""")
    assert ("ymm" in ll.Target(X86, **options).emit_assembly(module)) == is_wide


@pytest.mark.parametrize("features", ["-nosuch", "+mpx"])
def test_feature_of_an_older_front_end_is_harmless(features):
    module = returning("f", 1)
    plain = ll.Target(X86).emit_object(module)
    module.functions["f"].attributes.add("target-features", features)
    assert ll.Target(X86).emit_object(module) == plain


def test_module_flag_gives_the_code_model_unless_the_target_does():
    text = clang_ir("extern int x; int f(void) { return x; }", f"--target={X86}", "-mcmodel=large")
    assert "movabs" in ll.Target(X86).emit_assembly(ll.parse(text))
    assert "movabs" not in ll.Target(X86, code_model="small").emit_assembly(ll.parse(text))


@pytest.mark.parametrize("library", ll.VectorLibrary)
@pytest.mark.parametrize(
    "triple", [X86, "i686-linux-gnu", "aarch64-linux-gnu", "powerpc64le-linux-gnu", "wasm32"]
)
def test_vector_library_has_routines_or_is_refused(triple, library):
    module = ll.parse("""
        define <4 x float> @f(<4 x float> %x) {
          %y = call <4 x float> @llvm.sin.v4f32(<4 x float> %x)
          ret <4 x float> %y
        }""")
    try:
        target = ll.Target(triple, vector_library=library)
    except ll.CompileError as error:
        reason = str(error)
    else:
        assert target.emit_assembly(module) != ll.Target(triple).emit_assembly(module)
        return
    assert str(library) in reason
    info = ll.LibraryInfo(vector_library=library)
    with pytest.raises(ll.CompileError, match=str(library)):
        ll.Target(triple, library_info=info)
    with pytest.raises(ll.CompileError, match=str(library)):
        ll.optimize(module, target=triple, library_info=info)


def test_module_keeps_the_abi_that_it_names(tmp_path):
    text = clang_ir("double f(double x) { return x; }", "--target=riscv64-linux-gnu", "-mabi=lp64")
    with pytest.raises(ll.CompileError, match="ABI 'lp64'"):
        ll.Target("riscv64-linux-gnu").emit_object(ll.parse(text))
    ll.link_shared(ll.parse(text), tmp_path / "f.so", driver=[cross.lld()])
    assert ll.ObjectFile(tmp_path / "f.so").symbol("f").kind == "function"


@pytest.mark.parametrize(
    ("triple", "options", "reason"),
    [
        ("x86_46-linux", {}, "did you mean 'x86_64'"),
        ("x86_64-linxu-gnu", {}, "did you mean 'linux'"),
        (X86, {"cpu": "haswel"}, "did you mean 'haswell'"),
        (X86, {"cpu": "native"}, r"Target\.host"),
        (X86, {"cpu": "cortex-a53"}, "has no CPU"),
        (X86, {"cpu": "i686"}, "lacks the feature '64bit'"),
        ("riscv32", {"cpu": "sifive-u74"}, "lacks the feature '32bit'"),
        (X86, {"features": "+avx22"}, "did you mean 'avx2'"),
        (X86, {"features": "-64bit"}, "64-bit"),
        (X86, {"code_model": "tiny"}, "tiny"),
        (X86, {"code_model": "huge"}, "code_model is one of"),
        (X86, {"abi": "lp64"}, "has no ABI"),
        ("riscv64", {"abi": "ilp32"}, "choose from lp64"),
        ("riscv64", {"abi": "lp64d"}, "needs the feature 'd'"),
        ("mips", {"cpu": "mips5"}, "MIPS-V"),
        ("powerpc64-ibm-aix", {"relocation": "static"}, "AIX"),
        (X86, {"relocation": "static", "pie": True}, "pie needs"),
        (X86, {"stack_alignment": 24}, "power of two"),
        (X86, {"level": 4}, "from 0 to 3"),
        (X86, {"fast_isel": "yes"}, "True or False"),
        (X86, {"cpu": 5}, "is a string"),
        (X86, {"vector_library": "mvec"}, "did you mean 'libmvec'"),
        (X86, {"vector_library": "sleef"}, "only on aarch64"),
        (X86, {"relocation": "ropi"}, "only 32-bit Arm"),
        (X86, {"relocation": "dynamic-no-pic"}, "only Mach-O"),
        ("arm64-apple-macosx", {"relocation": "static"}, "insists on another"),
        ("armv7-linux-gnueabi", {"code_model": "large"}, "only one code model"),
        (X86, {"float_abi": "soft"}, "only 32-bit Arm"),
        ("thumbv6m-none-eabi", {"float_abi": "hard"}, "there is no FPU"),
        ("aarch64-linux-gnu", {"soft_float": True}, "-fp-armv8"),
        ("aarch64-linux-gnu", {"abi": "darwinpcs"}, "has no ABI"),
        ("aarch64-linux-gnu", {"abi": "aapcs-soft"}, "-fp-armv8"),
        ("aarch64-linux-gnu", {"stack_alignment": 32}, "mips, x86"),
        ("riscv64-linux-gnu", {"guaranteed_tail_calls": True}, "guaranteed_tail_calls"),
        ("riscv64-linux-gnu", {"fast_isel": True}, "fast_isel"),
        ("wasm32", {"emulated_tls": True}, "emulated_tls"),
        ("armv7-linux-gnueabi", {"init_array": False}, "AAPCS"),
        ("x86_64-apple-macosx", {"compress_debug_sections": "zlib"}, "only ELF"),
    ],
)
def test_unknown_or_unfitting_option_raises(triple, options, reason):
    with pytest.raises(ll.Error, match=reason):
        ll.Target(triple, **options)


UNCOMPILABLE = {
    "another target's intrinsic": (
        "define i64 @f() {\n %x = call i64 @llvm.aarch64.get.fpcr()\n ret i64 %x\n}",
        r"llvm\.aarch64\.get\.fpcr",
    ),
    "an intrinsic without its feature": (
        "define i32 @f(i32 %x) {\n %y = call i32 @llvm.x86.bmi.pdep.32(i32 %x, i32 %x)\n ret i32 %y\n}",
        "(?i)pdep",
    ),
    "a bad constraint": (
        'define void @f() {\n call void asm "", "{nowhere}"(i32 1)\n ret void\n}',
        "constraint",
    ),
    "an unknown collector": ('define void @f() gc "nobody" { ret void }', "nobody"),
    "a coroutine": (
        """define void @f() presplitcoroutine {
          %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
          %frame = call ptr @llvm.coro.begin(token %id, ptr null)
          ret void
        }""",
        "coroutine",
    ),
    "an unmarked coroutine": (
        "define i64 @f() {\n %size = call i64 @llvm.coro.size.i64()\n ret i64 %size\n}",
        "presplitcoroutine",
    ),
    "a scalable vector": (
        """define void @f(ptr %p) {
          %v = load <vscale x 4 x i32>, ptr %p
          %w = add <vscale x 4 x i32> %v, %v
          store <vscale x 4 x i32> %w, ptr %p
          ret void
        }""",
        "(?i)scalable",
    ),
    "a huge value": (
        """define void @f(ptr %p, ptr %q) {
          %v = load [100000 x i32], ptr %p
          store [100000 x i32] %v, ptr %q
          ret void
        }""",
        "memcpy",
    ),
    "an unknown CPU": ('define void @f() "target-cpu"="haswel" { ret void }', "mean 'haswell'"),
    "an unknown tuning": ('define void @f() "tune-cpu"="haswel" { ret void }', "mean 'haswell'"),
    "an unknown feature": ('define void @f() "target-features"="+avx22" { ret void }', "'avx2'"),
    "an unfitting CPU": ('define void @f() "target-cpu"="i686" { ret void }', "@f.*i686.*64-bit"),
    "an unfitting feature": ('define void @f() "target-features"="-64bit" { ret void }', "64-bit"),
    "no SSE for a double": (
        'define double @f() "target-features"="-sse" { ret double 2.5 }',
        "SSE",
    ),
}


@pytest.mark.parametrize("kind", UNCOMPILABLE)
def test_what_llvm_cannot_compile_raises_and_keeps_the_old_file(kind, tmp_path):
    text, reason = UNCOMPILABLE[kind]
    (tmp_path / "f.o").write_text("old")
    jit = ll.JIT(ll.Target())
    with pytest.raises(ll.CompileError, match=reason):
        ll.Target(X86).emit_object(ll.parse(text), tmp_path / "f.o")
    if IS_X86:
        with pytest.raises(ll.CompileError, match=reason):
            jit.add(ll.parse(text))
    jit.add(returning("f", 1))
    assert (jit["f"](), (tmp_path / "f.o").read_text()) == (1, "old")


def test_segmented_stacks_raise_where_llvm_has_none():
    module = ll.parse('define void @f() "split-stack" { ret void }')
    with pytest.raises(ll.CompileError, match="no segmented stacks"):
        ll.Target("aarch64-linux-gnu").emit_object(module)


UNMARKED = """
declare ptr @malloc(i64)
define ptr @task() {
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  %why = call i8 @llvm.coro.suspend(token none, i1 false)
  call void @llvm.coro.end(ptr %frame, i1 false, token none)
  ret ptr %frame
}"""


@pytest.mark.parametrize("options", [{"level": 0}, {"level": 2}, {"isolate": True}])
def test_unmarked_coroutine_is_refused_before_passes_spoil_it(options):
    module = ll.parse(UNMARKED)
    before = str(module)
    with pytest.raises(ll.CompileError, match="@task lacks the attribute presplitcoroutine"):
        ll.optimize(module, **options)
    assert str(module) == before
    module.functions["task"].attributes.add("presplitcoroutine")
    ll.optimize(module, **options)
    ll.optimize(module, **options)
    assert "task.resume" in ll.Target().emit_assembly(module)
