"""The example decorator against numba, which must be importable."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numba
import numpy as np

from benchmarks import numeric_kernels
from benchmarks.harness import Figure, fastest, times
from examples.numeric import compiled

_WORK = {"mandelbrot": "Mandelbrot set", "matrix_product": "Matrix product"}
_SIZE = 400


def _first_result(decorator: str, kernel: str) -> None:
    """Start Python, import the compiler, compile the kernel and run it on a small input."""
    script = (
        f"from benchmarks.numeric_kernels import arguments, {kernel}; "
        f"from {decorator} as compiled; compiled({kernel})(*arguments({kernel}, 8))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])


def measure():
    for kernel, work in _WORK.items():
        function = getattr(numeric_kernels, kernel)
        contenders = compiled(function), numba.njit(function)
        ours, theirs = (numeric_kernels.arguments(function, _SIZE) for _ in contenders)
        for contender, args in zip(contenders, (ours, theirs), strict=True):
            contender(*args)
        np.testing.assert_equal(ours, theirs)
        # Both are timed on the same arrays, since their alignment affects the speed.
        runs = [partial(contender, *args) for contender in contenders]
        ours, theirs = fastest(*runs, rounds=25)
        yield Figure(
            f"{work}: run", ours / theirs, "of numba's time", times(ours, theirs), most=1.1
        )

        ours, theirs = fastest(
            partial(_first_result, "examples.numeric import compiled", kernel),
            partial(_first_result, "numba import njit", kernel),
            rounds=3,
        )
        detail = times(ours, theirs)
        yield Figure(f"{work}: first result", ours / theirs, "of numba's time", detail, most=1)
