"""Transformations of a whole module, at its size and at ten times that."""

import time
from contextlib import suppress

import llforge as ll
from benchmarks.harness import (
    Figure,
    large_bitcode,
    large_bitcode_with_debug_info,
    tenfold_bitcode,
    times,
)
from llforge import transform


def split_all_edges(module):
    for function in module.functions:
        for block in list(function.blocks):
            for target in dict.fromkeys(block.successors):
                transform.split_edge(block, target)


def inline_all_calls(module):
    """Callers come first, so that no body has grown before it is copied."""
    for function in reversed([*ll.analysis.call_graph(module)]):
        for call in list(function.find("call", "invoke")):
            with suppress(ll.TransformError):
                transform.inline(call)


def seconds(work, bitcode, rounds):
    def once():
        with ll.parse(bitcode, isolate=False) as module:
            start = time.perf_counter()
            work(module)
            return time.perf_counter() - start

    return min(once() for _ in range(rounds))


def measure():
    for title, work in (
        ("Splitting all edges", split_all_edges),
        ("Inlining all calls", inline_all_calls),
    ):
        small, large = seconds(work, large_bitcode(), 3), seconds(work, tenfold_bitcode(), 2)
        described = seconds(work, large_bitcode_with_debug_info(), 2)
        name = f"{title} of ten times the large module"
        yield Figure(name, large / small, "times as long", times(large, small), most=15)
        detail = times(described, small)
        yield Figure("The large module with debug info", described / small, "times as long", detail)
