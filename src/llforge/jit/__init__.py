"""The JIT, and LLVM's interpreter.

Each unit goes one way. `JIT.add` takes the first two steps, and the next look-up the others:

1. `prepare` has the `compiler` turn a module into objects, whose symbols `objects` reads.
2. `linker` enters those symbols in the `table`, which knows which definition wins.
3. `resolver` decides where each symbol that a unit needs comes from.
4. `loader` has JITLink put the objects in memory.
5. `startup` runs their initialisers.
"""

import typing as _typing

from ..importing import import_on_use as _import_on_use
from . import exports as _exports  # noqa: F401
from .cache import CodeCache
from .functions import JITFunction
from .jit import JIT, JITUnit
from .usages import Array, Buffer, Unsigned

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

if _typing.TYPE_CHECKING:
    from .array_views import ArrayView
    from .interpreter import interpret
    from .raising import raise_exception
    from .ufuncs import ufunc
    from .variables import JITVariable
else:
    __getattr__ = _import_on_use(
        __name__,
        {
            "array_views": ["ArrayView"],
            "interpreter": ["interpret"],
            "raising": ["raise_exception"],
            "ufuncs": ["ufunc"],
            "variables": ["JITVariable"],
        },
    )

    def __dir__():
        return __all__
