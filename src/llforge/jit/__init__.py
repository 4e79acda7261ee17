"""The JIT."""

from .functions import JITFunction
from .jit import JIT, Unit

__all__ = ["JIT", "JITFunction", "Unit"]
