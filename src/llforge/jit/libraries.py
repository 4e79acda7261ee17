"""Where a symbol comes from if no unit defines it: archives, shared libraries and the process."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from .. import _core
from ..errors import LinkError
from ..target.runtime_libraries import runtime_library_of
from .c_library import LOCK_FREE, RAISE, STRING_ROUTINES, THREAD_LOCAL_ACCESS
from .units import Unit

_PROCESS = 0
_OWN_FUNCTIONS = {name: _core.Definition(at) for name, at in _core.runtime_functions().items()}
_open_runtime = cache(_core.open_library)


class Libraries:
    """Of the archives and shared libraries that define a symbol, the first counts."""

    def __init__(self) -> None:
        self.members: dict[str, Unit] = {}
        """For each name, the first member of an archive that defines it."""
        self._shared: dict[int, int] = {}  # The handle of each, and its position.
        self._using_python: list[int] = []

    def add_archive(self, members: Iterable[Unit], position: int) -> None:
        """Offer the members, which become units of the JIT when they are needed."""
        for index, member in enumerate(members):
            member.position = (position, index)
            for name in member.symbols.defined:
                self.members.setdefault(name, member)

    def add_shared(self, handle: int, position: int) -> None:
        """Offer the symbols of a library that is open."""
        if self._shared.setdefault(handle, position) == position and _core.library_uses_python(
            handle
        ):
            self._using_python.append(handle)

    def leads_to_python(self, name: str) -> bool:
        """Whether a symbol is of CPython's API, or of a library that uses that."""
        found = (_core.find_library_symbol(handle, name) for handle in self._using_python)
        return _core.is_python_symbol(name) or any(each and each[1] for each in found)

    def member_for(self, name: str) -> Unit | None:
        """Return the member that defines `name`, unless a shared library comes before it."""
        if (member := self.members.get(name)) is None:
            return None
        earlier = (each for each, position in self._shared.items() if position < member.position[0])
        found = (_core.find_library_symbol(handle, name) for handle in earlier)
        return None if any(each and each[1] for each in found) else member

    def find(self, name: str) -> _core.Definition | None:
        """Search as the system's loader does: what a library needs comes after the C library."""
        definition = self._search(name)
        if definition and name in LOCK_FREE:
            _core.note_lock_free(definition.address, name in STRING_ROUTINES)
        return definition

    def _search(self, name: str) -> _core.Definition | None:
        if "\0" in name:
            return None
        if name in (THREAD_LOCAL_ACCESS, RAISE):
            return _OWN_FUNCTIONS[name]
        in_process, _, is_program_data = _core.find_library_symbol(_PROCESS, name) or (None,) * 3
        indirect = None
        for handle in self._shared:
            if found := _core.find_library_symbol(handle, name):
                definition, is_direct, _ = found
                if is_direct:
                    # The program may hold the one copy of a library's variable, such as `stdout`.
                    return in_process if is_program_data else definition
                indirect = indirect or definition
        return _OWN_FUNCTIONS.get(name) or in_process or indirect or _find_in_runtime(name)

    def find_all(self, names: Iterable[str]) -> dict[str, _core.Definition]:
        """Return those of `names` that are found."""
        return {name: definition for name in names if (definition := self.find(name))}


def _find_in_runtime(name: str) -> _core.Definition | None:
    if soname := runtime_library_of(name, sys.platform == "darwin"):
        with suppress(LinkError):
            if found := _core.find_library_symbol(_open_runtime(soname), name):
                return found[0]
    return None
