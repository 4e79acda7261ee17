"""llforge, llvmlite and llvm-nanobind on the same work, with LLVM's C++ or tools as the limit.

Each runs in a process of its own, so that its peak memory is its own, and they take turns.
"""

import importlib.util
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import llforge as ll
from benchmarks.harness import Figure, large_bitcode, tenfold_bitcode
from build_backend import toolchain
from tests.support.tools import path_of

LIBRARIES = ["llforge", "llvmlite"] + ["nanobind"] * bool(importlib.util.find_spec("llvm"))
ROUNDS = 3


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int = 0

    def __str__(self):
        peak = f", {self.peak_bytes / 1e6:.0f} MB" if self.peak_bytes else ""
        return (
            f"{self.seconds * 1000:.3g} ms{peak}"
            if round(self.seconds, 3) < 1
            else f"{self.seconds:.3g} s{peak}"
        )


def reported_by(*command):
    def run():
        seconds, peak = subprocess.check_output(list(map(str, command))).split()
        return Cost(float(seconds), int(peak))

    return run


def wall_time_of(*command):
    def run():
        start = time.perf_counter()
        subprocess.run(command, check=True)
        return Cost(time.perf_counter() - start)

    return run


def race(contenders, rounds=ROUNDS):
    laps = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {name: min(lap[name] for lap in laps) for name in contenders}


def libraries(work, argument, repeats, names=LIBRARIES):
    command = [sys.executable, "-m", "benchmarks.contenders"]
    return {name: reported_by(*command, name, work, argument, repeats) for name in names}


def against_llvmlite(work, costs, least):
    ratio = costs["llvmlite"].seconds / costs["llforge"].seconds
    detail = "; ".join(f"{name} {cost}" for name, cost in costs.items())
    speeds = {name: costs["llvmlite"].seconds / cost.seconds for name, cost in costs.items()}
    return Figure(work, ratio, "times llvmlite's speed", detail, least, speeds=speeds)


def against_nanobind(costs):
    if "nanobind" in costs:
        ratio = costs["llforge"].seconds / costs["nanobind"].seconds
        yield Figure("The same, against llvm-nanobind", ratio, "times as long", most=1)


def compile_limit(folder):
    llvm = toolchain.find()
    compiler = f"{llvm.compiler_stem}-g++" if llvm.compiler_stem else "c++"
    flags = llvm.query("--cxxflags").split() + llvm.query("--ldflags").split()
    source, program = Path(__file__).parent / "contenders" / "limit.cpp", folder / "limit"
    subprocess.run(
        [compiler, "-O2", source, *flags, *llvm.query("--libs").split(), "-o", program], check=True
    )
    return program


def growth(small, large, most=None):
    ratios = {name: large[name].seconds / small[name].seconds for name in small}
    detail = "; ".join(f"{name} {ratios[name]:.3g} times, {large[name]}" for name in small)
    return Figure(
        "The same at ten times the size", ratios["llforge"], "times as long", detail, most=most
    )


def save(bitcode, path):
    """Beside it goes a copy for LLVM 21, which lacks an attribute and has other lifetimes."""
    path.write_bytes(bitcode)
    module = ll.parse(bitcode)
    for function in module.functions:
        function.attributes.discard("nocreateundeforpoison")
        if function.name.startswith("llvm.lifetime."):
            for marker in (*function.users, function):
                marker.erase()
    module.save(f"{path}.21.bc")
    return path


def building(limit):
    small = race(libraries("build", 100_000, 4) | {"C++": reported_by(limit, "build", 100_000, 4)})
    yield against_llvmlite("Build and verify 100,000 instructions", small, 20)
    ratio = small["llforge"].seconds / small["C++"].seconds
    yield Figure("The same, against C++", ratio, "times as long", most=2.5)
    yield from against_nanobind(small)

    quick = [name for name in LIBRARIES if name != "llvmlite"]
    large = race(
        libraries("build", 1_000_000, 2, quick) | {"C++": reported_by(limit, "build", 1_000_000, 2)}
    )
    large |= race(libraries("build", 1_000_000, 1, ["llvmlite"]), rounds=1)
    yield growth(small, large, most=12)
    yield Figure("Peak memory for that million", large["llforge"].peak_bytes / 1e6, "MB", most=250)


def reading(limit, large, tenfold):
    for title, work, least in [("Walk the large module", "walk", 15), ("Load it", "load", 0.4)]:
        costs = race(libraries(work, large, 3) | {"C++": reported_by(limit, work, large, 3)})
        yield against_llvmlite(title, costs, least)
        yield from against_nanobind(costs) if work == "walk" else ()
        contenders = libraries(work, tenfold, 1) | {"C++": reported_by(limit, work, tenfold, 1)}
        yield growth(costs, race(contenders, rounds=2))


def compiling(large, tenfold):
    opt, llc = (shlex.quote(str(path_of(tool))) for tool in ("opt", "llc"))
    script = f'{opt} -O2 "$0" | {llc} -O2 -mcpu=native -filetype=obj -o {os.devnull}'

    def contenders(path):
        tools = {"opt and llc": wall_time_of("sh", "-c", script, path)}
        return libraries("to_machine_code", path, 1) | tools

    costs = race(contenders(large))
    yield against_llvmlite("Take it through O2 to machine code", costs, 1.9)
    yield growth(costs, race(contenders(tenfold), rounds=1))


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        limit = compile_limit(folder)
        modules = (
            save(large_bitcode(), folder / "large.bc"),
            save(tenfold_bitcode(), folder / "tenfold.bc"),
        )
        yield from building(limit)
        yield from reading(limit, *modules)
        yield from compiling(*modules)
    yield against_llvmlite(
        "Call a JIT function a million times", race(libraries("call", 10**6, 3)), 7
    )
    waves = race(libraries("call_wave", 10**6, 3, ["llforge", "llvmlite"]))
    yield against_llvmlite("The same with `sqrt` and `sin`", waves, 7)._replace(speeds=None)
    yield against_llvmlite(
        "Tiny function, text to first call", race(libraries("tiny", 0, 200)), 1.3
    )
    yield against_llvmlite(
        "The same with `isolate=False`", race(libraries("tiny_in_process", 0, 200)), 1
    )
    script = "from benchmarks.contenders.with_{} import compile_tiny; compile_tiny()(2, 3)"
    cold = {name: wall_time_of(sys.executable, "-c", script.format(name)) for name in LIBRARIES}
    yield against_llvmlite("The same as a whole script, cold", race(cold, rounds=15), 1)
