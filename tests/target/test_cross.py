"""Programs for other machines, run by real emulators and runtimes."""

import shutil
import subprocess

import pytest
import wasmtime

import llforge as ll
from tests.support import cross

PROGRAM = r"""
@format = private constant [9 x i8] c"%d %.2f\0A\00"
@started = internal global i32 0
@own = internal thread_local global i32 2
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}]
  [{i32, ptr, ptr} {i32 65535, ptr @start, ptr null}]
declare i32 @printf(ptr, ...)
declare double @scale(double, i32)

define internal void @start() {
  %old = atomicrmw add ptr @started, i32 40 seq_cst
  ret void
}
define i32 @main(i32 %argc) {
  %started = load i32, ptr @started
  %own = load volatile i32, ptr @own
  %sum = add i32 %started, %own
  %scaled = call double @scale(double 1.25, i32 %sum)
  call i32 (ptr, ...) @printf(ptr @format, i32 %argc, double %scaled)
  ret i32 %sum
}
"""


@pytest.mark.parametrize("triple", [cross.AARCH64, cross.RISCV64])
def test_program_calls_c_and_runs_under_qemu(triple, tmp_path):
    scale = "double scale(double x, int k) { return x * k; }"
    c_part = cross.compile_c(triple, scale, tmp_path / "scale.o")
    program = cross.link(triple, ll.parse(PROGRAM), tmp_path / "program", [c_part])
    done = cross.run(triple, program, "one", "two")
    assert (done.returncode, done.stdout, done.stderr) == (42, "3 52.50\n", "")


def test_webassembly_runs_under_wasmtime(tmp_path):
    module = ll.parse("""
      @calls = global i32 0
      define i64 @factorial(i64 %n) {
        %calls = load i32, ptr @calls
        %more = add i32 %calls, 1
        store i32 %more, ptr @calls
        %done = icmp eq i64 %n, 0
        br i1 %done, label %end, label %on
      on:
        %less = sub i64 %n, 1
        %rest = call i64 @factorial(i64 %less)
        %product = mul i64 %n, %rest
        ret i64 %product
      end:
        ret i64 1
      }""")
    ll.link_executable(
        module,
        tmp_path / "program.wasm",
        driver=[cross.lld("wasm-ld"), "--no-entry", "--export=factorial"],
        target="wasm32-unknown-unknown",
    )
    store = wasmtime.Store()
    program = wasmtime.Module(store.engine, (tmp_path / "program.wasm").read_bytes())
    factorial = wasmtime.Instance(store, program, []).exports(store)["factorial"]
    assert factorial(store, 20) == 2432902008176640000


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs CUDA's ptxas")
@pytest.mark.parametrize("cpu", ["", "sm_80", "sm_90"])
def test_ptxas_accepts_a_kernel(cpu, tmp_path):
    module = ll.parse("""
      define ptx_kernel void @twice(ptr addrspace(1) %data) {
        %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %place = getelementptr float, ptr addrspace(1) %data, i32 %thread
        %old = load float, ptr addrspace(1) %place
        %new = fmul float %old, 2.0
        store float %new, ptr addrspace(1) %place
        ret void
      }""")
    ll.Target("nvptx64-nvidia-cuda", cpu).emit_assembly(module, tmp_path / "kernel.ptx")
    command = ["ptxas", f"-arch={cpu or 'sm_80'}", "kernel.ptx", "-o", "kernel.cubin"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert b".text.twice" in (tmp_path / "kernel.cubin").read_bytes()
