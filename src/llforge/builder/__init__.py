"""The builder, in a file for each chapter of LangRef."""

from ..hints import HintingBuilder
from .emit import Emit
from .exceptions import Exceptions
from .intrinsics import Intrinsics
from .structured import Structured

__all__ = ["Builder"]


class Builder(Structured, Intrinsics, Exceptions, Emit, metaclass=HintingBuilder):
    """Builds instructions, at the end of `block` to begin with.

    Each method checks its operands. If they do not fit, it raises `OperandError` and leaves the
    module as it was. Nothing is folded: a call builds the instruction that it names.
    """
