"""The JIT, and LLVM's interpreter."""

from .cache import CodeCache
from .functions import JITFunction
from .interpreter import interpret
from .jit import JIT, JITUnit
from .usages import Buffer, Unsigned
from .variables import JITVariable

__all__ = [
    "JIT",
    "Buffer",
    "CodeCache",
    "JITFunction",
    "JITUnit",
    "JITVariable",
    "Unsigned",
    "interpret",
]
