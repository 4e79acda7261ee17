"""Our assembly against llc's."""

import pytest

import llforge as ll
from tests.support.tools import run_tool

PORTABLE = """
source_filename = "sample"
@total = global i32 3
@zeros = global [4 x i32] zeroinitializer

define void @accumulate(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %old = load volatile i32, ptr %p
  %new = xor i32 %old, %i
  store volatile i32 %new, ptr %p
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %end, label %loop
end:
  ret void
}
"""
CALLER = """
declare i32 @other(i32, ptr)
define i32 @caller(i32 %x) {
  %total = load i32, ptr @total
  %result = call i32 @other(i32 %total, ptr @zeros)
  %sum = add i32 %result, %x
  ret i32 %sum
}
"""

# LLVM's own back ends for these take no ordinary program.
SPECIAL_SOURCES = {
    "amdgcn": PORTABLE.replace("ptr %p", "ptr addrspace(1) %p"),
    "r600": 'source_filename = "sample"\ndefine amdgpu_kernel void @f() { ret void }',
    "spirv": 'source_filename = "sample"\ndefine i32 @f(i32 %x) { ret i32 %x }',
    "spirv32": PORTABLE.replace("global", "addrspace(1) global"),
    "spirv64": PORTABLE.replace("global", "addrspace(1) global"),
}

TRIPLES = """
    x86_64-linux-gnu x86_64-apple-macosx x86_64-pc-windows-msvc x86_64-linux-android
    i686-linux-gnu i686-pc-windows-msvc i386-unknown-freebsd aarch64-linux-gnu aarch64-none-elf
    aarch64-linux-android arm64-apple-macosx arm64-apple-ios arm64e-apple-ios arm64_32-apple-watchos
    aarch64-pc-windows-msvc arm-linux-gnueabi arm-linux-gnueabihf armv7-linux-gnueabihf
    thumbv7em-none-eabihf thumbv7m-none-eabi thumbv6m-none-eabi riscv64-linux-gnu riscv32-linux-gnu
    riscv32-unknown-elf powerpc-linux-gnu powerpc64-linux-gnu powerpc64-linux-musl
    powerpc64le-linux-gnu powerpc64-ibm-aix s390x-linux-gnu mips-linux-gnu mips64el-linux-gnuabi64
    mipsisa32r6-linux-gnu loongarch64-linux-gnu sparc-linux-gnu sparcv9-linux-gnu wasm32-wasi
    hexagon-unknown-elf bpfel msp430 avr ve
""".split()  # noqa: SIM905


def llc(target, module, *flags):
    given = {
        "mtriple": target.triple,
        "mcpu": target.cpu,
        "mattr": ",".join(target.features),
        "target-abi": target.abi,
        "float-abi": target.float_abi,
        "relocation-model": target.relocation,
    }
    options = [f"-{name}={value}" for name, value in given.items() if value]
    return run_tool("llc", *options, *flags, "-o", "-", stdin=module.to_bitcode())


def test_spirv_comes_out_the_same_every_time():
    target, module = ll.Target("spirv64"), ll.parse(SPECIAL_SOURCES["spirv64"])
    assert {target.emit_assembly(module) for _ in range(20)} == {llc(target, module).decode()}
    with pytest.raises(ll.OperandError, match="only once in a process"):
        target.emit_object(module, isolate=False)


def test_we_have_each_of_llcs_targets():
    listing = run_tool("llc", "--version").decode().partition("Registered Targets:")[2]
    theirs = {line.partition(" - ")[2] for line in listing.strip().splitlines()}
    other_names = {d for d in theirs if d.startswith(("ARM64", "AArch64", "BPF"))}
    assert theirs - other_names <= set(ll.Target.architectures().values()) <= theirs
    assert {"aarch64", "aarch64_32", "aarch64_be", "bpfeb", "bpfel"} < {*ll.Target.architectures()}


@pytest.mark.parametrize("triple", [*ll.Target.architectures(), *TRIPLES])
def test_assembly_and_objects_equal_llcs(triple):
    target, module = ll.Target(triple), ll.parse(SPECIAL_SOURCES.get(triple, PORTABLE + CALLER))
    assert target.emit_assembly(module) == llc(target, module).decode()
    if triple in ("nvptx", "nvptx64", "xcore"):
        with pytest.raises(ll.CompileError, match="use emit_assembly"):
            target.emit_object(module)
    elif triple == "xtensa":  # Some builds have this experimental target, on which llc fails too.
        with pytest.raises(ll.CompileError, match="fixup"):
            target.emit_object(module)
    elif triple != "aarch64_32":  # It has objects only on Apple's systems.
        assert target.emit_object(module) == llc(target, module, "-filetype=obj")


def test_riscv_is_rv64gc_with_lp64d_until_its_features_change():
    target = ll.Target("riscv64-linux-gnu")
    header = run_tool("llvm-readelf", "-h", "-", stdin=target.emit_object(ll.parse("")))
    assert b"RVC, double-float ABI" in header
    assert {*"imafdc", "zicsr"} <= target.enabled_features
    assert ll.Target("riscv64-linux-gnu", features="-d").abi == "lp64f"
    assert ll.Target("riscv32", cpu="sifive-e31").abi == "ilp32"


OPTIONS_SOURCE = """
source_filename = "sample"
@zeros = global [4 x i32] zeroinitializer
@own = thread_local global i32 1
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @stop, ptr null}]
declare void @other(ptr)
declare fastcc void @far(i32, i32, i32, i32, i32, i32, i32, i32, i32, i32)

define void @stop() {
  call void @llvm.trap()
  unreachable
}
define void @dead_end() {
  store volatile i32 1, ptr @own
  unreachable
}
define void @tail() {
  tail call void @other(ptr @zeros)
  ret void
}
define fastcc void @long_tail() {
  tail call fastcc void @far(i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0)
  ret void
}
define double @math(double %x, double %y) {
  %product = fmul double %x, %y
  %sum = fadd double %product, %y
  %same = fadd double %sum, 0.0
  %fused = call double @llvm.fmuladd.f64(double %same, double %x, double %y)
  %most = call double @llvm.maxnum.f64(double %fused, double %x)
  ret double %most
}
define double @lesser(double %x, double %y) {
  %is_less = fcmp ole double %x, %y
  %lesser = select i1 %is_less, double %x, double %y
  ret double %lesser
}
define float @whole(float %x) {
  %integer = fptosi float %x to i32
  %whole = sitofp i32 %integer to float
  ret float %whole
}
"""

X86, ARM = "x86_64-linux-gnu", "armv7-linux-gnueabihf"

# The triple, the option, and llc's flag for it; None where llc has none.
OPTIONS = [
    (X86, {"cpu": "haswell"}, ""),
    (X86, {"features": "+avx"}, ""),
    (X86, {"level": 0}, "-O0"),
    (X86, {"relocation": "static"}, ""),
    (X86, {"pie": True}, None),
    (X86, {"code_model": "large"}, "-code-model=large"),
    ("riscv64-linux-gnu", {"abi": "lp64"}, ""),
    (ARM, {"float_abi": "soft"}, ""),
    (X86, {"soft_float": True}, None),
    ("aarch64-linux-gnu", {"fp_fusion": "fast"}, "-fp-contract=fast"),
    ("aarch64-linux-gnu", {"fp_fusion": "off"}, "-fp-contract=off"),
    (X86, {"no_nans": True}, "-enable-no-nans-fp-math"),
    (X86, {"no_signed_zeros": True}, "-enable-no-signed-zeros-fp-math"),
    (ARM, {"no_trapping_math": True}, "-enable-no-trapping-fp-math"),
    (ARM, {"sign_dependent_rounding": True}, "-enable-sign-dependent-rounding-fp-math"),
    (X86, {"frame_pointer": "all"}, "-frame-pointer=all"),
    (X86, {"stack_alignment": 64}, None),
    (X86, {"tail_calls": False}, "-disable-tail-calls"),
    (X86, {"guaranteed_tail_calls": True}, "-tailcallopt"),
    (X86, {"fast_isel": True}, "-fast-isel"),
    (X86, {"trap_unreachable": True}, "-trap-unreachable"),
    (X86, {"trap_function": "panic"}, "-trap-func=panic"),
    (X86, {"init_array": False}, "-use-ctors"),
    (X86, {"zeros_in_bss": False}, "-nozero-initialized-in-bss"),
    (X86, {"function_sections": True}, "-function-sections"),
    (X86, {"data_sections": True}, "-data-sections"),
    (X86, {"emulated_tls": True}, "-emulated-tls"),
    (X86, {"assembly_comments": False}, "-asm-verbose=false"),
]


@pytest.mark.parametrize(("triple", "option", "flag"), OPTIONS, ids=[str(o[1]) for o in OPTIONS])
def test_option_changes_the_code_as_it_does_in_llc(triple, option, flag):
    module, target = ll.parse(OPTIONS_SOURCE), ll.Target(triple, **option)
    assembly = target.emit_assembly(module)
    assert assembly != ll.Target(triple).emit_assembly(module)
    if flag is not None:
        assert assembly == llc(target, module, *flag.split()).decode()
    if "features" not in option:
        assert {name: getattr(target, name) for name in option} == option


def mark_functions(name, value="true"):
    def mark(module):
        for function in module.functions:
            function.attributes.add(ll.StringAttribute(name, value))

    return mark


def mark_traps(module):
    for call in module.functions["llvm.trap"].users:
        call.attributes.add("trap-func-name", "panic")


def align_stack(module):
    module.flags["override-stack-alignment"] = ll.ModuleFlag("error", 64)


def mark_as_pie(module):
    module.flags["PIC Level"] = ll.ModuleFlag("min", 2)
    module.flags["PIE Level"] = ll.ModuleFlag("max", 2)
    for each in (*module.functions, *module.globals):
        each.dso_local = not each.is_declaration


IN_THE_IR = [
    (X86, {"frame_pointer": "all"}, mark_functions("frame-pointer", "all")),
    (X86, {"soft_float": True}, mark_functions("use-soft-float")),
    (X86, {"tail_calls": False}, mark_functions("disable-tail-calls")),
    (X86, {"no_nans": True}, mark_functions("no-nans-fp-math")),
    (X86, {"no_signed_zeros": True}, mark_functions("no-signed-zeros-fp-math")),
    (ARM, {"no_trapping_math": True}, mark_functions("no-trapping-math")),
    (X86, {"trap_function": "panic"}, mark_traps),
    (X86, {"stack_alignment": 64}, align_stack),
    (X86, {"pie": True}, mark_as_pie),
]


@pytest.mark.parametrize(
    ("triple", "option", "mark"), IN_THE_IR, ids=[str(o[1]) for o in IN_THE_IR]
)
def test_option_does_what_its_attribute_or_flag_does_in_llc(triple, option, mark):
    module = ll.parse(OPTIONS_SOURCE)
    ours = ll.Target(triple, **option).emit_assembly(module)
    mark(module)
    assert ours == llc(ll.Target(triple), module).decode()


def test_attribute_of_a_function_wins_over_the_option():
    module = ll.parse('define void @f() "frame-pointer"="none" { ret void }')
    assert "%rbp" not in ll.Target(X86, frame_pointer="all").emit_assembly(module)


def test_segmented_stacks_are_an_attribute():
    module = ll.parse(OPTIONS_SOURCE)
    mark_functions("split-stack", "")(module)
    assert "__morestack" in ll.Target(X86).emit_assembly(module)


def test_no_infs_joins_no_nans_in_arms_build_attributes():
    module, target = ll.parse(OPTIONS_SOURCE), ll.Target(ARM, no_nans=True, no_infs=True)
    assembly = target.emit_assembly(module)
    assert assembly != ll.Target(ARM, no_nans=True).emit_assembly(module)
    flags = ["-enable-no-nans-fp-math", "-enable-no-infs-fp-math"]
    assert assembly == llc(target, module, *flags).decode()


def test_every_option_has_a_test():
    tested = {name for _, option, _ in OPTIONS for name in option} | {"no_infs", "triple"}
    in_test_options = {"vector_library", "library_info"}
    in_test_options |= {"integrated_assembler", "compress_debug_sections"}
    in_test_exceptions = {"exception_model"}
    assert tested | in_test_options | in_test_exceptions == set(ll.Target.__struct_fields__)
