"""Object files that llforge did not make, and so cannot trust to be sound."""

from __future__ import annotations

from ..errors import LinkError
from ..ir.triples import host_triple, parse_triple
from ..target.objects import read_object
from .linker import Linker
from .units import LinkUnit


class ForeignUnit(LinkUnit):
    """With `isolate`, a worker takes each step first, so that damage ends only that worker."""

    def __init__(self, name: str, code: bytes, isolate: bool) -> None:
        try:
            format, architecture, is_relocatable = read_object(
                "describe_object", code, isolate=isolate
            )
            if isolate:
                read_object("object_symbols", code)
            super().__init__(name, code)
        except LinkError as error:
            raise LinkError(f"cannot add {name}: {error}") from None
        if not format.startswith("elf") or architecture != parse_triple(host_triple()).architecture:
            raise LinkError(f"cannot add {name}: it is {format}, but this is {host_triple()}")
        if not is_relocatable:
            raise LinkError(
                f"cannot add {name}: it is linked already; use load_library for a library"
            )
        self._needs_trial = isolate

    def prepare(self, linker: Linker) -> None:
        """Link it on trial."""
        super().prepare(linker)
        if self._needs_trial:
            try:
                read_object("try_link", self.code, self.exports, self.needs)
            except LinkError as error:
                raise LinkError(f"cannot link {self.name}: {error}") from None
            self._needs_trial = False
