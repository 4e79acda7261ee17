"""Telling whether two modules or functions differ, and showing how.

The work is done on their text, which holds all that a module means.
"""

from .comparison import Diff, diff

__all__ = ["Diff", "diff"]
