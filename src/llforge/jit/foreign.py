"""Object files that llforge did not make, and so cannot trust to be sound."""

from __future__ import annotations

from .. import _core
from ..errors import LinkError
from ..ir.triples import host_triple, parse_triple
from ..target.objects import read_object
from .formats import FORMAT
from .interfaces import Interface, Reach
from .objects import ObjectSymbols
from .resolver import Resolver
from .units import Unit


class ForeignUnit(Unit):
    """With `isolate`, a worker takes each step first, so that damage ends only that worker."""

    def __init__(self, name: str, code: bytes, isolate: bool) -> None:
        try:
            _require_relocatable(code, isolate)
            lists = read_object(_core.ReadSymbols(objects=(code,)), code, isolate)
        except LinkError as error:
            raise LinkError(f"cannot add {name}: {error}") from None
        symbols = ObjectSymbols.from_lists(lists).without_private()
        super().__init__(name, (code,), symbols, Interface({}, reach=Reach(calls_pointers=True)))
        self._needs_trial = isolate

    def prepare(self, resolver: Resolver) -> None:
        """Load it on trial."""
        if self._needs_trial:
            try:
                read_object(_core.TryLoad(objects=self.objects), self.objects[0])
            except LinkError as error:
                raise LinkError(f"cannot link {self.name}: {error}") from None
            self._needs_trial = False


def _require_relocatable(code: bytes, isolate: bool) -> None:
    kind = read_object(_core.DescribeObject(content=code), code, isolate)
    is_own = kind.architecture == parse_triple(host_triple()).architecture
    if not (is_own and kind.format.startswith(FORMAT.NAMES.file_formats)):
        raise LinkError(f"it is {kind.format}, but this is {host_triple()}")
    if not kind.is_relocatable:
        raise LinkError("it is linked already; use load_library for a library")
