"""What makes a class a pattern: `isinstance` asks it, and it has no instances of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from .. import _core
from ..data.instructions.base import INSTRUCTION_CLASSES
from ..errors import SignatureError
from ..ir import Instruction


class PatternClass(type):
    """The base of the metaclasses of patterns."""

    def __call__(cls, /, *args: object, **keywords: object) -> NoReturn:
        """Refuse: a pattern's namesake in `llforge.data` is the one that is made."""
        raise SignatureError(
            f"patterns.{cls.__name__} is for match and isinstance, and is not called; "
            "to make IR, use a Builder, ll.const or the classes of llforge.data"
        )


def match_by(pattern: type, test: Callable[[object], bool]) -> None:
    """Have `pattern` match what `test` accepts.

    With a metaclass for each pattern, Python calls the test at once. Most cases that a pass tries
    do not match, and that is then all they cost.
    """
    members = {"__instancecheck__": staticmethod(test), "__module__": __name__}
    pattern.__class__ = type(PatternClass.__name__, (type(pattern),), members)


class InstructionPattern(Instruction, metaclass=PatternClass):
    """Matches the handles whose `data` is of the class `of`."""

    __slots__ = ()

    def __init_subclass__(cls, of: type[Any] | None = None) -> None:
        if of:
            opcodes = [key for key, each in INSTRUCTION_CLASSES.items() if issubclass(each, of)]
            match_by(cls, _core.opcode_test(opcodes))
