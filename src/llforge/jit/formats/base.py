"""What the JIT's linker asks of an object format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, Protocol


class FunctionList(NamedTuple):
    """A section of initialisers or finalisers. Lower priorities start first and end last."""

    when: Literal["start", "end"]
    priority: int
    addresses: tuple[int, ...]


class Names(NamedTuple):
    """Names that have a meaning of their own in a format."""

    file_formats: tuple[str, ...]
    """How `ObjectFile.format` starts for its 64-bit objects."""
    private_prefixes: tuple[str, ...]
    """Of symbols that each object keeps its own copy of."""
    made_for_each_unit: frozenset[str]
    """Symbols that the loader defines."""
    not_from_process: frozenset[str]
    """Symbols that the process may export, but whose definitions there would be wrong."""
    refused_sections: Mapping[str, str]
    """Sections that the JIT cannot honour, each with the reason."""


class Format(Protocol):
    """Each format is a module with these members."""

    NAMES: Names

    def lists_functions(self, section: str) -> bool:
        """Whether a section holds the addresses of initialisers or finalisers."""

    def function_list(self, section: str, content: bytes) -> FunctionList:
        """Read such a section, once it is relocated."""

    def bounded_sections(self, sections: Iterable[str]) -> Iterator[str]:
        """Give those for which a linker defines symbols at both ends."""

    def bounds_of(self, section: str) -> tuple[str, str]:
        """Return the symbols of a section's start and end."""

    def section_bounded_by(self, symbol: str) -> str | None:
        """Return the section whose start or end `symbol` would be."""


def addresses_in(content: bytes) -> tuple[int, ...]:
    """Return the pointers that a section holds."""
    return tuple(memoryview(content[: len(content) // 8 * 8]).cast("Q"))
