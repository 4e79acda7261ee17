"""Work that is spread over the cores, and large constants."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import llforge as ll
from benchmarks.harness import Figure, fastest, large_bitcode, times
from tests.support.corpus import corpus_files


def optimise(module):
    return ll.optimize(module).changed


def archive():
    module, target = ll.parse(large_bitcode()), ll.Target()
    ll.optimize(module)
    with tempfile.TemporaryDirectory() as folder:
        in_parts, whole = fastest(
            lambda: target.emit_archive(module, Path(folder, "large.a")),
            lambda: target.emit_object(module, Path(folder, "large.o")),
            rounds=3,
        )
    work = "`emit_archive` against `emit_object`"
    return Figure(work, whole / in_parts, "times as fast", times(in_parts, whole), least=1.5)


def peak_of_batch(paths):
    """The parent's, in megabytes."""
    script = """
import sys, llforge as ll
for result in ll.batch.map(lambda module: len(module.functions), map(str.strip, sys.stdin)):
    pass
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    command, lines = [sys.executable, "-c", script], "\n".join(map(str, paths))
    return (
        int(subprocess.run(command, input=lines, text=True, capture_output=True, check=True).stdout)
        / 1000
    )


def batch():
    with warnings.catch_warnings(action="ignore"):
        # LLVM's own O2 fails on a few files, and would end the plain loop.
        paths = [r.path for r in ll.batch.map(optimise, corpus_files("valid")) if r.error is None]
        by_size = sorted(paths, key=lambda path: -path.stat().st_size)
        by_name, largest_first, plain = fastest(
            lambda: list(ll.batch.map(optimise, paths)),
            lambda: list(ll.batch.map(optimise, by_size)),
            lambda: [optimise(ll.load(path)) for path in paths],
        )
    for work, spread in [
        (f"`batch.map` of O2 over {len(paths):,} files, against a loop", by_name),
        ("The same with the largest files first", largest_first),
    ]:
        yield Figure(work, plain / spread, "times as fast", times(spread, plain), least=1.7)
    few, many = peak_of_batch(paths[:500]), peak_of_batch(paths[:500] * 10)
    detail = f"{many:.0f} MB against {few:.0f} MB"
    yield Figure("Its memory at ten times the files", many / few, "times as much", detail, most=1.1)


def measure():
    table, type = np.arange(1_000_000.0), ll.ArrayType(ll.f64, 1_000_000)
    (seconds,) = fastest(lambda: ll.Module().add_global("table", type, ll.const(type, table)))
    yield Figure("A global of a million doubles from NumPy", seconds * 1000, "ms")
    yield archive()
    if corpus_files("valid"):
        yield from batch()
