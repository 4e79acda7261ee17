"""Object files that llforge did not make, and so cannot trust to be sound."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .. import _core, worker
from ..errors import LinkError
from ..ir.triples import host_triple, parse_triple
from ..target.objects import read_object
from .interfaces import Interface
from .objects import ObjectSymbols
from .resolver import Resolver
from .units import Unit

P = ParamSpec("P")
T = TypeVar("T")


class ForeignUnit(Unit):
    """With `isolate`, a worker takes each step first, so that damage ends only that worker."""

    def __init__(self, name: str, code: bytes, isolate: bool) -> None:
        try:
            _require_relocatable(code, isolate)
            fields = _reading(_core.read_symbols, code, isolate)((code,))
        except LinkError as error:
            raise LinkError(f"cannot add {name}: {error}") from None
        symbols = ObjectSymbols.from_fields(fields).without_private()
        super().__init__(name, (code,), symbols, Interface({}))
        self._needs_trial = isolate

    def prepare(self, resolver: Resolver) -> None:
        """Load it on trial."""
        if self._needs_trial:
            try:
                _reading(_core.try_load, self.objects[0], isolate=True)(self.objects)
            except LinkError as error:
                raise LinkError(f"cannot link {self.name}: {error}") from None
            self._needs_trial = False


def _reading(job: Callable[P, T], code: bytes, isolate: bool) -> Callable[P, T]:
    limits = worker.limits_for_reading(code, isolate)
    return worker.job(
        job, failure=LinkError, doing="reading the object file", isolate=isolate, **limits
    )


def _require_relocatable(code: bytes, isolate: bool) -> None:
    format, architecture, is_relocatable = read_object("describe_object", code, isolate=isolate)
    if not format.startswith("elf64") or architecture != parse_triple(host_triple()).architecture:
        raise LinkError(f"it is {format}, but this is {host_triple()}")
    if not is_relocatable:
        raise LinkError("it is linked already; use load_library for a library")
