"""A module's text, cut into definitions from which local names and numbers can be taken out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from uuid import uuid4

from ...data import void
from ...ir import Function, Module, Value

# LLVM escapes each quote and line end inside a string.
_STRING = r'"[^"]*"'
_NAME = rf"(?:[-\w.$]+|{_STRING})"
# A string is a token too, so that nothing inside it is taken for a name.
_TOKEN = re.compile(rf"(%{_NAME}|{_STRING}|!\d+|#\d+|@\d+)", re.ASCII)
_BLOCK_ADDRESS = re.compile(rf"{_STRING}|blockaddress\((@{_NAME}), (%{_NAME})\)", re.ASCII)
_GLOBAL = re.compile(rf"{_STRING}|(@{_NAME})", re.ASCII)
_LABEL = re.compile(rf"\n\n?({_NAME}):.*", re.ASCII)
_RESULT = re.compile(rf"\n  (%{_NAME}) = ", re.ASCII)
_PARAMETER = re.compile(rf"{_STRING}| (%{_NAME})[,)]", re.ASCII)
_HEAD = re.compile(rf"(?:attributes )?([%@$#]{_NAME}|![^ ]+) = |target \w+|module asm", re.ASCII)
_UNIT_LIST = re.compile(rf"({_STRING})|, (?:enums|retainedTypes|globals|imports|macros): !\d+")
_LINE_OR_BODY = re.compile(r"(?m)^define .*\n(?:[^}\n].*\n|\n)*\}|^[^;\n].*")

Key = str
"""What a definition defines, as the text spells it: `@f`, `%point`, `!3` or `#0`."""


class Shape(NamedTuple):
    """Some text, apart from the names and numbers in it that mean nothing."""

    text: str
    values: list[str]
    """The arguments, blocks and instructions that it names."""
    references: list[Key]
    """The structs, metadata nodes, attribute groups and unnamed globals that it names."""


class Listing:
    """The definitions of a module, as they were when this was made."""

    def __init__(self, module: Module, text: str) -> None:
        self._marker = ""
        self._cut(text)
        if clashing := list(self._functions_with_a_value_named_as_a_struct(module)):
            # Only a parser could tell the two apart, so a copy gives the values other names.
            self._marker = f"v{uuid4().hex}"
            with module.clone() as copy:
                for index in clashing:
                    _prefix_values(copy.functions[index], self._marker)
                self._cut(str(copy))
        self._own_name, self._in_header_only = "", False
        self._blocks: dict[Key, dict[str, int]] = {}

    def _cut(self, text: str) -> None:
        self._texts: dict[Key, str] = {}
        self.functions: list[Key] = []
        for definition in _LINE_OR_BODY.findall(text):
            if definition.startswith(("define ", "declare ")):
                key = next(found[1] for found in _GLOBAL.finditer(definition) if found[1])
                self.functions.append(key)
                self._texts[key] = definition
            elif not definition.startswith("source_filename"):
                head = _HEAD.match(definition)
                key = head[1] or head[0] if head else definition
                earlier = self._texts.get(key)
                self._texts[key] = f"{earlier}\n{definition}" if earlier else definition
        # Each function leads to its compile unit, whose lists lead to much that is not its own.
        for index, unit in enumerate(re.findall(r"!\d+", self._texts.get("!llvm.dbg.cu", ""))):
            whole = self._texts.setdefault(f"compile unit {index}", self._texts[unit])
            self._texts[unit] = _UNIT_LIST.sub(r"\1", whole)
        self._structs = {key for key in self._texts if key[0] == "%"}

    def _functions_with_a_value_named_as_a_struct(self, module: Module) -> Iterator[int]:
        for index, key in enumerate(self.functions if self._structs else ()):
            text = self._texts[key]
            if text.startswith("define "):
                header = text[: text.index("\n")]
                defined = [*_RESULT.findall(text), *_PARAMETER.findall(header)]
                defined += [f"%{label}" for label in _LABEL.findall(text)]
                if not self._structs.isdisjoint([*defined, f"%{_entry_number(header)}"]):
                    yield index

    @cached_property
    def named(self) -> list[Key]:
        """The definitions that are known by their names, in the order of the text."""
        return [key for key in self._texts if key[0] != "%" and not key[1:].isdigit()]

    @cached_property
    def unnamed_globals(self) -> list[Key]:
        """The globals that have only a number."""
        return [key for key in self._texts if key[0] == "@" and key[1:].isdigit()]

    def ignore_name(self, function: Key, *, in_header_only: bool) -> None:
        """Have `shape` take out the name of this function too."""
        self._own_name, self._in_header_only = function, in_header_only

    def text(self, key: Key) -> str:
        """Return a definition. Each block has a label, spelt as its uses are, and no comment."""
        text = self._texts[key]
        if not text.startswith("define "):
            return text
        header, _, body = text.partition("\n")
        if body.startswith(" "):
            body = f"{_entry_number(header)}:\n{body}"
        return header + _LABEL.sub(r"\n%\1:", f"\n{body}")

    def plain_text(self, key: Key) -> str | None:
        """Return a definition as it was printed, if all of the same text have the same shape."""
        text = self._texts[key]
        return None if self._own_name or "blockaddress(" in text else text

    def references_in(self, text: str) -> list[Key]:
        """Return the references of the text's shape once each, without making that."""
        return [*filter(self._texts.__contains__, dict.fromkeys(_TOKEN.findall(text)))]

    def shown(self, line: str) -> str:
        """Return a line of `text` as LLVM writes it."""
        line = line.replace(self._marker, "") if self._marker else line
        return line[1:] if line.startswith("%") and line.endswith(":") else line

    def shape(self, text: str, *, numbered: bool) -> Shape:
        """Take the names out of `text`. If `numbered`, values are told apart by their order."""
        if "blockaddress(" in text:
            text = _BLOCK_ADDRESS.sub(self._by_position, text)
        if self._own_name and not self._in_header_only:
            text = _GLOBAL.sub(lambda name: "@" if name[1] == self._own_name else name[0], text)
        elif self._own_name and text.startswith(("define ", "declare ")):
            text = text.replace(f"{self._own_name}(", "@(", 1)
        parts = _TOKEN.split(text)
        tokens = parts[1::2]
        blanks, values, references = {}, set[str](), set[Key]()
        for token in dict.fromkeys(tokens):
            if token[0] == '"':
                blanks[token] = token
            elif token in self._texts:
                blanks[token] = f"{token[0]}?"
                references.add(token)
            else:
                blanks[token] = f"%{len(values)}" if numbered else "%"
                values.add(token)
        parts[1::2] = map(blanks.__getitem__, tokens)
        return Shape(
            "".join(parts),
            [] if numbered else [*filter(values.__contains__, tokens)],
            [*filter(references.__contains__, tokens)],
        )

    def _by_position(self, address: re.Match[str]) -> str:
        function, block = address.groups()
        if function is None or function not in self._texts:
            return address[0]
        if function not in self._blocks:
            labels = re.findall(r"(?m)^(%.*):$", self.text(function))
            self._blocks[function] = {label: index for index, label in enumerate(labels)}
        return f"blockaddress({function}, {self._blocks[function].get(block, block)})"


def _entry_number(header: str) -> int:
    """The text has no label for an entry block without a name."""
    return sum(name[1:].isdigit() for name in _PARAMETER.findall(header))


def _prefix_values(function: Function, prefix: str) -> None:
    values: list[Value] = [*function.args]
    for block in function.blocks:
        values += [block, *(each for each in block.instructions if each.type != void)]
    number = 0
    for value in values:
        name = value.name
        value.name = prefix + (name or str(number))
        number += not name
