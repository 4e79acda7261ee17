"""Targets, their data layouts, and code generation."""

import importlib as _importlib
import typing as _typing

from .layout import DataLayout
from .library import LibraryInfo, VectorLibrary
from .objects import ObjectFile, ObjectSection, ObjectSymbol
from .target import Target

__all__ = [
    "DataLayout",
    "LibraryInfo",
    "ObjectFile",
    "ObjectSection",
    "ObjectSymbol",
    "Target",
    "VectorLibrary",
    "link_executable",
    "link_shared",
]

# Linking optimises, so it comes after this package.
if _typing.TYPE_CHECKING:
    from .linking import link_executable, link_shared
else:

    def __getattr__(name):
        if name != "linking" and name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        linking = _importlib.import_module(".linking", __name__)
        return linking if name == "linking" else getattr(linking, name)
