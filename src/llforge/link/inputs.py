"""The files of a link that has bitcode in it, with their symbols."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeAlias

from .. import _core, errors, worker
from ..errors import CompileError, Diagnostic, LinkError
from ..ir.bitcode_files import split_modules
from ..ir.containers import (
    ARCHIVES,
    BITCODE,
    FAT_LTO_SECTION,
    OBJECTS,
    Piece,
    members_of,
    sections_of,
)
from ..target.file_kinds import is_shared_library
from ..target.objects import content_of
from .search import find_file, find_library

# The only symbol of an object that holds nothing but GCC's own IR.
_GCC_MARK = "__gnu_lto_slim"


@dataclass(eq=False)
class Object:
    """Machine code or bitcode. With a `path`, the driver can have that very file."""

    name: str
    content: bytes
    table: _core.LinkSymbols
    path: str | None = None
    symbols: Sequence[_core.LinkSymbol] = field(init=False)

    def __post_init__(self) -> None:
        self.symbols = self.table.symbols

    @property
    def is_bitcode(self) -> bool:
        """Whether it is still to be compiled."""
        return self.content.startswith(BITCODE)


@dataclass(eq=False)
class Archive:
    """A static library, and the driver's argument for it."""

    word: str
    members: list[Object]


@dataclass(eq=False)
class Library:
    """What is linked as it is, such as a shared library, with the names that it knows."""

    defined: frozenset[str] = frozenset()
    required: tuple[str, ...] = ()
    mentioned: frozenset[str] = frozenset()
    is_opaque: bool = False
    """Whether it may use names beside those."""


Input: TypeAlias = Object | Archive | Library


class Reader:
    """Reads files. With `takes_fat_ir`, an object of `-ffat-lto-objects` counts as its bitcode."""

    def __init__(self, triple: str, takes_fat_ir: bool) -> None:
        self._triple, self._takes_fat_ir = triple, takes_fat_ir
        self._known: dict[str, Input] = {}

    def read(self, path: str, word: str, directories: Sequence[str]) -> Input:
        """Return what the file is. What a library refers to is sought in `directories`."""
        if is_shared_library(path):
            return self.library(path, directories)
        if word not in self._known:
            file = Piece(path, content_of(path))
            if file.content.startswith(ARCHIVES):
                members = members_of(file, path, True, LinkError)
                self._known[word] = Archive(word, self.objects(list(_objects_among(members))))
            elif file.content.startswith((*BITCODE, *OBJECTS)):
                (only,) = self.objects([file])
                only.path = None if only.is_bitcode else path
                self._known[word] = only
            else:
                return self.library(path, directories)
        return self._known[word]

    def objects(self, pieces: Sequence[Piece]) -> list[Object]:
        """Read the symbols of each, on all cores."""
        jobs = [self._job(piece) for piece in pieces]
        limits = worker.limits_for_reading(
            max((p.content for p in pieces), key=len, default=b""), True
        )
        try:
            tables = worker.run_all(jobs, failure=LinkError, doing="reading it", limits=limits)
        except (LinkError, CompileError):  # One by one tells which is at fault.
            tables = [self._table_of(piece) for piece in pieces]
        found = [Object(*piece, table) for piece, table in zip(pieces, tables, strict=True)]
        return [self._fat_ir_of(each) or each for each in found]

    def _job(self, piece: Piece) -> _core.ReadLinkSymbols:
        return _core.ReadLinkSymbols(content=piece.content, default_triple=self._triple)

    def _table_of(self, piece: Piece) -> _core.LinkSymbols:
        try:
            return piece.read(self._job(piece), True, LinkError)
        except CompileError as error:
            raise piece.error(error.message, CompileError) from None

    def _fat_ir_of(self, native: Object) -> Object | None:
        if not self._takes_fat_ir or native.is_bitcode:
            return None
        if FAT_LTO_SECTION.encode() not in native.content:
            return None
        file = Piece(native.name, native.content)
        content = sections_of(file, True, LinkError).get(FAT_LTO_SECTION, b"")
        if not content.startswith(BITCODE):
            return None
        # After a partial link, the IR may be that of only some of the code.
        try:
            modules = self.objects([Piece(file.name, each) for each in split_modules(content)])
        except ValueError as error:
            raise file.error(str(error), LinkError) from None
        in_ir = {s.name for module in modules for s in module.symbols if s.is_defined}
        is_whole = all(s.name in in_ir for s in native.symbols if s.is_defined and not s.is_weak)
        is_one_file = content.count(BITCODE[0]) == 1 or len(modules) == 1
        return (
            self.objects([file._replace(content=content)])[0] if is_whole and is_one_file else None
        )

    def library(self, path: str, directories: Sequence[str]) -> Library:
        """Return the names of a shared library or a linker script, and of all that it leads to."""
        defined: set[str] = set()
        mentioned: set[str] = set()
        required: list[str] = []
        is_opaque = False
        waiting, seen = [(path, True)], {os.path.realpath(path)}
        for file, is_direct in waiting:
            status = os.stat(file)
            own, references, is_script = _names_in(file, status.st_mtime_ns, status.st_size)
            is_opaque |= own.is_opaque
            mentioned |= own.mentioned
            if is_direct:
                defined |= own.defined
                required += own.required
            places = [os.path.dirname(file), *directories]
            for reference in references:
                is_name = reference.startswith("-l")
                found = (find_library if is_name else find_file)(reference, places)
                is_opaque |= found is None
                if found is not None and os.path.realpath(found) not in seen:
                    seen.add(os.path.realpath(found))
                    waiting.append((found, is_direct and is_script))
        return Library(frozenset(defined), tuple(required), frozenset(mentioned), is_opaque)


def hides_its_symbols(native: Object) -> bool:
    """Whether only GCC's plugin can tell what the object uses."""
    return _GCC_MARK.encode() in native.content and any(s.name == _GCC_MARK for s in native.symbols)


def _objects_among(members: Sequence[Piece]) -> Iterator[Piece]:
    for member in members:
        if member.content.startswith((*BITCODE, *OBJECTS)):
            yield member
        else:
            problem = "this is neither bitcode nor an object file, and is not linked"
            errors.warn([Diagnostic("warning", problem, member.name)])


@lru_cache(maxsize=32)
def _names_in(path: str, time: int, size: int) -> tuple[Library, tuple[str, ...], bool]:
    """Return a file's own names, the files that it refers to, and whether it is a script."""
    file = Piece(path, content_of(path))
    is_archive = file.content.startswith(ARCHIVES)
    if not is_archive and not file.content.startswith(b"\x7fELF"):
        references = _files_of_script(file.content)
        return Library(is_opaque=references is None), references or (), True
    pieces = list(_objects_among(members_of(file, path, True, LinkError))) if is_archive else [file]
    objects = Reader("", takes_fat_ir=False).objects(pieces)
    symbols = [symbol for each in objects for symbol in each.symbols]
    library = Library(
        frozenset(s.name for s in symbols if s.is_defined),
        tuple(s.name for s in symbols if not (s.is_defined or s.is_weak or is_archive)),
        frozenset(s.name for s in symbols),
    )
    return library, tuple(name for each in objects for name in each.table.needed_libraries), False


def _files_of_script(content: bytes) -> tuple[str, ...] | None:
    """Return the files of a linker script that only stands for those, as `libc.so` does."""
    text = re.sub(r"/\*.*?\*/|OUTPUT_FORMAT\s*\([^)]*\)", " ", os.fsdecode(content), flags=re.S)
    if not re.fullmatch(r"\s*(GROUP|INPUT)\s*\([^={};\0]*", text):
        return None
    words = re.findall(r'[^\s(),"]+', text)
    return tuple(word for word in words if word not in ("GROUP", "INPUT", "AS_NEEDED"))
