"""Random signatures: run against gcc, qemu and wasmtime, and compared with clang's declarations."""

import ctypes as c
import subprocess

import pytest

import llforge as ll
from tests.support import cross, freestanding
from tests.support.c_signatures import Function, Signatures, SmallStructs
from tests.support.compilers import gcc
from tests.support.tools import run_tool

PASSING = {"signext", "zeroext", "byval", "sret", "alignstack"}
WIDE = (ll.i32, ll.f64)


@pytest.mark.parametrize("seed", range(5))
def test_calls_agree_with_gcc_in_both_directions(seed, tmp_path):
    signatures = Signatures(seed, 100)
    module = signatures.module()
    if seed % 2:
        ll.optimize(module)
    (tmp_path / "ours.o").write_bytes(ll.Target().emit_object(module))
    (tmp_path / "theirs.c").write_text(signatures.c_program(module))
    flags = ["-w", "-Wno-psabi"]
    subprocess.run([gcc(), *flags, "theirs.c", "ours.o", "-o", "check"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "check", text=True) == "checked\n"


def test_calls_agree_with_clang_on_aarch64(tmp_path):
    signatures = Signatures(10, 250)
    module = signatures.module(cross.AARCH64)
    theirs = cross.compile_c(cross.AARCH64, signatures.c_program(module), tmp_path / "c.o", "-w")
    program = cross.link(cross.AARCH64, [module], tmp_path / "check", [theirs])
    assert cross.run(cross.AARCH64, program).stdout == "checked\n"


RISCV_ABIS = ["lp64d", "lp64f", "lp64", "lp64e"]
WASM = ["wasm32-unknown-unknown", "wasm32-unknown-emscripten"]


def target_of(name):
    return ll.Target(cross.RISCV64, abi=name) if name in RISCV_ABIS else ll.Target(name)


def assert_calls_agree_with_clang(name, signatures, folder, optimize):
    target = target_of(name)
    module = signatures.module(target)
    source = signatures.c_program(module)
    if optimize:
        ll.optimize(module)
    assert freestanding.output_of(target, module, source, folder) == "checked\n"


@pytest.mark.parametrize("kind", [Signatures, SmallStructs])
@pytest.mark.parametrize("name", RISCV_ABIS + WASM)
def test_calls_agree_with_clang_on_riscv_and_wasm(name, kind, tmp_path):
    count = 30 if name in (RISCV_ABIS[0], WASM[0]) else 10
    assert_calls_agree_with_clang(name, kind(name, count), tmp_path, kind is SmallStructs)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Signatures, SmallStructs])
@pytest.mark.parametrize("name", RISCV_ABIS + WASM)
def test_many_more_calls_agree_on_riscv_and_wasm(name, kind, tmp_path):
    assert_calls_agree_with_clang(name, kind(name, 150), tmp_path, kind is Signatures)


class PackedScalars(Signatures):
    def _function(self, name):
        records = [
            self._named_record(c.Structure, [("m0", scalar)], pack)
            for scalar in (c.c_double, c.c_int64, c.c_longdouble)
            for pack in (1, 4, 8)
        ]
        varargs = [type for record in records for type in (c.c_int32, record, c.c_double, record)]
        return Function(name, None, [c.c_int32], varargs)


@pytest.mark.parametrize("name", WASM)
def test_va_arg_finds_a_packed_scalar_on_wasm(name, tmp_path):
    assert_calls_agree_with_clang(name, PackedScalars(0, 1), tmp_path, optimize=False)


def scalars(type):
    match type:
        case ll.StructType(fields=fields):
            return [each for field in fields for each in scalars(field)]
        case ll.ArrayType(element=element, count=count):
            return scalars(element) * count
    return [type]


def passing(attributes, layout):
    return sorted(
        f"{each.name} {layout.size_of(each.value)} {attributes['align']}"
        if isinstance(each.value, ll.Type)
        else str(each)
        for each in attributes
        if each.name in PASSING
    )


def how_it_is_declared(function):
    layout, type = ll.DataLayout(function.module.data_layout), function.function_type
    # Struct results are compared by what they hold, as their names and nesting mean nothing.
    result = scalars(type.result) if isinstance(type.result, ll.StructType) else type.result
    if function.module.triple.startswith("riscv"):
        result = type.result
    args = [(arg.type, passing(arg.attributes, layout)) for arg in function.args]
    return result, passing(function.result_attributes, layout), args, type.vararg


def how_it_is_called(module, name):
    """Return each argument's type and attributes, and how the caller widens small values."""
    layout, caller = ll.DataLayout(module.data_layout), module.functions[f"call_{name}"]
    [call] = [each for each in caller.find("call") if each.callee.name == name]
    args = [
        (arg.type, passing(attributes, layout))
        for arg, attributes in zip(call.args, call.arg_attributes, strict=True)
    ]
    casts = {each: each.opcode for each in caller.find("sext", "zext", "fpext")}
    return args, [casts.get(arg) for arg in call.args[len(call.callee.args) :] if arg.type in WIDE]


def with_clangs_callers(signatures, target):
    lines = [*signatures.typedefs()]
    for f in signatures.functions:
        types = f.params + (f.varargs or [])
        lines += [f"{signatures.names[type]} {f.name}_{n};" for n, type in enumerate(types)]
        args = ", ".join(f"{f.name}_{n}" for n in range(len(types)))
        lines.append(f"{signatures.prototype(f, f.name)};")
        lines.append(f"void call_{f.name}(void) {{ {f.name}({args}); }}")
    flags = [*freestanding.clang_flags(target), "-S", "-emit-llvm", "-o-", "-w"]
    return ll.parse(run_tool("clang", *flags, "-xc", "-", stdin="\n".join(lines)))


def clang_misplaces(module, c_type):
    """Whether clang's caller aligns this variadic argument more than its own `va_arg` expects."""
    [carrier] = ll.cabi.Signature(module, None, [c_type]).function_type.params
    align = ll.DataLayout(module.data_layout).align_of(carrier)
    return align > max(ll.cabi.align_of(module, c_type), 4)


def assert_equal_to_clang(name, seed, count, kind=Signatures):
    signatures, target = kind(seed, count), target_of(name)
    ours = signatures.module(target if name in RISCV_ABIS else name)
    theirs = with_clangs_callers(signatures, target)
    for f in signatures.functions:
        prototype = signatures.prototype(f, f.name)
        got, expected = (how_it_is_declared(each.functions[f.name]) for each in (ours, theirs))
        assert got == expected, prototype
        if "wasm" in name and any(clang_misplaces(ours, type) for type in f.varargs or ()):
            continue
        assert how_it_is_called(ours, f.name) == how_it_is_called(theirs, f.name), prototype
    ours.verify()


CONVENTIONS = """
    x86_64-linux-gnu x86_64-apple-macosx aarch64-linux-gnu arm64-apple-macosx
    x86_64-pc-windows-msvc x86_64-w64-windows-gnu
""".split()  # noqa: SIM905
OTHER_TRIPLES = """
    x86_64-linux-musl x86_64-unknown-freebsd x86_64-unknown-netbsd x86_64-unknown-openbsd
    x86_64-apple-darwin aarch64-linux-android aarch64-linux-ohos arm64-apple-ios
    arm64-apple-ios-simulator x86_64-pc-windows x86_64-w64-mingw32 riscv64-linux-gnu
    riscv64-linux-musl riscv64-linux-android riscv64-unknown-elf riscv64-unknown-freebsd
    riscv64-unknown-netbsd riscv64-unknown-openbsd wasm32-wasi wasm32-wasip1 wasm32-wasip2
""".split()  # noqa: SIM905


@pytest.mark.parametrize("triple", CONVENTIONS)
def test_declarations_and_calls_match_clang(triple):
    assert_equal_to_clang(triple, 20, 300)
    assert ll.Target(triple).emit_object(Signatures(21, 20).module(triple))


@pytest.mark.parametrize("kind", [Signatures, SmallStructs])
@pytest.mark.parametrize("name", RISCV_ABIS + WASM)
def test_riscv_and_wasm_match_clang(name, kind):
    assert_equal_to_clang(name, name, 80 if name == "lp64d" else 30, kind)


@pytest.mark.parametrize("triple", OTHER_TRIPLES)
def test_each_system_has_clangs_convention(triple):
    assert_equal_to_clang(triple, 22, 15 if triple.startswith(("riscv", "wasm")) else 40)


@pytest.mark.slow
@pytest.mark.parametrize("triple", CONVENTIONS + OTHER_TRIPLES)
def test_many_more_signatures_match_clang(triple):
    assert_equal_to_clang(triple, triple, 1500)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Signatures, SmallStructs])
@pytest.mark.parametrize("name", RISCV_ABIS + WASM)
def test_many_more_signatures_match_clang_on_riscv_and_wasm(name, kind):
    assert_equal_to_clang(name, 23, 750 if name in (RISCV_ABIS[0], WASM[0]) else 250, kind)
