import subprocess

import pytest

import llforge as ll
from llforge import i8, i32, i64
from tests.support.modules import start
from tests.support.tools import run_tool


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


@pytest.mark.parametrize("type", [ll.StructType(None, name="opaque"), ll.FunctionType(i8), ll.void])
def test_size_of_what_has_none_raises(type):
    with pytest.raises(ll.OperandError, match="has no size"):
        ll.Target().layout.size_of(type)
