"""Splitting a module into parts that are compiled one by one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .. import _core
from ..ir import Module

# Each part reads the module's declarations again, so small parts do not pay.
_INSTRUCTIONS_PER_PART = 4000
_MOST_PARTS = 16


class SeparableFunction(NamedTuple):
    """A function that can be compiled apart from the rest of its module."""

    position: int
    symbol: str
    is_weak: bool
    comdat: str | None
    can_wait: bool


def separable_functions(module: Module, tag: str) -> list[SeparableFunction]:
    """Return the functions that can stand alone; `tag` goes into the symbols of local ones."""
    return [SeparableFunction(*row) for row in _core.separable_functions(module, tag)]


def tag_of(bitcode: bytes) -> str:
    """Return a word that sets this module's shared locals apart from any other's."""
    import hashlib  # Slow to import.

    return hashlib.sha256(bitcode).hexdigest()[:16]


def private_prefix(tag: str) -> str:
    """Return how the names start under which the parts of a module share its locals."""
    return f"llforge.{tag}."


def archive_parts(module: Module, bitcode: bytes) -> list[_core.Part]:
    """Return parts of about one size, which depend on the module alone."""
    return cut_into_parts([_core.outline_of(module)], tag_of(bitcode))[0]


def cut_into_parts(outlines: Sequence[_core.Outline], tag: str) -> list[list[_core.Part]]:
    """Return the parts of each of several modules that are to be linked as one."""
    shares = [_share_out(each.functions, max(_MOST_PARTS // len(outlines), 1)) for each in outlines]
    count = sum(map(len, shares))
    anchors = [f"{private_prefix(tag)}part{n}" if count > 1 else "" for n in range(count)]
    numbers = iter(range(count))
    return [
        [
            _core.Part(
                tag=f"{tag}.g{group}" if len(outlines) > 1 else tag,
                is_rest=index == 0,
                functions=tuple(positions),
                anchor=anchors[number],
                next_anchor=anchors[number - 1],
                reads_all=outline.takes_block_addresses,
            )
            for (index, positions), number in zip(enumerate(own), numbers, strict=False)
        ]
        for group, (outline, own) in enumerate(zip(outlines, shares, strict=True))
    ]


def _share_out(functions: Sequence[tuple[int, int]], most: int) -> list[list[int]]:
    total = sum(size for _, size in functions)
    count = max(min(total // _INSTRUCTIONS_PER_PART, len(functions), most), 1)
    shares: list[list[int]] = [[] for _ in range(count)]
    loads = [0] * count
    for position, size in sorted(functions, key=lambda function: -function[1]):
        lightest = loads.index(min(loads))
        shares[lightest].append(position)
        loads[lightest] += size
    # The first part is the rest, so it lists what the others take.
    shares[0] = [position for share in shares[1:] for position in share]
    return shares
