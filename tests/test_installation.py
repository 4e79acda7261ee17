import re
import sys

import pytest

from build_backend import conda, toolchain
from llforge import _core
from tests.support.machine import needs_elf
from tests.support.tools import llvm_directory, run_python, run_tool


@needs_elf
def test_core_needs_only_the_c_runtime_and_has_no_rpath():
    dynamic = run_tool("llvm-readelf", "--dynamic", _core.__file__).decode()
    needed = set(re.findall(r"Shared library: \[(lib\w+|ld)", dynamic))
    assert "libc" in needed
    if "conda" in run_tool("llvm-config", "--host-target").decode():
        assert needed <= {"libc", "libm", "libgcc_s", "libdl", "libpthread", "librt", "ld"}
    assert not re.search("RPATH|RUNPATH", dynamic)


@needs_elf
def test_core_exports_nothing_of_llvm():
    symbols = run_tool("llvm-nm", "--dynamic", "--defined-only", _core.__file__).split()[2::3]
    assert symbols == [
        b"PyInit__core",
        b"__jit_debug_descriptor",
        b"__jit_debug_register_code",
        b"llforge_worker_main",
    ]


@pytest.mark.parametrize("imports", ["llforge, llvmlite.binding", "llvmlite.binding, llforge"])
def test_shares_a_process_with_llvmlite(imports):
    done = run_python(f"""
        import ctypes, {imports}
        from llvmlite import binding, ir
        theirs = ir.Module()
        f = ir.Function(theirs, ir.FunctionType(ir.IntType(32), []), "seven")
        ir.IRBuilder(f.append_basic_block()).ret(ir.IntType(32)(7))

        binding.initialize_native_target(), binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine()
        engine = binding.create_mcjit_compiler(binding.parse_assembly(str(theirs)), machine)
        jit = llforge.JIT(isolate=False)
        jit.add(llforge.parse(str(theirs)))
        print(jit["seven"](), ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("seven"))())
    """)
    assert (done.stdout, done.stderr) == ("7 7\n", "")


@pytest.mark.parametrize("option", ["--prefix", "--cmakedir"])
def test_llvm_dir_selects_that_llvm_with_the_system_compiler(monkeypatch, option):
    monkeypatch.setenv("LLVM_DIR", str(llvm_directory(option)))
    definitions = toolchain.find().cmake_definitions()
    assert definitions["LLVM_DIR"] == str(llvm_directory("--cmakedir"))
    assert "CMAKE_CXX_COMPILER" not in definitions


def test_llvm_dir_without_llvm_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("LLVM_DIR", str(tmp_path))
    with pytest.raises(toolchain.ToolchainError, match="holds no LLVM 22"):
        toolchain.find()


def test_without_conda_forge_the_machines_llvm_is_taken_or_the_ways_are_named(monkeypatch):
    tools = llvm_directory("--bindir")
    monkeypatch.delenv("LLVM_DIR", raising=False)
    monkeypatch.setattr(sys, "platform", "plan9")
    monkeypatch.setattr(toolchain, "_USUAL_PREFIXES", ())
    monkeypatch.setenv("PATH", str(tools))
    assert toolchain.find().llvm_config.parent == tools
    monkeypatch.setenv("PATH", "")
    with pytest.raises(toolchain.ToolchainError, match=r"(?s)LLVM_DIR.*conda-forge.*llvm-22-dev"):
        toolchain.find()


def test_packages_that_do_not_exist_are_unavailable(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(conda.UnavailableError):
        conda.install("nothing", ["zlib ==0.0.0"])
    assert not list(tmp_path.glob("**/.complete"))
