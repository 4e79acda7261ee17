"""Making a module small while a test still holds for it."""

from .reduction import reduce

__all__ = ["reduce"]
