"""A profiler: it instruments clang's output, runs it, and prints how often each line was reached.

clang -g -c -emit-llvm program.c && python examples/profiler.py program.bc
"""

import ctypes
import sys
from collections import Counter
from pathlib import Path

import llforge as ll
from llforge import i64

COUNTERS = "__profile_counters"
Line = tuple[Path, int]


def source_lines(block: ll.Block) -> set[Line]:
    """Return the lines that a block's code stems from. A bare jump belongs to none."""
    code = [inst for inst in block.instructions if inst.opcode != "br" or len(inst.operands) > 1]
    locations = [inst.location for inst in code]
    return {(Path(at.directory, at.file), at.line) for at in locations if at and at.line}


def instrument(module: ll.Module) -> list[set[Line]]:
    """Give each block a counter. Return, for each counter, the lines of its block."""
    lines: list[set[Line]] = []

    @ll.module_pass
    def count_blocks(module: ll.Module) -> None:
        blocks = [
            block
            for function in module.functions
            for block in function.blocks
            if source_lines(block)
        ]
        table, one = ll.ArrayType(i64, len(blocks)), ll.const(i64, 1)
        counters = module.add_global(COUNTERS, table, [0] * len(blocks))
        for index, block in enumerate(blocks):
            lines.append(source_lines(block))
            first = next(i for i in block.instructions if i.opcode not in ("phi", "landingpad"))
            b = ll.Builder.before(first)
            b.atomicrmw("add", b.gep(i64, counters, [index]), one, ordering="monotonic")
        # A function that clang found to be free of effects has one now.
        for function in {block.function for block in blocks}:
            function.drop_inferred_attributes()

    ll.optimize(module, count_blocks, ll.passes.Default(2))
    return lines


def profile(module: ll.Module) -> dict[Line, int]:
    """Run `main`. A line's count is that of the busiest block with code from it."""
    lines = instrument(module)
    jit = ll.JIT()
    jit.add(module)
    argv = (ctypes.c_char_p * 2)(b"program", None)
    arguments = [1, ctypes.addressof(argv), None]
    jit["main"](*arguments[: len(module.functions["main"].args)])

    counts = Counter[Line]()
    counters = (ctypes.c_uint64 * len(lines)).from_address(jit.address(COUNTERS))
    for block_lines, count in zip(lines, counters, strict=True):
        for line in block_lines:
            counts[line] = max(counts[line], count)
    return counts


def main(path: str) -> None:
    counts = profile(ll.load(path))
    if not counts:
        sys.exit(f"{path} has no debug info; compile it with -g")
    for source in sorted({source for source, _ in counts}):
        print(f"{source}:")
        text = source.read_text(errors="replace").splitlines() if source.is_file() else []
        numbers = {number for file, number in counts if file == source}
        for number in sorted(numbers.union(range(1, len(text) + 1))):
            line = text[number - 1] if number <= len(text) else ""
            print(f"{counts.get((source, number), ''):>10} {number:>5}  {line}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
