"""What the names in this system's objects mean."""

from ...ir.triples import host_triple, parse_triple
from . import elf, macho
from .base import Format, FunctionList

__all__ = ["FORMAT", "IS_MACHO", "FunctionList"]

IS_MACHO = parse_triple(host_triple()).object_format == "macho"
_FORMATS: tuple[Format, Format] = elf, macho
FORMAT = _FORMATS[IS_MACHO]
