"""Whole modules to data and JSON and back, against llvmlite's walk and LLVM's own text."""

import tracemalloc
from collections.abc import Callable, Iterator

import llvmlite.binding as llvmlite

import llforge as ll

from .harness import (
    Figure,
    fastest,
    large_bitcode,
    large_bitcode_with_debug_info,
    tenfold_bitcode,
    times,
)


def walk(module: llvmlite.ModuleRef) -> None:
    for function in module.functions:
        for block in function.blocks:
            for instruction in block.instructions:
                _ = instruction.opcode, list(instruction.operands)


def peak_memory(work: Callable[[], object]) -> int:
    """Return the most that Python's objects take at once; LLVM's own memory is not counted."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growth(name: str, small: Callable[[], object], large: Callable[[], object]) -> Iterator[Figure]:
    ours, base = fastest(large, small, rounds=3)
    work = f"`{name}` of ten times the module"
    yield Figure(f"{work}: time", ours / base, "times as long", times(ours, base), most=12)
    ours, base = peak_memory(large), peak_memory(small)
    detail = f"{ours / 1e6:.0f} MB against {base / 1e6:.0f} MB of Python objects"
    yield Figure(f"{work}: memory", ours / base, "times as much", detail, most=12)


def against_text() -> Figure:
    module = ll.parse(large_bitcode_with_debug_info())
    # In one span, so that each step also pays for the garbage collection that the last put off.
    ours, text = fastest(
        lambda: ll.from_data(ll.from_json(ll.to_json(ll.to_data(module)))),
        lambda: ll.parse(str(module), isolate=False),
        rounds=3,
    )
    work = "The large module with debug info to JSON and back, against printing and parsing it"
    return Figure(work, ours / text, "times as long", times(ours, text), most=4)


def measure() -> Iterator[Figure]:
    yield against_text()

    module, theirs = ll.parse(large_bitcode()), llvmlite.parse_bitcode(large_bitcode())
    data = ll.to_data(module)
    reading, building, walking = fastest(
        lambda: ll.to_data(module), lambda: ll.from_data(data), lambda: walk(theirs), rounds=3
    )
    for name, ours in (("to_data", reading), ("from_data", building)):
        work = f"`{name}` of the large module, against llvmlite's walk of it"
        yield Figure(work, walking / ours, "times as fast", times(ours, walking), least=1)

    tenfold = ll.parse(tenfold_bitcode())
    yield from growth("to_data", lambda: ll.to_data(module), lambda: ll.to_data(tenfold))
    tenfold_data = ll.to_data(tenfold)
    yield from growth("from_data", lambda: ll.from_data(data), lambda: ll.from_data(tenfold_data))
