"""What the names of Mach-O's sections and symbols mean.

The core names symbols as IR does: without the `_` that Mach-O puts before them, and behind the
character 1 if they have none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .base import FunctionList, Names, addresses_in

NAMES = Names(
    file_formats=("Mach-O 64-bit", "Mach-O arm64"),
    private_prefixes=(),
    made_for_each_unit=frozenset({"__dso_handle", "_tlv_bootstrap"}),
    # macOS cannot forget these handlers when their unit is removed.
    not_from_process=frozenset({"pthread_atfork", "at_quick_exit"}),
    refused_sections={
        f"__DATA,__objc_{name}": "the JIT does not register code with the Objective-C runtime"
        for name in ("classlist", "catlist", "selrefs")
    },
)

_BOUND = re.compile(r"\x01section\$(?:start|end)\$([^$]+)\$(.+)")
_COMPILERS_OWN = re.compile(
    r".*,__(text|const|cstring|ustring|literal\d+|data|bss|common|StaticInit|eh_frame"
    r"|gcc_except_tab|mod_(init|term)_func|thread_\w+)"
)


def lists_functions(section: str) -> bool:
    """Whether a section holds the addresses of initialisers or finalisers."""
    return section.endswith((",__mod_init_func", ",__mod_term_func"))


def function_list(section: str, content: bytes) -> FunctionList:
    """Read such a section. Priorities count only within one object, which is in their order."""
    return FunctionList("start" if "init" in section else "end", 0, addresses_in(content))


def bounded_sections(sections: Iterable[str]) -> Iterator[str]:
    """Give those that a program has named itself."""
    return (name for name in sections if not _COMPILERS_OWN.fullmatch(name))


def bounds_of(section: str) -> tuple[str, str]:
    """Return the symbols of a section's start and end."""
    name = section.replace(",", "$", 1)
    return f"\x01section$start${name}", f"\x01section$end${name}"


def section_bounded_by(symbol: str) -> str | None:
    """Return the section whose start or end `symbol` would be."""
    match = _BOUND.fullmatch(symbol)
    return f"{match[1]},{match[2]}" if match else None
