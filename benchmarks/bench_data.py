"""Whole modules to data and back, against llvmlite's walk over the same module."""

import tracemalloc
from collections.abc import Callable, Iterator

import llvmlite.binding as llvmlite

import llforge as ll

from .harness import Figure, fastest, large_bitcode, times


def walk(module: llvmlite.ModuleRef) -> None:
    for function in module.functions:
        for block in function.blocks:
            for instruction in block.instructions:
                _ = instruction.opcode, list(instruction.operands)


def repeated(module: ll.Module, copies: int) -> ll.Module:
    """Link copies of a module whose definitions have names of their own."""
    whole = module.clone()
    for number in range(1, copies):
        with module.clone() as copy:
            for symbol in [*copy.functions, *copy.globals, *copy.aliases]:
                if not symbol.is_declaration and not symbol.name.startswith("llvm."):
                    symbol.name += f".copy{number}"
                    if comdat := getattr(symbol, "comdat", None):
                        symbol.comdat = comdat.replace(name=f"{comdat.name}.copy{number}")
                    if symbol.linkage == "linkonce_odr":
                        symbol.linkage = "weak_odr"  # The linker would drop the unused ones.
            whole.link(copy)
    return whole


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


def measure() -> Iterator[Figure]:
    module, theirs = ll.parse(large_bitcode()), llvmlite.parse_bitcode(large_bitcode())
    data = ll.to_data(module)
    reading, building, walking = fastest(
        lambda: ll.to_data(module), lambda: ll.from_data(data), lambda: walk(theirs), rounds=3
    )
    for name, ours in (("to_data", reading), ("from_data", building)):
        work = f"`{name}` of the large module, against llvmlite's walk of it"
        yield Figure(work, walking / ours, "times as fast", times(ours, walking), least=1)

    tenfold = repeated(module, 10)
    yield from growth("to_data", lambda: ll.to_data(module), lambda: ll.to_data(tenfold))
    tenfold_data = ll.to_data(tenfold)
    yield from growth("from_data", lambda: ll.from_data(data), lambda: ll.from_data(tenfold_data))
