"""The builder, in a file for each chapter of LangRef."""

from ..hints import HintingBuilder
from .emit import Emit
from .exceptions import Exceptions
from .intrinsics import Intrinsics
from .methods import explain_wrong_calls
from .structured import Structured

__all__ = ["Builder"]


class Builder(Structured, Intrinsics, Exceptions, Emit, metaclass=HintingBuilder):
    """Builds instructions, at the end of `block` to begin with.

    Each method checks its operands. If they do not fit, it raises `OperandError` and leaves the
    module as it was. Nothing is folded: a call builds the instruction that it names.

    A plain number takes its type from the other operands.

    Examples:
        >>> f = ll.Module("demo").add_function("next", ll.FunctionType(ll.i32, [ll.i32]))
        >>> b = ll.Builder(f.append_block("entry"))
        >>> print(str(b.add(f.args[0], 1, name="sum")).strip())
        %sum = add i32 %0, 1
    """


explain_wrong_calls(Builder)
