"""Handles to global variables, aliases and ifuncs, and what they share with functions."""

from __future__ import annotations

from typing import Self, cast

from .. import _core, data, hints
from ..data import (
    CodeModel,
    Comdat,
    DLLStorage,
    Linkage,
    SanitizerFlags,
    ThreadLocalModel,
    Type,
    UnnamedAddr,
    Visibility,
)
from .attributes import Attributes
from .metadata import Attachments
from .settings import Setting
from .values import Operand, Value

__all__ = ["Alias", "GlobalObject", "GlobalValue", "GlobalVariable", "IFunc"]

AnyConstant = Value | data.Constant

_THREAD_LOCAL = (
    "How each thread reaches its own copy; None if there is but one. True is the default."
)


class GlobalValue(Value):
    """Something with an address that lives as long as the program."""

    __slots__ = ()

    linkage = Setting[Linkage, str](
        _core.get_linkage,
        _core.set_linkage,
        "How it joins globals of the same name elsewhere.",
        Linkage,
    )
    visibility = Setting[Visibility, str](
        _core.get_visibility,
        _core.set_visibility,
        "Whether other shared libraries see it.",
        Visibility,
    )
    dll_storage = Setting[DLLStorage | None, str | None](
        _core.get_dll_storage, _core.set_dll_storage, "Its role in a Windows DLL.", DLLStorage
    )
    unnamed_addr = Setting[UnnamedAddr | None, str | bool | None](
        _core.get_unnamed_addr,
        _core.set_unnamed_addr,
        "Where its address means nothing; True is everywhere.",
        UnnamedAddr,
    )
    dso_local = Setting[bool, bool](
        _core.get_dso_local,
        _core.set_dso_local,
        "Whether it surely lies in the same executable or library.",
    )
    partition = Setting[str, str](
        _core.get_partition, _core.set_partition, "The loadable partition that it goes into."
    )

    @property
    def value_type(self) -> Type:
        """The type of what lies at its address."""
        return _core.value_type(self)

    @property
    def address_space(self) -> int:
        """The address space that it lies in."""
        return cast(data.PointerType, self.type).address_space

    @property
    def is_declaration(self) -> bool:
        """Whether it is defined elsewhere."""
        return _core.is_declaration(self)

    @property
    def next(self) -> Self | None:
        """The one of the same kind after this one in its module."""
        return _core.neighbour(self, True)

    @property
    def previous(self) -> Self | None:
        """The one of the same kind before this one in its module."""
        return _core.neighbour(self, False)

    def erase(self) -> None:
        """Delete it from its module, where nothing else may still use it."""
        _core.erase_global(self.module, self)

    def _summary(self) -> str:
        return f"{_core.print_reference(self)}: {self.value_type}"


class GlobalObject(GlobalValue):
    """A function or global variable."""

    __slots__ = ()

    section = Setting[str, str](
        _core.get_section,
        _core.set_section,
        "The section of the object file; empty for the default.",
    )
    align = Setting[int | None, int | None](
        _core.get_align, _core.set_align, "The alignment in bytes; None for the default."
    )
    comdat = Setting[Comdat | None, Comdat | None](
        _core.get_comdat, _core.set_comdat, "The group that it is kept or dropped with."
    )

    @property
    def attributes(self) -> Attributes:
        """Its attributes."""
        return Attributes(self)

    @property
    def metadata(self) -> Attachments:
        """The attached metadata, by kind."""
        return Attachments(self)


@hints.hinting(hints.VARIABLE)
@hints.made_by("write module.add_global(name, type, initializer)")
class GlobalVariable(GlobalObject):
    """A global variable. As an operand it is its address."""

    __slots__ = ()
    kind = "global_variable"

    initializer = Setting[AnyConstant | None, object](
        _core.get_initializer, _core.set_initializer, "Its first value; None for a declaration."
    )
    is_constant = Setting[bool, bool](
        _core.get_is_constant, _core.set_is_constant, "Whether it is never written."
    )
    thread_local = Setting[ThreadLocalModel | None, str | bool | None](
        _core.get_thread_local, _core.set_thread_local, _THREAD_LOCAL, ThreadLocalModel
    )
    externally_initialized = Setting[bool, bool](
        _core.get_externally_initialized,
        _core.set_externally_initialized,
        "Whether it may change before the program starts.",
    )
    code_model = Setting[CodeModel | None, str | None](
        _core.get_code_model, _core.set_code_model, "Its own code model, if any.", CodeModel
    )
    sanitizer = Setting[SanitizerFlags | None, SanitizerFlags | None](
        _core.get_sanitizer, _core.set_sanitizer, "What sanitizers do with it."
    )


class Alias(GlobalValue):
    """Another name for an address."""

    __slots__ = ()
    kind = "alias"

    aliasee = Setting[AnyConstant, Operand](
        _core.get_aliasee, _core.set_aliasee, "What it stands for."
    )
    thread_local = Setting[ThreadLocalModel | None, str | bool | None](
        _core.get_thread_local, _core.set_thread_local, _THREAD_LOCAL, ThreadLocalModel
    )


class IFunc(GlobalValue):
    """A function whose address a resolver picks when the program is loaded."""

    __slots__ = ()
    kind = "ifunc"

    resolver = Setting[AnyConstant, Operand](
        _core.get_resolver, _core.set_resolver, "The function that picks."
    )

    @property
    def metadata(self) -> Attachments:
        """The attached metadata, by kind."""
        return Attachments(self)
