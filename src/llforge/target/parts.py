"""Splitting a module into parts that are compiled one by one."""

from __future__ import annotations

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
    size: int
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
    tag = tag_of(bitcode)
    functions = sorted(separable_functions(module, tag), key=lambda f: -f.size)
    total = sum(function.size for function in functions)
    count = max(min(total // _INSTRUCTIONS_PER_PART, len(functions), _MOST_PARTS), 1)
    groups: list[list[int]] = [[] for _ in range(count)]
    loads = [0] * count
    for function in functions:
        lightest = loads.index(min(loads))
        groups[lightest].append(function.position)
        loads[lightest] += function.size
    # The first part is the rest, so it lists what the others take.
    groups[0] = [position for group in groups[1:] for position in group]
    anchors = [f"{private_prefix(tag)}part{n}" if count > 1 else "" for n in range(count)]
    reads_all = _core.takes_block_addresses(module)
    return [
        _core.Part(
            tag=tag,
            is_rest=index == 0,
            functions=tuple(group),
            anchor=anchors[index],
            next_anchor=anchors[index - 1],
            reads_all=reads_all,
        )
        for index, group in enumerate(groups)
    ]
