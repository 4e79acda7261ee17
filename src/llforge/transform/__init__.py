"""LLVM's transformations, one call each.

Each keeps valid IR valid, with its phis and debug info. Where a change is not possible, it raises
`TransformError` with the reason, and the module is as it was.
"""

from .control_flow import (
    clone_blocks,
    merge_into_predecessor,
    remove_unreachable_blocks,
    split_edge,
)
from .functions import add_parameter, inline, outline, remove_parameter
from .loops import peel, unroll
from .modules import copy_function, extract
from .ssa import SSAUpdater
from .values import demote, promote, remove_dead_code, simplify

__all__ = [
    "SSAUpdater",
    "add_parameter",
    "clone_blocks",
    "copy_function",
    "demote",
    "extract",
    "inline",
    "merge_into_predecessor",
    "outline",
    "peel",
    "promote",
    "remove_dead_code",
    "remove_parameter",
    "remove_unreachable_blocks",
    "simplify",
    "split_edge",
    "unroll",
]
