"""The JIT, and LLVM's interpreter.

Each unit goes one way. `JIT.add` takes the first two steps, and the next look-up the others:

1. `prepare` has the `compiler` turn a module into objects, whose symbols `objects` reads.
2. `linker` enters those symbols in the `table`, which knows which definition wins.
3. `resolver` decides where each symbol that a unit needs comes from.
4. `loader` has JITLink put the objects in memory.
5. `startup` runs their initialisers.
"""

from . import exports as _exports  # noqa: F401
from .array_views import ArrayView
from .cache import CodeCache
from .functions import JITFunction
from .interpreter import interpret
from .jit import JIT, JITUnit
from .raising import raise_exception
from .ufuncs import ufunc
from .usages import Array, Buffer, Unsigned
from .variables import JITVariable

__all__ = [
    "JIT",
    "Array",
    "ArrayView",
    "Buffer",
    "CodeCache",
    "JITFunction",
    "JITUnit",
    "JITVariable",
    "Unsigned",
    "interpret",
    "raise_exception",
    "ufunc",
]
