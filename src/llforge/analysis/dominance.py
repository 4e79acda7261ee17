"""Dominators and post-dominators."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from .. import _core
from ..errors import OperandError, describe
from ..ir import Argument, Block, Function, Instruction
from .drawing import Arrow, Box, Graph
from .subject import Current, as_function

__all__ = ["DominatorTree", "dominators", "post_dominators"]


class _Tree:
    def __init__(self, function: Function, post: bool) -> None:
        self.function, self.post = function, post
        self.parents = dict(_core.dominator_tree(function, post))
        self.children: dict[Block | None, list[Block]] = {}
        for block, parent in self.parents.items():
            self.children.setdefault(parent, []).append(block)

    @cached_property
    def frontiers(self) -> dict[Block, dict[Block, None]]:
        found: dict[Block, dict[Block, None]] = {block: {} for block in self.parents}
        for join, parent in self.parents.items():
            for source in join.successors if self.post else join.predecessors:
                runner: Block | None = source if source in self.parents else None
                while runner is not None and runner != parent and join not in found[runner]:
                    found[runner][join] = None
                    runner = self.parents[runner]
        return found


class DominatorTree(Graph):
    """The dominators or post-dominators of a function's blocks. It follows edits."""

    __slots__ = ("_function", "_post", "_tree")

    def __init__(self, function: Function, *, post: bool = False) -> None:
        self._function, self._post = as_function(function), post
        self._tree = Current(function, lambda: _Tree(function, post))

    def dominates(self, a: Block | Instruction | Argument, b: Block | Instruction) -> bool:
        """Whether each path from the entry to `b` passes `a`; for post-dominators, from `b` out.

        Everything dominates itself, and what cannot be reached. A block stands for its start. An
        `invoke` dominates only along its normal edge, where it has a result.
        """
        return _core.dominates(self._function, self._post, a, b)

    def strictly_dominates(self, a: Block | Instruction | Argument, b: Block | Instruction) -> bool:
        """Whether `a` dominates `b` and is not `b`."""
        return self.dominates(a, b) and a != b

    def immediate_dominator(self, block: Block) -> Block | None:
        """Return the parent in the tree; None for a root, and for a block that is not in it."""
        return self._tree.get().parents.get(self._own(block))

    def children(self, block: Block) -> tuple[Block, ...]:
        """Return the blocks whose immediate dominator is `block`."""
        return tuple(self._tree.get().children.get(self._own(block), ()))

    def frontier(self, block: Block) -> tuple[Block, ...]:
        """Return the blocks where the dominance of `block` ends.

        Phis for its values belong there. For post-dominators, these are the blocks whose branches
        decide whether it runs.
        """
        return tuple(self._tree.get().frontiers.get(self._own(block), ()))

    @property
    def roots(self) -> tuple[Block, ...]:
        """The entry; for post-dominators, the blocks that no other post-dominates."""
        return tuple(self._tree.get().children[None])

    @property
    def edges(self) -> tuple[tuple[Block, Block], ...]:
        """Each pair of an immediate dominator and its child."""
        parents = self._tree.get().parents
        return tuple((parent, block) for block, parent in parents.items() if parent is not None)

    def __contains__(self, block: object) -> bool:
        """Whether `block` is in the tree; among dominators, whether it can be reached."""
        return isinstance(block, Block) and block in self._tree.get().parents

    def _own(self, block: Block) -> Block:
        if not isinstance(block, Block) or block.function != self._function:
            raise OperandError(f"expected a block of @{self._function.name}, not {describe(block)}")
        return block

    def _picture(self) -> tuple[str, list[Box], Iterable[Arrow]]:
        parents = self._tree.get().parents
        return (
            f"{'post-' * self._post}dominators of {_core.print_reference(self._function)}",
            [Box(block, _core.print_reference(block)) for block in parents],
            [Arrow(*edge) for edge in self.edges],
        )

    def __repr__(self) -> str:
        return f"<DominatorTree of {self._function!r}{', post' * self._post}>"


def dominators(function: Function) -> DominatorTree:
    """Return the dominator tree of a function, which must be valid."""
    return DominatorTree(function)


def post_dominators(function: Function) -> DominatorTree:
    """Return the post-dominator tree of a function, which must be valid."""
    return DominatorTree(function, post=True)
