"""What is particular to RISC-V and WebAssembly: choosing the ABI, and the sizes of types."""

import ctypes as c

import pytest

import llforge as ll
from llforge import cabi, f32, f64, i64, ptr
from tests.support.cross import RISCV64
from tests.support.modules import refused, start
from tests.support.tools import clang_ir


class Floats(c.Structure):
    _fields_ = (("x", c.c_float), ("y", c.c_float))


def passed_as(module):
    return cabi.Signature(module, None, [Floats]).function_type.params


def from_clang(triple, source, *flags):
    return ll.parse(clang_ir(source, "--no-default-config", f"--target={triple}", *flags))


def test_the_abi_follows_the_flag_the_target_or_the_triple():
    assert passed_as(from_clang(RISCV64, "", "-mabi=lp64")) == (i64,)
    assert passed_as(ll.Module(target=ll.Target(RISCV64, abi="lp64"))) == (i64,)
    assert passed_as(ll.Module(target=RISCV64)) == (f32, f32)
    assert passed_as(ll.Module(target="riscv64-unknown-elf")) == (i64,)
    assert passed_as(ll.Module(target=ll.Target("riscv64-unknown-elf", features="+f"))) == (
        f32,
        f32,
    )


@pytest.mark.parametrize(
    "use",
    [
        lambda b, p: cabi.declare(b.module, "g", None, [Floats]),
        lambda b, p: cabi.define(b.module, "g", None, [Floats]).return_(),
        lambda b, p: cabi.Signature(b.module, None, [Floats]).call(b, p, [p]),
    ],
)
def test_code_for_one_abi_is_not_compiled_for_another(use):
    b, p = start(ll.void, ptr, module=ll.Module(target=RISCV64))
    use(b, p)
    b.ret_void()
    module, soft = b.module, ll.Target(RISCV64, abi="lp64")
    assert ll.Target(RISCV64).emit_object(module)
    with refused(module, "for the ABI 'lp64d'", ll.CompileError):
        soft.emit_object(module)
    with refused(module, "target-abi", ll.LinkError):
        module.link(from_clang(RISCV64, "", "-mabi=lp64"))
    module.target = soft
    with refused(module, "its target has 'lp64'", ll.CompileError):
        cabi.declare(module, "h", None)


def test_a_signature_is_for_one_abi():
    signature = cabi.Signature(ll.Module(target=RISCV64), None, [Floats])
    b, p = start(ll.void, ptr, module=ll.Module(target=ll.Target(RISCV64, abi="lp64")))
    with refused(b.module, "for RISC-V lp64d, but the builder for RISC-V lp64"):
        signature.call(b, p, [p])


def test_unknown_abis_raise():
    riscv = ll.Module(target=RISCV64)
    riscv.flags["target-abi"] = ll.ModuleFlag("error", "lp64q")
    wasm = ll.Module(target=ll.Target("wasm32", abi="experimental-mv"))
    for module, abi in [(riscv, "lp64q"), (wasm, "experimental-mv")]:
        with refused(module, f"does not know how C passes .*{abi}", ll.CompileError):
            cabi.declare(module, "g", None)


def test_a_call_of_clangs_code_is_inlined():
    source = """
      typedef struct __attribute__((packed)) { char tag; double value; } Tagged;
      Tagged twice(Tagged t) { t.value *= 2; return t; }
    """
    fields = [("tag", c.c_char), ("value", c.c_double)]
    tagged = type("Tagged", (c.Structure,), {"_pack_": 1, "_layout_": "ms", "_fields_": fields})
    [b] = start(f64, module=from_clang(RISCV64, source, "-O1"))
    twice = cabi.declare(b.module, "twice", tagged, [tagged])
    b.ret(b.extractvalue(twice.call(b, [(1, 2.5)]), 1))
    b.function.attributes.add(
        ll.StringAttribute("target-features", twice.function.attributes["target-features"])
    )
    ll.optimize(b.module)
    assert "ret double 5.0" in str(b.module.functions["f"])


@pytest.mark.parametrize(
    "triple",
    [
        RISCV64,
        "riscv64-unknown-elf",
        "riscv64-openbsd",
        "wasm32-wasip1",
        "wasm32-unknown-emscripten",
    ],
)
def test_the_types_that_vary_are_clangs(triple):
    module = ll.Module(target=triple)
    types = {"__WCHAR_TYPE__": c.c_wchar, "long double": c.c_longdouble, "void *": c.c_char_p}
    sizes = [
        f"sizeof({name}) == {cabi.size_of(module, type)} && _Alignof({name}) == {cabi.align_of(module, type)}"
        for name, type in types.items()
    ]
    theirs = from_clang(triple, f"int agree = {' && '.join(sizes)};")
    assert theirs.globals["agree"].initializer == ll.const(ll.i32, 1)


def test_wasm32_has_no_type_of_four_gigabytes():
    module = ll.Module(target="wasm32")
    assert cabi.size_of(module, ll.ArrayType(ptr, 2**30 - 1)) == 2**32 - 4
    with refused(module, "larger than any memory"):
        cabi.size_of(module, ll.ArrayType(ptr, 2**30))
