"""Settings of globals and modules that take more than a keyword."""

from __future__ import annotations

from typing import Any

from .base import Data, set_field
from .enums import ComdatSelection, FlagBehavior
from .metadata import as_metadata

__all__ = ["Comdat", "ModuleFlag", "SanitizerFlags"]


class Comdat(Data, frozen=True):
    """A group of globals that the linker keeps or drops as one."""

    name: str
    selection: ComdatSelection | str = ComdatSelection.ANY

    def __post_init__(self) -> None:
        set_field(self, "selection", ComdatSelection(self.selection))


class SanitizerFlags(Data, frozen=True):
    """What the sanitizers are to do with a global variable."""

    no_address: bool = False
    no_hwaddress: bool = False
    memtag: bool = False
    address_dyninit: bool = False


class ModuleFlag(Data, frozen=True):
    """The value of a module flag, which is metadata, and what linking does with it."""

    behavior: FlagBehavior | str
    value: Any

    def __post_init__(self) -> None:
        set_field(self, "behavior", FlagBehavior(self.behavior))
        set_field(self, "value", as_metadata(self.value))
