"""What the names of ELF's sections and symbols mean."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .base import FunctionList, Names, addresses_in

NAMES = Names(
    file_formats=("elf64",),
    # Call frames reach these pointers at short range.
    private_prefixes=("DW.ref.",),
    made_for_each_unit=frozenset({"_GLOBAL_OFFSET_TABLE_", "__dso_handle"}),
    # The bounds of the program are not those of the code in a JIT.
    not_from_process=frozenset(
        {"_end", "_edata", "_etext", "__bss_start", "__data_start", "data_start"}
    ),
    # A linker pastes these between the C library's prologue and epilogue.
    refused_sections={
        name: f"only a system's linker can run the code in {name}; use {name}_array"
        for name in (".init", ".fini")
    },
)

_DEFAULT_PRIORITY = 65536
_FUNCTION_LIST = re.compile(r"\.(preinit_array|init_array|fini_array|ctors|dtors)(\..*)?", re.S)
_END_MARKS = (0, (1 << 64) - 1)
_BOUND = re.compile(r"__(?:start|stop)_([A-Za-z_]\w*)", re.ASCII)


def lists_functions(section: str) -> bool:
    """Whether a section holds the addresses of initialisers or finalisers."""
    return _FUNCTION_LIST.fullmatch(section) is not None


def function_list(section: str, content: bytes) -> FunctionList:
    """Read such a section, once it is relocated."""
    kind, *suffixes = section[1:].split(".")
    addresses = addresses_in(content)
    is_backwards = kind in ("ctors", "dtors")
    priority = -1 if kind == "preinit_array" else _DEFAULT_PRIORITY
    if suffixes and suffixes[-1].isdecimal():
        priority = 65535 - int(suffixes[-1]) if is_backwards else int(suffixes[-1])
    return FunctionList(
        "end" if kind in ("fini_array", "dtors") else "start",
        priority,
        tuple(each for each in addresses[:: -1 if is_backwards else 1] if each not in _END_MARKS),
    )


def bounded_sections(sections: Iterable[str]) -> Iterator[str]:
    """Give those for which a linker defines symbols at both ends: the ones that C can name."""
    return (name for name in sections if name.isascii() and name.isidentifier())


def bounds_of(section: str) -> tuple[str, str]:
    """Return the symbols of a section's start and end."""
    return f"__start_{section}", f"__stop_{section}"


def section_bounded_by(symbol: str) -> str | None:
    """Return the section whose start or end `symbol` would be."""
    match = _BOUND.fullmatch(symbol)
    return match[1] if match else None
