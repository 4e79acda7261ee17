import subprocess
from types import SimpleNamespace

import pytest

import llforge as ll
from llforge import i8, i32, i64
from tests.support.modules import start
from tests.support.tools import clang_ir, run_tool


def answer():
    (b,) = start(i32, name="main")
    b.ret(42)
    return b.module


@pytest.mark.parametrize("emit", ["emit_object", "emit_assembly"])
def test_code_links_and_runs(tmp_path, emit):
    code = tmp_path / ("main.o" if emit == "emit_object" else "main.s")
    getattr(ll.Target(), emit)(answer(), code)
    run_tool("clang", code, "-o", tmp_path / "main")
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 42


def test_worker_and_process_make_the_same_object():
    assert ll.Target().emit_object(answer()) == ll.Target().emit_object(answer(), isolate=False)


def test_host_triple_names_no_vendor_of_the_toolchain():
    assert ll.Target().triple == ll.Module().triple
    assert "conda" not in ll.Target.host().triple


def test_host_is_the_one_that_llc_finds():
    said = run_tool("llc", "--version").decode().replace("(unknown)", "generic")
    assert f"Host CPU: {ll.Target.host().cpu}\n" in said
    switched_on = {feature[1:] for feature in ll.Target.host().features if feature[0] == "+"}
    assert ll.Target.host().enabled_features >= switched_on != set()


def test_none_stands_for_the_default():
    assert ll.Target(triple=None, cpu=None, features=None, vector_library=None) == ll.Target()


def test_anything_with_a_triple_and_a_layout_lays_a_module_out():
    module = ll.Module(target=SimpleNamespace(triple="msp430", layout=ll.DataLayout("e-p:16:16")))
    assert (module.triple, module.data_layout) == ("msp430", "e-p:16:16")


def test_module_remembers_its_target():
    target = ll.Target("aarch64-linux-gnu", cpu="cortex-a76")
    module = ll.Module(target=target)
    assert (module.target, module.clone().target) == (target, target)
    assert (module.triple, module.data_layout) == (target.triple, str(target.layout))


def test_unknown_triple_and_foreign_module_raise():
    with pytest.raises(ll.CompileError, match="did you mean 'aarch64'"):
        ll.Module(target="arch64-linux-gnu")
    with pytest.raises(ll.CompileError, match="the module is for"):
        ll.Target("wasm32").emit_object(answer())


def test_invalid_module_is_not_compiled():
    with pytest.raises(ll.VerifyError):
        ll.Target().emit_object(start()[0].module)


@pytest.mark.parametrize(
    ("triple", "size", "offset"), [("x86_64-linux", 16, 8), ("i686-linux", 12, 4)]
)
def test_layout(triple, size, offset):
    layout, pair = ll.Target(triple).layout, ll.StructType([i8, i64])
    assert (layout.size_of(pair), layout.offset_of(pair, 1)) == (size, offset)


@pytest.mark.parametrize(
    "triple", ["x86_64-linux-gnu", "i686-linux-gnu", "powerpc64-linux-gnu", "mips-linux-gnu", "avr"]
)
def test_layout_is_clangs(triple):
    source = """
        struct S { char a; long long b; short c; };
        int size = sizeof(struct S), align = _Alignof(struct S), last = __builtin_offsetof(struct S, c);
        int pointer = sizeof(void *), is_big = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    """
    theirs = [g.initializer.value for g in ll.parse(clang_ir(source, f"--target={triple}")).globals]
    layout, record = ll.Target(triple).layout, ll.StructType([i8, i64, ll.i16])
    measures = [layout.size_of(record), layout.align_of(record), layout.offset_of(record, 2)]
    assert [*measures, layout.pointer_size(), layout.is_big_endian] == theirs


def test_layout_from_its_text():
    layout, odd = ll.DataLayout("E-p1:16:16-i32:16:64"), ll.IntType(17)
    assert (layout.bits_of(odd), layout.store_size_of(odd), layout.size_of(odd)) == (17, 3, 4)
    assert (layout.align_of(i32), layout.preferred_align_of(i32)) == (2, 8)
    assert (layout.pointer_size(), layout.pointer_size(address_space=1)) == (8, 2)
    with pytest.raises(ll.OperandError, match="invalid data layout"):
        ll.DataLayout("nonsense")


@pytest.mark.parametrize("type", [ll.StructType(None, name="opaque"), ll.FunctionType(i8), ll.void])
def test_size_of_what_has_none_raises(type):
    with pytest.raises(ll.OperandError, match="has no size"):
        ll.Target().layout.size_of(type)
