"""Checking that a pass is right, and finding where it is not. It uses only public names."""

from typing import TYPE_CHECKING

from ..importing import import_on_use

__all__ = ["Diff", "Difference", "Proof", "bisect", "compare", "diff", "prove", "proving", "reduce"]

# A process that runs tests starts anew after each crash, and needs few of these.
if TYPE_CHECKING:
    from .bisection import bisect
    from .checked_passes import proving
    from .comparing.comparisons import Difference, compare
    from .diffing import Diff, diff
    from .proofs import Proof, prove
    from .reducing.reduction import reduce
else:
    __getattr__ = import_on_use(
        __name__,
        {
            "bisection": ["bisect"],
            "checked_passes": ["proving"],
            "comparing.comparisons": ["Difference", "compare"],
            "diffing": ["Diff", "diff"],
            "proofs": ["Proof", "prove"],
            "reducing.reduction": ["reduce"],
        },
    )

    def __dir__():
        return __all__
