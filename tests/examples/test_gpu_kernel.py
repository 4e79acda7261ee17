import math
import shutil
import subprocess
import sys

import pytest

from examples import gpu_kernel
from tests.support.corpus import ROOT


@pytest.fixture(scope="module", params=["with libdevice", "without"])
def libdevice(request):
    if request.param == "without":
        return None
    return gpu_kernel.find_libdevice() or pytest.skip("needs CUDA's libdevice")


@pytest.fixture(scope="module")
def ptx(libdevice):
    return gpu_kernel.build_ptx("sm_75", libdevice)


def why_no_gpu():
    try:
        gpu_kernel.open_driver()
    except gpu_kernel.NoGPU as reason:
        return str(reason)
    return None


def run_example(*arguments):
    command = [sys.executable, ROOT / "examples" / "gpu_kernel.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


def test_the_ptx_is_one_kernel_that_needs_nothing(ptx, libdevice):
    for part in (".target sm_75", "%ctaid.x", "%ntid.x", "%tid.x", "ld.global", "st.global"):
        assert part in ptx
    assert ptx.count(".entry") == ptx.count(".visible .entry sigmoid(") == 1
    for part in (".func", ".extern", "call", "__nv"):
        assert part not in ptx
    # Both end in the GPU's power of two, but libdevice first reduces the argument.
    assert ("ex2.approx" in ptx, "fma" in ptx) == (True, bool(libdevice))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs CUDA's ptxas")
@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_ptxas_accepts_it(ptx, arch, tmp_path):
    (tmp_path / "kernel.ptx").write_text(ptx)
    command = ["ptxas", f"-arch={arch}", "kernel.ptx", "-o", "kernel.cubin"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert b".text.sigmoid" in (tmp_path / "kernel.cubin").read_bytes()


def test_it_runs_on_a_gpu(ptx):
    if reason := why_no_gpu():
        pytest.skip(reason)
    numbers = [n / 64 for n in range(-500, 500)]  # Several blocks, the last of them not full.
    expected = [1 / (1 + math.exp(-x)) for x in numbers]
    assert gpu_kernel.launch(ptx, numbers) == pytest.approx(expected, rel=1e-5)


def test_the_command_runs_it_or_says_why_not():
    done = run_example("--no-libdevice")
    assert done.returncode == 0, done.stderr
    if reason := why_no_gpu():
        assert done.stdout == gpu_kernel.build_ptx("sm_75", None) + "\n"
        assert done.stderr == f"The kernel did not run: {reason}\n"
    else:
        assert "sigmoid(1) = 0.7311" in done.stdout


def test_an_unknown_gpu_is_an_error():
    done = run_example("--ptx", "--arch", "sm_7")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: ")
    assert "sm_7" in done.stderr


@pytest.mark.parametrize("folder", ["toolkit", "site/nvidia/cu13", "site/nvidia/cuda_nvcc"])
def test_libdevice_is_found_in_a_toolkit_or_a_wheel(folder, tmp_path, monkeypatch):
    path = tmp_path / folder / "nvvm" / "libdevice" / "libdevice.10.bc"
    path.parent.mkdir(parents=True)
    path.touch()
    for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"):
        monkeypatch.setenv(name, str(tmp_path / "toolkit"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    assert gpu_kernel.find_libdevice() == path
