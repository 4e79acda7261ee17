"""Finding the IR in what builds leave: archives, objects and files of several modules."""

from __future__ import annotations

import os
from typing import NamedTuple, TypeVar

from .. import _core, worker
from ..errors import Diagnostic, Error, LinkError, ParseError, with_os_error
from .bitcode_files import MAGIC, WRAPPER_MAGIC, split_modules

T = TypeVar("T")

THIN_ARCHIVE = b"!<thin>\n"
ARCHIVES = (b"!<arch>\n", THIN_ARCHIVE, b"<bigaf>\n")
BITCODE = (MAGIC, WRAPPER_MAGIC)
_MACHO = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xcf", b"\xfe\xed\xfa\xce")
_COFF = (b"\x64\x86", b"\x64\xaa", b"\x4c\x01", b"\xc4\x01")
OBJECTS = (b"\x7fELF", b"\0asm", *_MACHO, *_COFF)
UNIVERSAL = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")

_DEEPEST_ARCHIVE = 16

FAT_LTO_SECTION = ".llvm.lto"
_SECTIONS = (FAT_LTO_SECTION, ".llvmbc", "__bitcode")
_HOW_TO_BUILD = (
    "compile it with clang's -flto or -fembed-bitcode, or with rustc's -C embed-bitcode=yes"
)


class Piece(NamedTuple):
    """A file or a member of an archive, with what messages call it."""

    name: str
    content: bytes

    def error(self, reason: str, kind: type[Error] = ParseError) -> Error:
        """Make an error that names it."""
        return kind(reason, [Diagnostic("error", reason, self.name)])

    def read(self, job: worker.Job[T], isolate: bool, kind: type[Error] = ParseError) -> T:
        """Run a job on its content, which may be damaged."""
        limits = worker.limits_for_reading(self.content, isolate)
        try:
            return worker.run(job, failure=kind, doing="reading it", isolate=isolate, limits=limits)
        except (kind, LinkError) as error:
            raise self.error(error.message, kind) from None


def is_container(content: bytes) -> bool:
    """Whether this is something that holds IR, or could, but is not just one module."""
    if not content.startswith(BITCODE):
        return content.startswith((*ARCHIVES, *OBJECTS, *UNIVERSAL))
    try:
        return len(split_modules(content)) > 1
    except ValueError:
        return True


def members_of(
    archive: Piece, path: str | None, isolate: bool, kind: type[Error] = ParseError, depth: int = 0
) -> list[Piece]:
    """Return the members, with those of archives within. `path` is where the archive lies."""
    is_thin = archive.content.startswith(THIN_ARCHIVE)
    if is_thin and path is None:
        raise archive.error("a thin archive only names its members, so load it by its path", kind)
    members = []
    for name, content in archive.read(_core.ReadArchive(content=archive.content), isolate, kind):
        # This is rustc's description of the crate, and no part of a program.
        if os.path.basename(name).startswith("lib.rmeta"):
            continue
        member = Piece(f"{archive.name}({name})", content)
        if is_thin and path is not None:
            member = _read_member(member, os.path.join(os.path.dirname(path), name), kind)
        if not member.content.startswith(ARCHIVES):
            members.append(member)
        elif depth == _DEEPEST_ARCHIVE:
            raise member.error("archives are nested too deep", kind)
        else:
            members += members_of(member, None, isolate, kind, depth + 1)
    return members


def _read_member(member: Piece, path: str, kind: type[Error]) -> Piece:
    if "\0" in path or (os.path.exists(path) and not os.path.isfile(path)):
        raise member.error("this member of a thin archive is not a regular file", kind)
    try:
        with open(path, "rb") as file:
            return member._replace(content=file.read())
    except OSError as error:
        reason = f"cannot read {path}, which the thin archive names: {error.strerror}"
        raise with_os_error(member.error(reason, kind), error, path) from None


def sections_of(file: Piece, isolate: bool, kind: type[Error] = ParseError) -> dict[str, bytes]:
    """Return the contents of an object's sections. Those of one name are joined."""
    sections: dict[str, bytes] = {}
    for section in file.read(_core.ListSections(content=file.content), isolate, kind):
        sections[section.name] = sections.get(section.name, b"") + section.content
    return sections


def embedded_bitcode(file: Piece, isolate: bool) -> bytes:
    """Return the bitcode in an object, or raise `ParseError` with how to get some there."""
    sections = sections_of(file, isolate)
    for name in _SECTIONS:
        if (content := sections.get(name, b"").lstrip(b"\0")).startswith(BITCODE):
            return content
        if content:
            raise file.error(f"invalid bitcode in the section {name}")
    if sections.keys() & _SECTIONS:
        raise file.error(
            "this object has no IR, but only the marker of -fembed-bitcode=marker; "
            "compile it with -fembed-bitcode or -flto"
        )
    if any(name.startswith(".gnu.lto_") for name in sections):
        raise file.error(f"this object has no LLVM IR, but GCC's own; {_HOW_TO_BUILD}")
    if "__bundle" in sections:
        raise file.error(
            "this file has its IR in a bundle, which is not supported; load its objects"
        )
    raise file.error(f"this object has no IR, but only machine code; {_HOW_TO_BUILD}")


def modules_in(file: Piece, isolate: bool) -> list[Piece]:
    """Return the bitcode of each module in a file that is not an archive."""
    if file.content.startswith(UNIVERSAL):
        raise file.error("this file is for several architectures; take one out with lipo -thin")
    if not file.content.startswith((*BITCODE, *OBJECTS)):
        raise file.error("this is neither bitcode nor an object file")
    is_object = file.content.startswith(OBJECTS)
    try:
        modules = split_modules(embedded_bitcode(file, isolate) if is_object else file.content)
    except ValueError as error:
        raise file.error(str(error)) from None
    if len(modules) == 1:
        return [Piece(file.name, modules[0])]
    return [Piece(f"{file.name}, module {n}", each) for n, each in enumerate(modules, 1)]
