"""The built-in linker's WebAssembly modules."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from .. import _core
from ..errors import LinkError
from ..ir.files import write_file
from ..ir.triples import Triple
from ..target.file_kinds import is_wasm_object
from ..target.objects import content_of, read_object
from .driver_flags import Request
from .lld import Lld
from .runtime.webassembly import MAIN_WITH_ARGUMENTS, has_wasi
from .wasm_file import WasmFile

_CONSTRUCTORS = "__wasm_call_ctors"
_STACK_POINTER = "__stack_pointer"
_STACK_SIZE = 1 << 20
# The names of private functions that the parts of a module, or ThinLTO's modules, share.
_PROMOTED = re.compile(r"^llforge\.|\.llvm\.[0-9]+$")


def machine_options(triple: Triple) -> list[str]:
    """Return what makes lld refuse objects for another machine."""
    return [f"-m{triple.architecture}"]


def link(lld: Lld, request: Request, triple: Triple, modules: Sequence[bytes], path: str) -> str:
    """Write `path`, and return lld's warnings. `modules` are the objects that we have compiled."""
    # With the stack below the data, an overflow traps.
    arguments = ["--stack-first", "-z", f"stack-size={_STACK_SIZE}", *request.arguments]
    arguments.append("--no-whole-archive")
    if request.sysroot:
        arguments.append(f"-L{request.sysroot}/lib/{triple.architecture}-{triple.system}")
    lld.expect(modules)
    if request.has_option("r", "relocatable", "shared", "pie", "e", "entry"):
        return lld.link(arguments, ["-o", path])  # The flags ask for another kind of module.
    if request.is_shared:
        return _link_library(lld, request, arguments, path)
    if request.has_option("no-entry"):
        return _link_without_entry(lld, arguments, path)[0]

    defined = _functions_in(request)
    mains = sorted(defined & {"main", MAIN_WITH_ARGUMENTS})
    if "_start" in defined or (has_wasi(triple) and not request.has_start_files):
        return lld.link(arguments, ["-o", path])
    files = [word for word in request.arguments if os.path.isfile(word)]
    if not mains and all(map(is_wasm_object, files)):  # Else an archive may have it.
        raise LinkError(
            "a WebAssembly program needs a function main or _start, and has neither; "
            "link a shared library to export functions"
        )
    if has_wasi(triple):
        lld.expect([], ["_start"])
        return lld.link(arguments, ["-o", path])
    main = mains[-1] if mains else "main"
    return _link_without_entry(lld, [*arguments, f"--export={main}"], path)[0]


def _link_library(lld: Lld, request: Request, arguments: list[str], path: str) -> str:
    arguments = ["--import-undefined", "--export-dynamic", *arguments]
    said, exported = _link_without_entry(lld, arguments, path)
    # For this target clang hides every function, unless its flags say otherwise.
    if exported <= {b"_initialize"} and not request.has_option("no-export-dynamic"):
        names = sorted(name for name in _functions_in(request) if not _PROMOTED.search(name))
        if names:
            said, _ = _link_without_entry(lld, arguments + [f"--export={n}" for n in names], path)
    return said


def _link_without_entry(lld: Lld, arguments: list[str], path: str) -> tuple[str, set[bytes]]:
    """Return lld's warnings, and the names of the functions that the module exports.

    Unless the constructors are exported, lld has each call of the module run them again.
    """
    options = ["--no-entry", f"--export={_CONSTRUCTORS}", "-o", path]
    said = lld.link(arguments, options, watch=[_CONSTRUCTORS])
    if not os.path.isfile(path):  # As with --version.
        return said, set()
    file = WasmFile(content_of(path))
    if _CONSTRUCTORS not in lld.referenced and not _is_named(_CONSTRUCTORS, arguments):
        file.run_at_start(_CONSTRUCTORS.encode())
    if not _is_named(_STACK_POINTER, arguments) and "--export-all" not in arguments:
        file.hide(_STACK_POINTER.encode())
    write_file(path, bytes(file))
    return said, file.exported_functions() - {_CONSTRUCTORS.encode()}


def _is_named(symbol: str, arguments: list[str]) -> bool:
    return any(word.rpartition("=")[2] == symbol for word in arguments)


def _functions_in(request: Request) -> set[str]:
    """Return the external functions that the objects define. Archives do not count."""
    names = set()
    for path in request.arguments:
        if os.path.isfile(path) and is_wasm_object(path):
            content = content_of(path)
            try:
                symbols = read_object(_core.ListSymbols(content=content), content)
            except LinkError as error:
                raise LinkError(f"cannot link {path}: {error.message}") from None
            functions = [s for s in symbols if s.kind == "function" and s.section is not None]
            names |= {symbol.name for symbol in functions if symbol.binding != "local"}
    return names
