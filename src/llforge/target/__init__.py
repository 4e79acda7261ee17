"""Targets, their data layouts, and code generation."""

from .layout import DataLayout
from .library import LibraryInfo, VectorLibrary
from .linking import link_executable, link_shared
from .objects import ObjectFile, Section, Symbol
from .target import Target

__all__ = [
    "DataLayout",
    "LibraryInfo",
    "ObjectFile",
    "Section",
    "Symbol",
    "Target",
    "VectorLibrary",
    "link_executable",
    "link_shared",
]
