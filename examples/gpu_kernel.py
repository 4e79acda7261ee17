"""Builds a kernel for NVIDIA's GPUs, and launches it through NVIDIA's Python bindings.

    pip install cuda-bindings
    python examples/gpu_kernel.py [--ptx] [--no-libdevice] [--arch sm_75]

The kernel means this CUDA C. Its `expf` comes from libdevice, NVIDIA's maths library in bitcode,
if that is installed. Without the bindings or a GPU, this prints the PTX and why it did not run.

    __global__ void sigmoid(float *data, unsigned count) {
      unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < count) data[i] = 1 / (1 + expf(-data[i]));
    }
"""

import argparse
import ctypes
import importlib
import math
import os
import shutil
import sys
from array import array
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import llforge as ll
from llforge import f32, i32, i64, void

GLOBAL_MEMORY = ll.PointerType(1)
THREADS_PER_BLOCK = 256


def find_libdevice() -> Path | None:
    """Look in the toolkit that the environment names, NVIDIA's wheels, and the usual toolkits."""
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    roots = [Path(root) for root in named if root]
    roots += [Path(entry, "nvidia", wheel) for entry in sys.path for wheel in ("cu13", "cuda_nvcc")]
    if nvcc := shutil.which("nvcc"):
        roots.append(Path(nvcc).resolve().parent.parent)
    roots += [Path("/usr/local/cuda"), Path("/opt/cuda"), Path("/usr/lib/cuda")]
    paths = (root / "nvvm" / "libdevice" / "libdevice.10.bc" for root in roots)
    return next((path for path in paths if path.is_file()), None)


def build_ptx(arch: str, libdevice: Path | None) -> str:
    target = ll.Target("nvptx64-nvidia-cuda", arch)
    module = ll.Module("sigmoid", target)
    kernel = module.add_function("sigmoid", ll.FunctionType(void, [GLOBAL_MEMORY, i32]))
    kernel.calling_convention = "ptx_kernel"
    data, count = kernel.args

    b = ll.Builder(kernel.append_block("entry"))
    block, size, thread = (
        b.intrinsic(f"nvvm.read.ptx.sreg.{register}.x") for register in ("ctaid", "ntid", "tid")
    )
    index = b.add(b.mul(block, size), thread)
    with b.if_(b.icmp("ult", index, count)):
        place = b.gep(f32, data, [b.zext(index, i64)], inbounds=True)
        x = b.fneg(b.load(f32, place))
        if libdevice:
            power = b.call(module.declare_function("__nv_expf", ll.FunctionType(f32, [f32])), [x])
        else:
            # The GPU has an instruction for a power of two, which makes this a little less exact.
            power = b.intrinsic("exp2", [b.fmul(x, math.log2(math.e))], fast_math="afn")
        b.store(b.fdiv(1.0, b.fadd(power, 1.0)), place)
    b.return_()

    if libdevice:
        library = ll.load(libdevice)
        library.target = target  # It comes with a triple of its own, which fits any GPU.
        module.link(library, only_needed=True)
        ll.optimize(module, ll.passes.Internalize([kernel.name]))
    # For this target, the pipeline also answers libdevice's questions to `__nvvm_reflect`.
    ll.optimize(module, level=3)
    return target.emit_assembly(module)


class NoGPU(Exception):
    """This machine cannot run a kernel."""


def open_driver() -> Any:
    """Return the bindings of CUDA's driver API, ready for use."""
    try:
        cuda = importlib.import_module("cuda.bindings.driver")
    except ImportError:
        raise NoGPU("NVIDIA's bindings are missing; pip install cuda-bindings") from None
    try:
        checked(cuda.cuInit(0))
    except RuntimeError as error:  # The bindings raise this too, where there is no driver.
        raise NoGPU(f"CUDA found no GPU that it can use: {error}") from None
    return cuda


def checked(returned: tuple[Any, ...]) -> Any:
    """Each call of the bindings returns a status, and then its result if it has one."""
    status, *results = returned
    if status.value != 0:
        raise RuntimeError(status.name)
    return results[0] if results else None


def launch(ptx: str, numbers: Iterable[float]) -> list[float]:
    """Run the kernel over the numbers on the first GPU. The driver compiles the PTX for it."""
    cuda, host = open_driver(), array("f", numbers)
    if not host:
        return []
    size, blocks = len(host) * host.itemsize, math.ceil(len(host) / THREADS_PER_BLOCK)
    with ExitStack() as cleanup:
        device = checked(cuda.cuDeviceGet(0))
        context = checked(cuda.cuDevicePrimaryCtxRetain(device))
        cleanup.callback(cuda.cuDevicePrimaryCtxRelease, device)
        checked(cuda.cuCtxSetCurrent(context))
        module = checked(cuda.cuModuleLoadData(ptx.encode() + b"\0"))
        cleanup.callback(cuda.cuModuleUnload, module)
        kernel = checked(cuda.cuModuleGetFunction(module, b"sigmoid"))
        memory = checked(cuda.cuMemAlloc(size))
        cleanup.callback(cuda.cuMemFree, memory)

        checked(cuda.cuMemcpyHtoD(memory, host, size))
        grid, block = (blocks, 1, 1), (THREADS_PER_BLOCK, 1, 1)
        arguments = (int(memory), len(host)), (ctypes.c_void_p, ctypes.c_uint)
        # The zeros ask for no shared memory, the default stream and no extra options.
        checked(cuda.cuLaunchKernel(kernel, *grid, *block, 0, 0, arguments, 0))
        checked(cuda.cuCtxSynchronize())
        checked(cuda.cuMemcpyDtoH(host, memory, size))
    return host.tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description="Build a GPU kernel, and launch it.")
    parser.add_argument("--ptx", action="store_true", help="only print the PTX")
    parser.add_argument("--no-libdevice", action="store_true", help="do without libdevice")
    parser.add_argument("--arch", default="sm_75", help="the oldest GPU that the PTX runs on")
    options = parser.parse_args()

    try:
        ptx = build_ptx(options.arch, None if options.no_libdevice else find_libdevice())
    except ll.Error as error:
        sys.exit(f"error: {error}")
    if options.ptx:
        print(ptx)
        return
    numbers = [-2.0, -1.0, 0.0, 1.0, 2.0]
    try:
        results = launch(ptx, numbers)
    except NoGPU as reason:
        print(ptx)
        print(f"The kernel did not run: {reason}", file=sys.stderr)
        return
    for x, y in zip(numbers, results, strict=True):
        print(f"sigmoid({x:g}) = {y:.4f}")


if __name__ == "__main__":
    main()
