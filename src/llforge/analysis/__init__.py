"""LLVM's analyses of live IR, and graphs as pictures."""

from .calls import CallGraph, call_graph
from .dominance import DominatorTree, dominators, post_dominators
from .drawing import Graph
from .flow import ControlFlowGraph, control_flow
from .integers import KnownBits, ValueRange, known_bits, value_range
from .loop_forest import Loop, Loops, loops
from .memory import AliasAnalysis, AliasResult, ModRef, alias_analysis

__all__ = [
    "AliasAnalysis",
    "AliasResult",
    "CallGraph",
    "ControlFlowGraph",
    "DominatorTree",
    "Graph",
    "KnownBits",
    "Loop",
    "Loops",
    "ModRef",
    "ValueRange",
    "alias_analysis",
    "call_graph",
    "control_flow",
    "dominators",
    "known_bits",
    "loops",
    "post_dominators",
    "value_range",
]
