"""Optimising the large module, against `opt`."""

import tempfile
from pathlib import Path

import llforge as ll
from benchmarks.harness import Figure, fastest, large_bitcode, times
from tests.support.tools import run_tool


def measure():
    with tempfile.TemporaryDirectory() as directory:
        source, result = Path(directory, "large.bc"), Path(directory, "optimised.bc")
        source.write_bytes(large_bitcode())

        def with_llforge():
            module = ll.load(source, isolate=False)  # As `opt` reads it.
            ll.optimize(module, level=2)
            module.save(result)

        def with_opt():
            run_tool("opt", "-passes=default<O2>", source, "-o", result)

        ours, theirs = fastest(with_llforge, with_opt, rounds=3)
    yield Figure(
        "Read, optimise at O2 and write the large module",
        ours / theirs,
        "times opt's time",
        times(ours, theirs),
        most=1.1,
    )
