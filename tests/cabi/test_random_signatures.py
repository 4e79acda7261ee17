"""Random signatures: run against gcc and under qemu, and compared with clang's declarations."""

import subprocess

import pytest

import llforge as ll
from tests.support import cross
from tests.support.c_signatures import Signatures
from tests.support.compilers import gcc
from tests.support.tools import run_tool

PASSING = {"signext", "zeroext", "byval", "sret", "alignstack"}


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


def how_it_is_called(function):
    layout = ll.DataLayout(function.module.data_layout)

    def passing(attributes):
        return sorted(
            f"{each.name} {layout.size_of(each.value)} {attributes['align']}"
            if isinstance(each.value, ll.Type)
            else str(each)
            for each in attributes
            if each.name in PASSING
        )

    type = function.function_type
    # Struct results are compared by what they hold, as their names and nesting mean nothing.
    result = scalars(type.result) if isinstance(type.result, ll.StructType) else type.result
    args = [(arg.type, passing(arg.attributes)) for arg in function.args]
    return result, passing(function.result_attributes), args, type.vararg


@pytest.mark.parametrize(
    "triple",
    ["aarch64-linux-gnu", "arm64-apple-macosx", "x86_64-pc-windows-msvc", "x86_64-w64-windows-gnu"],
)
def test_declarations_match_clang(triple):
    signatures = Signatures(20, 500)
    lines = [*signatures.typedefs()]
    for f in signatures.functions:
        lines.append(f"{signatures.prototype(f, f.name)}; void *use_{f.name} = {f.name};")
    flags = ["--no-default-config", f"--target={triple}", "-S", "-emit-llvm", "-o-"]
    theirs = ll.parse(run_tool("clang", *flags, "-xc", "-", stdin="\n".join(lines)))
    ours = ll.Module(target=triple)
    for f in signatures.functions:
        declared = ll.cabi.declare(ours, f.name, f.result, f.params, vararg=f.varargs is not None)
        expected = how_it_is_called(theirs.functions[f.name])
        assert how_it_is_called(declared.function) == expected, signatures.prototype(f, f.name)
    ours.verify()
    assert ll.Target(triple).emit_object(Signatures(21, 20).module(triple))
