"""Targets, their data layouts, and code generation."""

import typing as _typing

from ..importing import import_on_use as _import_on_use
from .layout import DataLayout
from .library import LibraryInfo, VectorLibrary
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

if _typing.TYPE_CHECKING:
    from .linking import link_executable, link_shared
    from .objects import ObjectFile, ObjectSection, ObjectSymbol
else:
    __getattr__ = _import_on_use(
        __name__,
        {
            "linking": ["link_executable", "link_shared"],
            "objects": ["ObjectFile", "ObjectSection", "ObjectSymbol"],
        },
    )

    def __dir__():
        return __all__
