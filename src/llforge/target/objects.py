"""Reading object files, and disassembling machine code."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any, Literal, TypeVar, cast

from .. import _core, worker
from ..data.base import Data
from ..errors import LinkError, OperandError, UnknownNameError, describe, suggestion, with_os_error
from ..ir.files import StrPath, as_path
from ..ir.triples import host_triple, parse_triple
from .target import Target

__all__ = ["ObjectFile", "ObjectSection", "ObjectSymbol"]


class ObjectSection(Data, frozen=True):
    """A section of an object file. One of zeros has a size but no `content`."""

    name: str
    kind: Literal["code", "data", "zeros", "debug", "other"]
    address: int
    size: int
    align: int
    content: bytes

    def __repr__(self) -> str:
        return f"<ObjectSection {self.name!r}: {self.size} bytes of {self.kind}>"


class ObjectSymbol(Data, frozen=True):
    """A symbol of an object file. `section` is None if it is undefined; only ELF has a `size`."""

    name: str
    kind: Literal["function", "data", "thread_local", "ifunc", "other"]
    binding: Literal["global", "weak", "local"]
    section: str | None
    address: int
    size: int | None


T = TypeVar("T")
Named = TypeVar("Named", ObjectSection, ObjectSymbol)


class ObjectFile:
    """An object file, executable or shared library, from its content or its path."""

    def __init__(self, source: bytes | StrPath) -> None:
        self._content = content_of(source)
        kind = read_object(_core.DescribeObject(content=self._content), self._content)
        self.format: str = kind.format
        """As `llvm-objdump` names it, such as `"elf64-x86-64"`."""
        self.architecture: str = kind.architecture
        """As a triple names it."""

    @cached_property
    def sections(self) -> tuple[ObjectSection, ...]:
        """The sections, in the file's order."""
        return tuple(
            ObjectSection(s.name, cast("Any", s.kind), s.address, s.size, s.align, s.content)
            for s in read_object(_core.ListSections(content=self._content), self._content)
        )

    @cached_property
    def symbols(self) -> tuple[ObjectSymbol, ...]:
        """The symbols, defined and undefined, in the file's order."""
        return tuple(
            map(_as_symbol, read_object(_core.ListSymbols(content=self._content), self._content))
        )

    def section(self, name: str) -> ObjectSection:
        """Return the first section with this name."""
        return _named(self.sections, name, "section")

    def symbol(self, name: str) -> ObjectSymbol:
        """Return the first symbol with this name."""
        return _named(self.symbols, name, "symbol")

    def disassemble(self, name: str, target: Target | None = None) -> str:
        """Return the instructions of a function. `target` says which of them the CPU has."""
        symbol = self.symbol(name)
        if not symbol.section or (section := self.section(symbol.section)).kind != "code":
            raise OperandError(f"{name} is not a function that this file defines")
        start = symbol.address - section.address
        later = (s.address for s in self.symbols if s.section == symbol.section)
        end = min((a for a in later if a > symbol.address), default=section.address + section.size)
        code = section.content[start : start + (symbol.size or end - symbol.address)]
        if target is None:
            is_host = self.architecture == parse_triple(host_triple()).architecture
            target = Target.host() if is_host else Target(f"{self.architecture}-linux")
        if not isinstance(target, Target):
            raise OperandError(f"expected a Target, not {describe(target)}")
        return listing(target, code, symbol.address)

    def __repr__(self) -> str:
        return f"<ObjectFile {self.format}: {len(self._content)} bytes>"


def _as_symbol(entry: _core.SymbolEntry) -> ObjectSymbol:
    kind, binding = cast("Any", entry.kind), cast("Any", entry.binding)
    return ObjectSymbol(entry.name, kind, binding, entry.section, entry.address, entry.size)


def _named(items: tuple[Named, ...], name: str, what: str) -> Named:
    for item in items:
        if item.name == name:
            return item
    near = suggestion(name, (item.name for item in items))
    raise UnknownNameError(f"the file has no {what} {describe(name)}{near}")


def content_of(source: bytes | StrPath) -> bytes:
    """Return `source` if it is bytes, and else what the file of that name holds."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    path = as_path(source)
    try:
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            raise LinkError(f"cannot read {path}: it is not a regular file")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        unreadable = LinkError(f"cannot read {path}: {error.strerror}")
        raise with_os_error(unreadable, error, path) from None


def read_object(job: worker.Job[T], content: bytes, isolate: bool = True) -> T:
    """Run a job on the `content` of a file that llforge did not make. LLVM exits on some damage."""
    limits = worker.limits_for_reading(content, isolate)
    doing = "reading the object file"
    return worker.run(job, failure=LinkError, doing=doing, isolate=isolate, limits=limits)


def listing(target: Target, code: bytes, address: int) -> str:
    """Return a line for each instruction of `code`, which lies at `address`."""
    lines = (
        f"{start:8x}:  {encoding.hex(' '):<24} {text.expandtabs(8)}\n"
        for start, encoding, text in _core.disassemble(target._settings, code, address)
    )
    return "".join(lines)
