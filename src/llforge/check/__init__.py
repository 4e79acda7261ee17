"""Checking that a pass is right, and finding where it is not. It uses only public names."""

from .bisection import bisect
from .diffing import Diff, diff
from .reducing import reduce

__all__ = ["Diff", "bisect", "diff", "reduce"]
