"""Global variables, aliases and ifuncs as data, and what they share with functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..errors import OperandError, describe
from .attributes import AttributeLike, as_attributes
from .base import Data, set_field
from .enums import CodeModel, DLLStorage, Linkage, ThreadLocalModel, UnnamedAddr, Visibility
from .instructions.base import Attachments, as_attachments
from .literals import const
from .operands import Operand
from .settings import Comdat, SanitizerFlags
from .types import Type

__all__ = ["Alias", "GlobalObject", "GlobalValue", "GlobalVariable", "IFunc"]


def check_name(name: object) -> None:
    """Raise unless `name` is text, or the number of something unnamed."""
    if not isinstance(name, (str, int)):
        raise OperandError(f"a name is a string or a number, not {describe(name)}")


class GlobalValue(Data, frozen=True, kw_only=True):
    """The base of what a `Global` refers to. Its settings are those of the live class.

    An integer `name` stands for an unnamed global, such as `@0`. As in the text, `dso_local` is
    left out where the linkage or visibility implies it.
    """

    name: str | int
    linkage: Linkage | str = Linkage.EXTERNAL
    visibility: Visibility | str = Visibility.DEFAULT
    dll_storage: DLLStorage | str | None = None
    unnamed_addr: UnnamedAddr | str | bool | None = None
    dso_local: bool = False
    address_space: int = 0
    partition: str = ""

    def __post_init__(self) -> None:
        check_name(self.name)
        self._convert("linkage", Linkage)
        self._convert("visibility", Visibility)
        self._convert("dll_storage", DLLStorage)
        self._choose("unnamed_addr", UnnamedAddr.GLOBAL)
        self._choose("thread_local", ThreadLocalModel.GENERALDYNAMIC)
        self._convert("attributes", as_attributes)
        self._convert("metadata", as_attachments)
        if self.linkage in (Linkage.INTERNAL, Linkage.PRIVATE) or (
            self.visibility != Visibility.DEFAULT and self.linkage != Linkage.EXTERN_WEAK
        ):
            set_field(self, "dso_local", False)

    def _convert(self, field: str, convert: Callable[[Any], Any]) -> None:
        if (value := getattr(self, field, None)) not in (None, ()):
            set_field(self, field, convert(value))

    def _choose(self, field: str, usual: UnnamedAddr | ThreadLocalModel) -> None:
        """Settle a keyword for which True stands for the `usual` one, and False for none."""
        if isinstance(value := getattr(self, field, None), bool):
            set_field(self, field, usual if value else None)
        self._convert(field, type(usual))


class GlobalObject(GlobalValue, frozen=True, kw_only=True):
    """The base of functions and global variables. `metadata` may hold a kind more than once."""

    section: str = ""
    align: int | None = None
    comdat: Comdat | None = None
    attributes: Sequence[AttributeLike] = ()
    metadata: Attachments = ()


class GlobalVariable(GlobalObject, frozen=True):
    """A global variable; `initializer` is whatever `const` takes, or None to declare it."""

    name: str | int
    value_type: Type
    initializer: Any = None
    is_constant: bool = False
    thread_local: ThreadLocalModel | str | bool | None = None
    externally_initialized: bool = False
    code_model: CodeModel | str | None = None
    sanitizer: SanitizerFlags | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._convert("code_model", CodeModel)
        if self.initializer is not None and not isinstance(self.initializer, Operand):
            set_field(self, "initializer", const(self.value_type, self.initializer))


class Alias(GlobalValue, frozen=True):
    """Another name for the address `aliasee`, where there lies a `value_type`."""

    name: str | int
    value_type: Type
    aliasee: Operand
    thread_local: ThreadLocalModel | str | bool | None = None


class IFunc(GlobalValue, frozen=True):
    """A function of the type `value_type`, whose address `resolver` picks at load time."""

    name: str | int
    value_type: Type
    resolver: Operand
    metadata: Attachments = ()
