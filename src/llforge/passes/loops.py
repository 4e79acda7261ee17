"""Passes that work on loops, and the vectorisers."""

from __future__ import annotations

from typing import Literal

from msgspec import field

from .spec import Count, Pass
from .tree import Node

__all__ = [
    "LCSSA",
    "LICM",
    "IndVars",
    "LoopDeletion",
    "LoopIdiom",
    "LoopInstSimplify",
    "LoopReduce",
    "LoopRotate",
    "LoopUnroll",
    "LoopVectorize",
    "SLPVectorizer",
    "SimpleLoopUnswitch",
]


class IndVars(Pass, frozen=True):
    """Simplify and widen induction variables, and compute their final values."""

    _name = "indvars"


class LCSSA(Pass, frozen=True):
    """Route each value that leaves a loop through a phi at its exit."""

    _name = "lcssa"


class LoopDeletion(Pass, frozen=True):
    """Delete finite loops that have no effect."""

    _name = "loop-deletion"


class LoopIdiom(Pass, frozen=True):
    """Replace loops by `memset`, `memcpy` and the like."""

    _name = "loop-idiom"


class LoopInstSimplify(Pass, frozen=True):
    """Do as `InstSimplify` does, inside loops."""

    _name = "loop-instsimplify"


class LoopReduce(Pass, frozen=True):
    """Rewrite induction variables to suit the target's addressing modes."""

    _name = "loop-reduce"


class SLPVectorizer(Pass, frozen=True):
    """Join similar scalar operations in straight-line code into vector operations."""

    _name = "slp-vectorizer"


class LICM(Pass, frozen=True, kw_only=True):
    """Move invariant code out of loops; with `speculation`, also code that might not have run."""

    _name = "licm"
    speculation: bool = field(default=True, name="allowspeculation")


class LoopRotate(Pass, frozen=True, kw_only=True):
    """Move a loop's test to its bottom, which mostly takes `header_duplication`."""

    _name = "loop-rotate"
    header_duplication: bool = True


class LoopUnroll(Pass, frozen=True, kw_only=True):
    """Unroll loops. For an exact count, give a loop the metadata `llvm.loop.unroll.count`.

    A loop is unrolled fully if it has at most `full_unroll_max` turns and the result costs less
    than `threshold`, whose default follows from `level`. Otherwise it may be unrolled in part
    (`partial`), with a remainder loop for a count that is known only at `runtime`, or have its
    first turns peeled off (`peeling`).
    """

    _name = "loop-unroll"
    level: Literal[0, 1, 2, 3] = 2
    threshold: Count | None = None
    full_unroll_max: Count | None = None
    partial: bool | None = None
    runtime: bool | None = None
    peeling: bool | None = None

    def _nodes(self) -> tuple[Node, ...]:
        node = Node(self._written(self._name, f"O{self.level}", without=("level", "threshold")))
        if self.threshold is None:
            return (node,)
        return (Node(f"llforge-unroll<threshold={self.threshold}>", (node,)),)


class SimpleLoopUnswitch(Pass, frozen=True, kw_only=True):
    """Move branches on invariant conditions out of loops.

    The `trivial` ones leave the loop. The `nontrivial` ones take a copy of it, which is never made
    in a function that is marked `optsize`.
    """

    _name = "simple-loop-unswitch"
    trivial: bool = True
    nontrivial: bool = False


class LoopVectorize(Pass, frozen=True, kw_only=True):
    """Vectorise and interleave loops; either can be kept to the loops whose metadata forces it."""

    _name = "loop-vectorize"
    vectorize_forced_only: bool = False
    interleave_forced_only: bool = False
