"""Finds a Linux system's libraries, also where it has only the files that programs need to run."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from ..errors import LinkError
from ..ir.triples import Triple, host_triple, parse_triple
from .runtime.glibc import MACHINES

_STATIC = ("-Bstatic", "-static", "--static", "-dn", "-non_shared")
_DYNAMIC = ("-Bdynamic", "-dy", "-call_shared")


def library_folders(triple: Triple, sysroot: str | None) -> list[str]:
    """Return the folders that a C compiler for the triple would search, in order."""
    multiarch = f"{triple.architecture}-linux-gnu"
    folders = [f"{prefix}/lib/{multiarch}" for prefix in ("/usr/local", "", "/usr")]
    folders.append(f"/usr/{multiarch}/lib")  # Debian's libraries for cross compilers.
    is_native = triple.fits(parse_triple(host_triple()))
    if sysroot or is_native:
        folders += [f"{p}/{lib}" for lib in ("lib64", "lib") for p in ("/usr/local", "", "/usr")]
    if sysroot:
        folders = [os.path.abspath(sysroot) + folder for folder in folders]
    elif is_native:
        folders = os.environ.get("LIBRARY_PATH", "").split(os.pathsep) + folders
    return [folder for folder in folders if os.path.isdir(folder)]


def find_runtime_file(name: str, folders: list[str], machine: str) -> str | None:
    """Return the first library of this name that is for the machine."""
    for folder in folders:
        with suppress(OSError), open(path := os.path.join(folder, name), "rb") as file:
            header = file.read(20)
            number = int.from_bytes(header[18:], "little")
            if header.startswith(b"\x7fELF\2") and number == MACHINES[machine].elf_number:
                return path
    return None


def with_versioned_names(arguments: list[str], system_folders: list[str]) -> list[str]:
    """Turn `-lz` into `-l:libz.so.1` where there is neither `libz.so` nor `libz.a`."""
    arguments = _joined(arguments)
    folders = [word[2:] for word in arguments if word.startswith("-L")] + system_folders
    resolved, is_static = [], False
    for word in arguments:
        is_static = word in _STATIC or (is_static and word not in _DYNAMIC)
        if word.startswith("-l") and not word.startswith("-l:") and not is_static:
            word = _versioned(word[2:], folders) or word
        resolved.append(word)
    return resolved


def _joined(arguments: list[str]) -> list[str]:
    """Give each folder and library in one spelling."""
    short = {"-L": "-L", "--library-path": "-L", "-l": "-l", "--library": "-l"}
    joined, rest = [], iter(arguments)
    for word in rest:
        option, has_value, value = word.partition("=")
        if word in short:
            word = short[word] + next(rest, "")
        elif has_value and option in ("--library-path", "--library"):
            word = short[option] + value
        joined.append(word)
    return joined


def _versioned(name: str, folders: list[str]) -> str | None:
    stems = [os.path.join(folder, f"lib{name}") for folder in folders]
    if any(os.path.isfile(stem + suffix) for stem in stems for suffix in (".so", ".a")):
        return None
    pattern = re.compile(rf"lib{re.escape(name)}\.so(\.[0-9]+)+")
    for folder in folders:
        with suppress(OSError):
            names = sorted(filter(pattern.fullmatch, os.listdir(folder)), key=len, reverse=True)
            # One library has several names, of which the shortest is its soname.
            files = {os.path.realpath(os.path.join(folder, each)): each for each in names}
            versions = sorted(each for path, each in files.items() if os.path.isfile(path))
            sonames = [v for v in versions if not any(v.startswith(f"{w}.") for w in versions)]
            if len(sonames) > 1:
                raise LinkError(
                    f"the library {name!r} could be {' or '.join(sonames)} in {folder}; "
                    "give the whole name of the one that the code was written for"
                )
            if sonames:
                return f"-l:{sonames[0]}"
    return None
