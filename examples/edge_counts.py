"""Threads a context through a whole program, counts each edge there, and prints the busiest.

clang -g -c -emit-llvm program.c && python examples/edge_counts.py program.bc [ARGUMENT...]
"""

import ctypes
import sys
from contextlib import suppress
from typing import NamedTuple

import llforge as ll
from llforge import i64, ptr, transform


class Edge(NamedTuple):
    function: str
    source: str
    target: str


def place_of(inst: ll.Instruction) -> str | None:
    at = inst.location
    return f"{at.line}:{at.column}" if at and at.line else None


def start_of(block: ll.Block) -> str:
    return next(filter(None, map(place_of, block.instructions)), block.name or "?")


def builder_at(block: ll.Block) -> ll.Builder:
    b = ll.Builder()
    b.position_at_start(block)
    return b


def thread_context(module: ll.Module, current: ll.GlobalVariable) -> dict[ll.Function, ll.Value]:
    """Return the context as each function sees it. `main` gets it, and leaves it in `current`."""
    contexts: dict[ll.Function, ll.Value] = {}
    threaded = []
    for function in [f for f in module.functions if not f.is_declaration]:
        try:
            # The callers may have no context yet, so they get theirs below.
            function = transform.add_parameter(function, ptr, ll.Poison(ptr), "context")
            contexts[function] = function.args[-1]
            threaded.append(function)
        except ll.TransformError:  # As for one that is called through a pointer.
            contexts[function] = builder_at(function.entry).load(ptr, current)
    for function in threaded:
        for call in function.users:
            assert isinstance(call, ll.CallInstruction)
            call.operands[len(function.args) - 1] = contexts[call.function]
    main = module.functions["main"]
    builder_at(main.entry).store(main.args[-1], current)
    return contexts


def instrument(module: ll.Module) -> list[Edge]:
    """Count each edge in the table that `main` now takes last. Return the edges in its order."""
    edges: list[Edge] = []

    @ll.module_pass
    def count_edges(module: ll.Module) -> None:
        current = module.add_global("", ptr, ll.Null(ptr), linkage="internal")
        for function, context in thread_context(module, current).items():
            for source in list(function.blocks):
                assert source.terminator
                for target in dict.fromkeys(source.successors):
                    leaves_at = place_of(source.terminator) or start_of(source)
                    edge = Edge(ll.demangle(function.name), leaves_at, start_of(target))
                    with suppress(ll.TransformError):  # The edge of a computed goto stays whole.
                        b = builder_at(transform.split_edge(source, target))
                        counter = b.gep(i64, context, [len(edges)])
                        b.store(b.add(b.load(i64, counter), 1), counter)
                        edges.append(edge)
            function.drop_inferred_attributes()
        # Constructors run before `main` has a table to give.
        unread = ll.ArrayType(i64, len(edges))
        current.initializer = module.add_global("", unread, ll.Null(unread), linkage="internal")

    ll.optimize(module, count_edges, ll.passes.Default(1))
    return edges


def count(module: ll.Module, arguments: list[str]) -> list[tuple[int, Edge]]:
    """Run `main`, and return how often each edge was taken."""
    edges = instrument(module)
    counts = (ctypes.c_uint64 * len(edges))()
    argv = (ctypes.c_char_p * (len(arguments) + 1))(*map(str.encode, arguments))
    usual = [len(arguments), ctypes.addressof(argv), None][: len(module.functions["main"].args) - 1]
    with ll.JIT() as jit:
        jit.add(module)["main"](*usual, ctypes.addressof(counts))
        return list(zip(counts, edges, strict=True))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for taken, edge in sorted(count(ll.load(sys.argv[1]), sys.argv[1:]), reverse=True)[:20]:
        print(f"{taken:>12}  {edge.function}  {edge.source} -> {edge.target}")
