"""Importing as little and as fast as can be, since a short script spends most of its time on it."""

import gc
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType


def import_quickly(name: str) -> ModuleType:
    """Import with the cycle collector paused: it would search the new classes again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        if was_enabled:
            gc.enable()


def import_on_use(package: str, names: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """Return a `__getattr__` for `package`, given the names that each of its modules has.

    Type checkers and PyInstaller need the same imports spelt out under `TYPE_CHECKING`.
    """

    def get_attribute(name: str) -> object:
        for module, its_names in names.items():
            if name in its_names:
                found = getattr(import_quickly(f"{package}.{module}"), name)
                return vars(sys.modules[package]).setdefault(name, found)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get_attribute
