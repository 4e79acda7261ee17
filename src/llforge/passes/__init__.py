"""Running passes over IR."""

from .optimize import OptimizeResult, optimize

__all__ = ["OptimizeResult", "optimize"]
