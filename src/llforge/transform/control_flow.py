"""Transformations of blocks and edges."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar, cast

from .. import _core
from ..ir import Block, Function, Value
from .checks import needs_valid_ir, one_or_more

if TYPE_CHECKING:
    V = TypeVar("V", bound=Value)

    class Copies(Mapping[Value, Value]):
        """Tells a type checker that a copy is of its original's class."""

        def __getitem__(self, original: V) -> V: ...


@needs_valid_ir
def split_edge(source: Block, target: Block) -> Block:
    """Put a new block on the edge from `source` to `target`, and return it.

    The block only branches to `target`, and takes all the cases of a `switch` that led there. On
    the edge to a landing pad it begins with a `landingpad`. The other invokes that unwound there
    then share a second new block, and a phi takes the place of the old pad.

    Raises `TransformError` for an `indirectbr`, and for the pads of Windows and WebAssembly.

    Examples:
        >>> m = ll.parse("define void @f() { a: br label %b  b: ret void }")
        >>> a, b = m.functions["f"].blocks
        >>> ll.transform.split_edge(a, b).name
        'a.to.b'
    """
    return _core.split_edge(source, target)


@needs_valid_ir
def merge_into_predecessor(block: Block) -> Block:
    """Append a block to its only predecessor, which must lead nowhere else. Returns that one."""
    return _core.merge_into_predecessor(block)


@needs_valid_ir
def remove_unreachable_blocks(function: Function) -> int:
    """Erase the blocks to which no path leads from the entry, and return how many they were."""
    return _core.remove_unreachable_blocks(function)


@needs_valid_ir
def clone_blocks(blocks: Iterable[Block]) -> Copies:
    """Add copies of some blocks to their function, and map each block and instruction to its copy.

    The copies refer to each other as the originals do, and the phis that they lead to get entries
    for them. Nothing leads to the copies yet, so their phis have no entries for other blocks. Once
    you have sent an edge there, an `SSAUpdater` repairs the uses that either version can reach.
    """
    return cast("Copies", _core.clone_blocks(one_or_more(blocks, Block, "blocks")))
