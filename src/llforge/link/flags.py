"""What a driver's arguments mean for symbols. LTO must know that before the linker runs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

_ROOTS = frozenset(
    {"u", "undefined", "require-defined", "e", "entry", "init", "fini", "export"}
    | {"export-dynamic-symbol", "exported_symbol"}
)
_EXPORTING = frozenset({"rdynamic", "E", "export-dynamic", "export_dynamic", "shared"})
# With these, the linker reads names from elsewhere, or makes something that is linked again.
_OPAQUE = frozenset(
    {"T", "script", "dynamic-list", "export-dynamic-symbol-list", "undefined-glob", "export-all"}
    | {"dynamic-list-data", "dynamic-list-cpp-typeinfo", "r", "relocatable", "i"}
)
_TAKING_OTHER_FILES = frozenset({"Map", "dynamic-linker", "version-script", "dependency-file"})
_WITH_VALUE = _ROOTS | _TAKING_OTHER_FILES | {"wrap", "defsym", "L", "library-path", "z"}
_WITH_VALUE |= {"l", "library", "rpath", "soname", "h", "sysroot"}


class LinkFlags:
    """Options for the driver and for its linker are read alike, with one dash or two."""

    def __init__(self, words: Sequence[str]) -> None:
        self.directories: list[str] = []
        self.sysroot: str | None = None
        self.libraries: list[str] = []
        self.roots: list[str] = []
        """The symbols that the linker needs for its own part."""
        self.redefined: set[str] = set()
        """Those whose references the linker leads elsewhere."""
        self.names: set[str] = set()
        """The options that are given."""
        self.is_opaque = False
        """Whether anything may be used by something that only the linker sees."""
        for name, value in _options_in(words):
            self._note(name, value)

    def _note(self, name: str, value: str) -> None:
        self.names.add(value if name == "z" else name)
        if name in ("L", "library-path"):
            self.directories.append(value)
        elif name in ("l", "library"):
            self.libraries.append(f"-l{value}")
        elif name == "sysroot":
            self.sysroot = value
        elif name in _ROOTS:
            self.roots.append(value)
            self.is_opaque |= bool(re.search(r"[*?[]", value))
        elif name == "wrap":
            self.redefined.add(value)
            self.roots += [value, f"__wrap_{value}"]
        elif name == "defsym":
            symbol, _, expression = value.partition("=")
            self.redefined.add(symbol.strip())
            self.roots += re.findall(r"[\w.$]+", expression)
        elif name == "no-whole-archive":
            self.names.discard("whole-archive")
        elif name in _OPAQUE or re.fullmatch(r"T(?!text|data|bss).+", name):
            self.is_opaque = True
        elif not name:
            self.is_opaque |= value.startswith("@") or os.path.isfile(value)

    @property
    def is_static(self) -> bool:
        """Whether `-l` finds only archives."""
        return bool(self.names & {"static", "static-pie"})

    @property
    def exports_all(self) -> bool:
        """Whether an executable offers its symbols as a shared library does."""
        return bool(self.names & _EXPORTING)

    @property
    def allows_duplicates(self) -> bool:
        """Whether the first of two definitions counts."""
        return bool(self.names & {"allow-multiple-definition", "muldefs"})


def _options_in(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each option's name and value. A word that is not an option has no name."""
    left = iter(
        part
        for word in words
        for part in (word.split(",")[1:] if word.startswith("-Wl,") else [word])
        if part != "-Xlinker"
    )
    for word in left:
        name, has_value, value = word.lstrip("-").partition("=")
        if not word.startswith("-"):
            yield "", word
        elif name in _WITH_VALUE:
            yield name, value if has_value else next(left, "")
        elif word[1:2] in ("L", "l", "u", "e") and not re.match(
            "-(un|export|exclude|e[hmnr])", word
        ):
            yield word[1], word[2:]
        else:
            yield name, value
