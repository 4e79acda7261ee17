"""What a calling convention needs to know of a C type, and what it decides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

from ..data import Attribute, FloatType, IntType, Type, i32, ptr, void


class Member(NamedTuple):
    """A field of a struct or union, or `length` elements of an array."""

    c_layout: CLayout
    offset: int = 0
    length: int = 1


class CLayout:
    """A C type as a target lays it out. A scalar has no `members`."""

    def __init__(
        self,
        ir: Type,
        size: int,
        align: int,
        members: Sequence[Member] = (),
        *,
        signed: bool = False,
        is_union: bool = False,
    ) -> None:
        self.ir, self.size, self.align, self.members = ir, size, align, members
        self.signed, self.is_union = signed, is_union


class Passing(NamedTuple):
    """How one argument or result travels.

    A scalar goes `"as_is"`. A struct is either `"reread"` from its bytes as the type `carrier`,
    `"split"` into an argument for each field of `carrier`, or goes `"by_address"`. If there
    are `offsets`, each field of `carrier` is read from there, not from where LLVM would put it.
    """

    mode: Literal["as_is", "reread", "split", "by_address"]
    carrier: Type
    attributes: tuple[Attribute, ...] = ()
    offsets: tuple[int, ...] = ()

    @property
    def types(self) -> Sequence[Type]:
        """The types of the IR arguments that it takes."""
        return getattr(self.carrier, "fields", ()) if self.mode == "split" else [self.carrier]


NO_RESULT = Passing("as_is", void)


def extended(c_layout: CLayout) -> Passing:
    """Pass a scalar; whoever produces an integer that is narrower than `int` widens it."""
    if isinstance(c_layout.ir, IntType) and c_layout.ir.bits < i32.bits:
        return Passing(
            "as_is", c_layout.ir, (Attribute("signext" if c_layout.signed else "zeroext"),)
        )
    return Passing("as_is", c_layout.ir)


def in_callers_memory(c_layout: CLayout) -> Passing:
    """Return a value through a hidden first argument."""
    return Passing(
        "by_address", ptr, (Attribute("sret", c_layout.ir), Attribute("align", c_layout.align))
    )


class Convention(ABC):
    """A platform's rules. A subclass is made afresh for each call, as it may count registers."""

    name: ClassVar[str]
    long_double: ClassVar[FloatType]
    long_double_align: ClassVar[int] = 16
    """This holds only for one that is wider than a `double`."""
    pointer_size: ClassVar[int] = 8
    recorded_abi: ClassVar[str] = ""
    """What the module flag "target-abi" is set to, where a triple has several conventions."""
    char_is_signed: ClassVar[bool] = True
    wchar: ClassVar[tuple[IntType, bool]] = (i32, True)

    @abstractmethod
    def result(self, c_layout: CLayout) -> Passing:
        """Decide how the result comes back. This is asked first."""

    @abstractmethod
    def argument(self, c_layout: CLayout) -> Passing:
        """Decide how the next argument is passed."""

    def variadic_argument(self, c_layout: CLayout) -> Passing:
        """Decide how an argument that has no parameter is passed, once it has been promoted."""
        return self.argument(c_layout)
