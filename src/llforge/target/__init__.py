"""Targets, their data layouts, and code generation."""

from .layout import DataLayout
from .library import LibraryInfo, VectorLibrary
from .linking import link_executable, link_shared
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
