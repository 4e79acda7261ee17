"""Targets, their data layouts, and code generation."""

from .layout import DataLayout
from .target import Target

__all__ = ["DataLayout", "Target"]
