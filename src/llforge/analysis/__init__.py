"""LLVM's analyses of live IR, and graphs as pictures."""

from .addresses import describe_address
from .calls import CallGraph, call_graph
from .costs import block_frequency, cost
from .dependences import Dependence, MemorySSA, dependence, memory_ssa
from .dominance import DominatorTree, dominators, post_dominators
from .drawing import Graph
from .flow import ControlFlowGraph, control_flow
from .integers import KnownBits, ValueRange, known_bits, value_range
from .loop_forest import Loop, Loops, loops
from .memory import AliasAnalysis, AliasResult, ModRef, alias_analysis, pointer_base
from .scalar_evolution import Evolution, Formula, Recurrence, evolution
from .variables import SourceVariable, source_variables

__all__ = [
    "AliasAnalysis",
    "AliasResult",
    "CallGraph",
    "ControlFlowGraph",
    "Dependence",
    "DominatorTree",
    "Evolution",
    "Formula",
    "Graph",
    "KnownBits",
    "Loop",
    "Loops",
    "MemorySSA",
    "ModRef",
    "Recurrence",
    "SourceVariable",
    "ValueRange",
    "alias_analysis",
    "block_frequency",
    "call_graph",
    "control_flow",
    "cost",
    "dependence",
    "describe_address",
    "dominators",
    "evolution",
    "known_bits",
    "loops",
    "memory_ssa",
    "pointer_base",
    "post_dominators",
    "source_variables",
    "value_range",
]
