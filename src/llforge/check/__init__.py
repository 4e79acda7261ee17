"""Checking that a pass is right. It uses only public names."""

from .checked_passes import proving
from .comparisons import Difference, compare
from .proofs import Proof, prove

__all__ = ["Difference", "Proof", "compare", "prove", "proving"]
