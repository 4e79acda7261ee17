"""The built-in linker's executables and shared libraries in ELF."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..errors import LinkError
from ..ir.triples import Triple
from .driver_flags import Request
from .lld import Lld
from .runtime import glibc
from .system_libraries import find_runtime_file, library_folders, with_versioned_names

# Linked only if used. Before glibc 2.34, the last three hold what libc does now.
_BESIDE_LIBC = ("libgcc_s.so.1", "libpthread.so.0", "libdl.so.2", "librt.so.1")


def machine_options(triple: Triple) -> list[str]:
    """Return what makes lld refuse objects for another machine."""
    machine = glibc.MACHINES.get(triple.architecture)
    return ["-m", machine.emulation] if machine and not triple.abi_variant else []


def link(lld: Lld, request: Request, triple: Triple, modules: Sequence[bytes], path: str) -> str:
    """Write `path`, and return lld's warnings. `modules` are the objects that we have compiled."""
    _check(request, triple)
    folders = library_folders(triple, request.sysroot) if triple.system == "linux" else []
    first, last = ["--eh-frame-hdr", "--build-id", *_output_kind(request, triple)], []
    if request.sysroot:
        first.append(f"--sysroot={os.path.abspath(request.sysroot)}")

    libc, beside_libc = _c_library(triple, folders) if request.has_default_libraries else ([], [])
    if request.has_start_files:
        opening, closing = glibc.start_files(triple.architecture, not request.is_shared)
        objects = lld.runtime.compile(opening | closing)
        *opening_paths, closing_path = lld.write(objects)
        first += opening_paths
        last.append(closing_path)
    lld.expect(modules)

    # Our helpers stand for libgcc.
    arguments = [word for word in request.arguments if word != "-lgcc" or not lld.runtime.helpers]
    if request.is_static:
        arguments.insert(0, "-static")
    arguments = with_versioned_names(arguments, folders) + [f"-L{folder}" for folder in folders]
    arguments += ["--no-whole-archive", "--no-as-needed"] + ["-Bdynamic"] * bool(libc)
    before, after = [*first, *arguments, *libc], ["--as-needed", *beside_libc, *last, "-o", path]
    try:
        return lld.link(before, after)
    except LinkError as error:
        # Trampolines run on the stack. GNU ld grants an object that, and lld wants to be told.
        if "requires an executable stack" not in error.message:
            raise
        return lld.link(["-zexecstack", *before], after)


def _check(request: Request, triple: Triple) -> None:
    needs_libc = request.has_start_files or request.has_default_libraries
    if needs_libc and not glibc.is_supported(triple):
        raise LinkError(
            f"the built-in linker has no start-up code for {triple.text}, only for x86-64 and "
            "AArch64 Linux with glibc; give its C compiler as driver=, or the flag -nostdlib"
        )
    if needs_libc and request.is_static:
        raise LinkError(
            "the built-in linker cannot link the C library statically; "
            "give a C compiler as driver=, or the flag -nostdlib"
        )


def _output_kind(request: Request, triple: Triple) -> list[str]:
    if request.is_shared:
        return ["-shared"]
    if request.is_static:
        return []
    kind = ["-pie"] if request.is_pie else []
    if glibc.is_supported(triple):
        kind.append(f"--dynamic-linker={glibc.MACHINES[triple.architecture].loader}")
    return kind


def _c_library(triple: Triple, folders: list[str]) -> tuple[list[str], list[str]]:
    """Return libc, and the libraries that a C compiler links beside it."""
    machine = triple.architecture
    if not (libc := find_runtime_file("libc.so.6", folders, machine)):
        raise LinkError(
            f"linking for {triple.text} needs its libc.so.6, which was not found; "
            "name the root of such a system with the flag --sysroot=DIRECTORY"
        )
    names = os.path.basename(glibc.MACHINES[machine].loader), *_BESIDE_LIBC
    found = (find_runtime_file(name, folders, machine) for name in names)
    return [libc], [path for path in found if path]
