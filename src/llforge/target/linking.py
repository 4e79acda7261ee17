"""Another path to the functions of `llforge.link`, which come after this package."""

from ..link.programs import Driver, link_executable, link_shared

__all__ = ["Driver", "link_executable", "link_shared"]
