"""Random signatures: run against gcc and under qemu, and compared with clang's declarations."""

import subprocess

import pytest

import llforge as ll
from tests.support import cross
from tests.support.c_signatures import Signatures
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


def with_clangs_callers(signatures, triple):
    lines = [*signatures.typedefs()]
    for f in signatures.functions:
        types = f.params + (f.varargs or [])
        lines += [f"{signatures.names[type]} {f.name}_{n};" for n, type in enumerate(types)]
        args = ", ".join(f"{f.name}_{n}" for n in range(len(types)))
        lines.append(f"{signatures.prototype(f, f.name)};")
        lines.append(f"void call_{f.name}(void) {{ {f.name}({args}); }}")
    flags = ["--no-default-config", f"--target={triple}", "-S", "-emit-llvm", "-o-", "-w"]
    return ll.parse(run_tool("clang", *flags, "-xc", "-", stdin="\n".join(lines)))


def assert_equal_to_clang(triple, seed, count):
    signatures = Signatures(seed, count)
    theirs, ours = with_clangs_callers(signatures, triple), signatures.module(triple)
    for f in signatures.functions:
        prototype = signatures.prototype(f, f.name)
        got, expected = (how_it_is_declared(each.functions[f.name]) for each in (ours, theirs))
        assert got == expected, prototype
        assert how_it_is_called(ours, f.name) == how_it_is_called(theirs, f.name), prototype
    ours.verify()


CONVENTIONS = """
    x86_64-linux-gnu x86_64-apple-macosx aarch64-linux-gnu arm64-apple-macosx
    x86_64-pc-windows-msvc x86_64-w64-windows-gnu
""".split()  # noqa: SIM905
OTHER_TRIPLES = """
    x86_64-linux-musl x86_64-unknown-freebsd x86_64-unknown-netbsd x86_64-unknown-openbsd
    x86_64-apple-darwin aarch64-linux-android aarch64-linux-ohos arm64-apple-ios
    arm64-apple-ios-simulator x86_64-pc-windows x86_64-w64-mingw32
""".split()  # noqa: SIM905


@pytest.mark.parametrize("triple", CONVENTIONS)
def test_declarations_and_calls_match_clang(triple):
    assert_equal_to_clang(triple, 20, 300)
    assert ll.Target(triple).emit_object(Signatures(21, 20).module(triple))


@pytest.mark.parametrize("triple", OTHER_TRIPLES)
def test_each_system_has_clangs_convention(triple):
    assert_equal_to_clang(triple, 22, 40)


@pytest.mark.slow
@pytest.mark.parametrize("triple", CONVENTIONS + OTHER_TRIPLES)
def test_many_more_signatures_match_clang(triple):
    assert_equal_to_clang(triple, triple, 1500)
