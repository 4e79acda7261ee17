"""What the benchmarks share. Each compares two things in one run, and reports their ratio."""

import gc
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llforge as ll
from tests.support.tools import run_tool

# About 74,000 instructions in 3,600 functions: the standard library's regular expressions, twice.
_LARGE_SOURCE = Path(__file__).with_name("large_module.cpp")


class Figure(NamedTuple):
    """One measurement: `value` should be at least `least` and at most `most`, where given."""

    work: str
    value: float
    unit: str
    detail: str = ""
    least: float | None = None
    most: float | None = None
    speeds: dict[str, float] | None = None
    """For the chart: how many times as fast as llvmlite each contender is."""

    @property
    def meets_goal(self) -> bool:
        return (self.least or 0) <= self.value <= (self.most or float("inf"))


def fastest(*contenders: Callable[[], object], rounds: int = 5) -> list[float]:
    """Run the contenders in turn, `rounds` times over, and return the best time of each."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            gc.collect()
            start = time.perf_counter()
            result = contender()
            best[index] = min(best[index], time.perf_counter() - start)
            del result  # Freed outside the timed span.
    return best


def times(ours: float, theirs: float) -> str:
    """Describe a pair of times, for a figure's detail."""
    return f"{ours * 1000:.4g} ms against {theirs * 1000:.4g} ms"


def _compile_large(*extra_flags: str) -> bytes:
    flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", *extra_flags]
    return run_tool("clang++", *flags, _LARGE_SOURCE, "-o", "-")


@cache
def large_bitcode() -> bytes:
    """Return the large module, as clang makes it before any pass has run."""
    return _compile_large()


@cache
def large_bitcode_with_debug_info() -> bytes:
    """Return the large module, compiled with `-g`."""
    return _compile_large("-g")


@cache
def tenfold_bitcode() -> bytes:
    """Return ten copies of the large module in one, whose definitions have names of their own."""
    whole = ll.parse(large_bitcode())
    for number in range(1, 10):
        with ll.parse(large_bitcode()) as copy:
            for symbol in [*copy.functions, *copy.globals, *copy.aliases]:
                if not symbol.is_declaration and not symbol.name.startswith("llvm."):
                    symbol.name += f".copy{number}"
                    if comdat := getattr(symbol, "comdat", None):
                        symbol.comdat = comdat.replace(name=f"{comdat.name}.copy{number}")
            whole.link(copy)
    return whole.to_bitcode()
