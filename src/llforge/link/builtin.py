"""The built-in linker: lld, behind the command line of a C compiler."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .. import _core
from ..errors import LinkError
from ..ir.triples import host_triple, parse_triple
from ..target.instrumented import advice_on_runtime
from ..target.target import Target
from . import elf, wasm
from .driver_flags import read_flags
from .lld import Lld
from .runtime import runtime_for


def run(
    command: list[str],
    targets: list[Target],
    modules: Sequence[bytes],
    names: Sequence[str],
    folder: str,
    output: str,
) -> str:
    """Do as a C compiler would for `command`, which ends in `-o` and a path in `folder`.

    `modules` are the objects in it that we have compiled, and `names` those of their sources,
    if each has just one. Returns the warnings.
    """
    if not _core.HAS_LLD:
        raise LinkError(
            "this llforge has no built-in linker, as the LLVM that it was built with lacks lld's "
            "static libraries; install a C compiler, or name one with driver= or $CC"
        )
    triple = parse_triple(targets[0].triple if targets else host_triple())
    if triple.object_format not in ("elf", "wasm"):
        raise LinkError(
            f"the built-in linker writes only ELF and WebAssembly; to link for {triple.text}, "
            "install its C compiler, and name it with driver= or $CC"
        )
    _, *flags, _, draft = command
    request = read_flags(["-no-pie"] * (triple.system != "linux") + flags)
    for word in flags:
        # lld would take it for a linker script that says nothing.
        if os.path.isabs(word) and os.path.isfile(word) and not os.path.getsize(word):
            raise LinkError(f"cannot link {word}: the file is empty")

    def without_drafts(said: str) -> str:
        for index, name in enumerate(names):
            said = said.replace(os.path.join(folder, f"module{index}.o"), name or f"module {index}")
        return said.replace(draft, output).replace(folder + os.sep, "")

    format = wasm if triple.object_format == "wasm" else elf
    options = format.machine_options(triple)
    lld = Lld(runtime_for(triple.text), options, format is wasm, folder, output)
    try:
        return without_drafts(format.link(lld, request, triple, modules, draft))
    except LinkError as error:
        raise LinkError(without_drafts(error.message) + advice_on_runtime(error.message)) from None
