"""Finding libraries where the linker will, and telling whether any file is bitcode."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from ..errors import LinkError
from ..ir.containers import ARCHIVES, BITCODE, THIN_ARCHIVE, Piece, members_of
from ..ir.triples import host_triple, parse_triple
from .flags import LinkFlags

# The linker searches some of these though the driver does not list them.
_USUAL_DIRECTORIES = (
    *("/usr/local/lib/{}", "/lib/{}", "/usr/lib/{}"),
    *("/usr/local/lib64", "/lib64", "/usr/lib64", "/usr/local/lib", "/lib", "/usr/lib"),
)


def find_file(name: str, directories: Sequence[str]) -> str | None:
    """Return the file of this name. An absolute one may be meant to lie in a sysroot."""
    places = (os.path.join(directory, os.path.basename(name)) for directory in directories)
    return next(filter(os.path.isfile, (*places, name) if os.sep in name else places), None)


def find_library(word: str, directories: Sequence[str], is_static: bool = False) -> str | None:
    """Return the file that `-lname` or `-l:file` stands for."""
    name = word.removeprefix("-l")
    suffixes = (".a",) if is_static else (".so", ".dylib", ".tbd", ".a")
    names = [name[1:]] if name.startswith(":") else [f"lib{name}{suffix}" for suffix in suffixes]
    paths = (os.path.join(directory, each) for directory in directories for each in names)
    return next(filter(os.path.isfile, paths), None)


def system_directories(driver: Sequence[str], triple: str, sysroot: str | None) -> list[str]:
    """Return where the driver looks for libraries unasked."""
    import subprocess

    if driver[0] == "builtin":
        from .system_libraries import library_folders

        return library_folders(parse_triple(triple), sysroot or LinkFlags(driver[1:]).sysroot)
    directories: list[str] = []
    with suppress(OSError):
        said = subprocess.run(
            [*driver, *([f"--sysroot={sysroot}"] if sysroot else []), "-print-search-dirs"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, "LC_ALL": "C"},
            check=False,
        ).stdout
        for line in os.fsdecode(said).splitlines():
            if line.startswith("libraries:"):
                directories += filter(None, line.partition("=")[2].split(os.pathsep))
    target = parse_triple(triple)
    if sysroot or target.fits(parse_triple(host_triple())):
        multiarch = f"{target.text.partition('-')[0]}-linux-{target.environment}"
        directories += [(sysroot or "") + each.format(multiarch) for each in _USUAL_DIRECTORIES]
    return directories


def has_bitcode(inputs: Sequence[str], flags: Sequence[str]) -> bool:
    """Whether any of the driver's `inputs` is bitcode, or an archive with some."""
    options = LinkFlags(flags)
    paths = (
        find_library(word, options.directories, options.is_static) if word[:2] == "-l" else word
        for word in inputs
    )
    return any(path and os.path.isfile(path) and _holds_bitcode(path) for path in paths)


def _holds_bitcode(path: str) -> bool:
    # What cannot be read is left for the driver to report.
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(len(THIN_ARCHIVE))
        if not start.startswith(ARCHIVES):
            return start.startswith(BITCODE)
        content = start + file.read()
        if start == THIN_ARCHIVE or any(magic in content for magic in BITCODE):
            members = members_of(Piece(path, content), path, True, LinkError)
            return any(member.content.startswith(BITCODE) for member in members)
    return False
