"""Passes that work on one function at a time."""

from __future__ import annotations

from msgspec import field

from .spec import Count, Pass
from .tree import Node

__all__ = [
    "ADCE",
    "DCE",
    "DSE",
    "GVN",
    "SCCP",
    "SROA",
    "BreakCriticalEdges",
    "CodeGenPrepare",
    "CorrelatedPropagation",
    "EarlyCSE",
    "InstCombine",
    "InstSimplify",
    "JumpThreading",
    "LowerAtomic",
    "LowerExpect",
    "LowerInvoke",
    "LowerSwitch",
    "Mem2Reg",
    "MemCpyOpt",
    "Reassociate",
    "Reg2Mem",
    "SimplifyCFG",
    "Sink",
    "TailCallElim",
]


class ADCE(Pass, frozen=True):
    """Delete all that is not proved live, dead cycles and branches included."""

    _name = "adce"


class DCE(Pass, frozen=True):
    """Delete instructions that have no use and no effect."""

    _name = "dce"


class DSE(Pass, frozen=True):
    """Delete stores that nothing reads."""

    _name = "dse"


class BreakCriticalEdges(Pass, frozen=True):
    """Split each edge that leaves a fork and enters a join."""

    _name = "break-crit-edges"


class CodeGenPrepare(Pass, frozen=True):
    """Reshape IR for the target's instruction selector, which sees one block at a time."""

    _name = "codegenprepare"


class CorrelatedPropagation(Pass, frozen=True):
    """Simplify with the value ranges that branches imply."""

    _name = "correlated-propagation"


class InstSimplify(Pass, frozen=True):
    """Replace instructions by values that exist already."""

    _name = "instsimplify"


class JumpThreading(Pass, frozen=True):
    """Skip a branch on the paths where its outcome is known."""

    _name = "jump-threading"


class Mem2Reg(Pass, frozen=True):
    """Turn stack slots that are only loaded and stored into SSA values."""

    _name = "mem2reg"


class Reg2Mem(Pass, frozen=True):
    """Put phis, and values that are used outside their block, into stack slots."""

    _name = "reg2mem"


class MemCpyOpt(Pass, frozen=True):
    """Remove copies, and turn runs of stores into `memset`."""

    _name = "memcpyopt"


class Reassociate(Pass, frozen=True):
    """Reorder sums and products, so that constants meet."""

    _name = "reassociate"


class SCCP(Pass, frozen=True):
    """Propagate constants along the branches that can be taken."""

    _name = "sccp"


class Sink(Pass, frozen=True):
    """Move instructions down to the blocks that need them."""

    _name = "sink"


class TailCallElim(Pass, frozen=True):
    """Mark tail calls, and turn tail recursion into loops."""

    _name = "tailcallelim"


class LowerAtomic(Pass, frozen=True):
    """Turn atomic operations into plain ones, for code that has one thread."""

    _name = "lower-atomic"


class LowerInvoke(Pass, frozen=True):
    """Turn `invoke` into `call`, for code that never unwinds."""

    _name = "lower-invoke"


class LowerSwitch(Pass, frozen=True):
    """Turn `switch` into a tree of branches."""

    _name = "lower-switch"


class LowerExpect(Pass, frozen=True):
    """Turn `llvm.expect` into branch weights."""

    _name = "lower-expect"


class EarlyCSE(Pass, frozen=True, kw_only=True):
    """Remove common subexpressions quickly; with `memory_ssa`, also loads across other stores."""

    _name = "early-cse"
    memory_ssa: bool = field(default=False, name="memssa")


class GVN(Pass, frozen=True, kw_only=True):
    """Remove redundant values, `loads` among them.

    With `pre` and `load_pre`, also those that are redundant on some paths only.
    """

    _name = "gvn"
    loads: bool = field(default=True, name="memdep")
    pre: bool = True
    load_pre: bool = True


class InstCombine(Pass, frozen=True, kw_only=True):
    """Rewrite short sequences of instructions into their canonical form."""

    _name = "instcombine"
    max_iterations: Count = 1

    def _nodes(self) -> tuple[Node, ...]:
        return (Node(self._written(self._name, "no-verify-fixpoint")),)


class SROA(Pass, frozen=True, kw_only=True):
    """Split stack slots into scalars and make those SSA values; it may `modify_cfg` for that."""

    _name = "sroa"
    modify_cfg: bool = True

    def _nodes(self) -> tuple[Node, ...]:
        return (Node("sroa<modify-cfg>" if self.modify_cfg else "sroa<preserve-cfg>"),)


class SimplifyCFG(Pass, frozen=True, kw_only=True):
    """Merge blocks, drop dead ones, and turn small branches into `select`.

    `bonus_inst_threshold` is how many instructions it may speculate to merge two branches.
    """

    _name = "simplifycfg"
    speculate_blocks: bool = True
    hoist_common_insts: bool = False
    sink_common_insts: bool = False
    switch_range_to_icmp: bool = False
    switch_to_lookup: bool = False
    bonus_inst_threshold: Count = 1
