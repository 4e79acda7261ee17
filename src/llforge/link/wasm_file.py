"""Reads the exports of a linked WebAssembly module, and gives it a start function."""

from __future__ import annotations

from typing import NamedTuple

_IMPORTS, _EXPORTS, _START, _CODE = 2, 7, 8, 10
_FUNCTION, _TABLE, _MEMORY = 0, 1, 2
_EMPTY_BODY = b"\0\x0b"


class _Export(NamedTuple):
    kind: int
    target: int


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.position = content, 0

    def number(self) -> int:
        value = shift = 0
        while True:
            byte = self.content[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def sized(self) -> bytes:
        size = self.number()
        self.position += size
        return self.content[self.position - size : self.position]


def _number(value: int) -> bytes:
    return bytes([value & 0x7F | 0x80]) + _number(value >> 7) if value >> 7 else bytes([value])


def _sized(content: bytes) -> bytes:
    return _number(len(content)) + content


class WasmFile:
    """A module as lld has written it."""

    def __init__(self, content: bytes) -> None:
        self._header, reader = content[:8], _Reader(content[8:])
        self._sections: list[tuple[int, bytes]] = []
        while reader.position < len(reader.content):
            self._sections.append((reader.number(), reader.sized()))
        reader = self._section(_EXPORTS)
        self._exports = {
            reader.sized(): _Export(reader.number(), reader.number())
            for _ in range(reader.number())
        }
        self._start: int | None = None

    def exported_functions(self) -> set[bytes]:
        """Return their names."""
        return {name for name, export in self._exports.items() if export.kind == _FUNCTION}

    def hide(self, name: bytes) -> None:
        """Take away an export, if it is there."""
        self._exports.pop(name, None)

    def run_at_start(self, name: bytes) -> None:
        """Have an engine call an exported function when it instantiates the module, and only then.

        With shared memory each thread has an instance, so the host must call it, as `_initialize`.
        """
        export = self._exports.pop(name)
        code = self._section(_CODE)
        code.number()
        for _ in range(export.target - self._count_imported_functions()):
            code.sized()
        if code.sized() == _EMPTY_BODY:
            return
        if any(kind == _START for kind, _ in self._sections):
            self._exports[b"_initialize"] = export
        else:
            self._start = export.target

    def __bytes__(self) -> bytes:
        parts = [self._header]
        for kind, content in self._sections:
            if kind == _EXPORTS:
                content = _number(len(self._exports)) + b"".join(
                    _sized(name) + _number(export.kind) + _number(export.target)
                    for name, export in self._exports.items()
                )
            parts += [_number(kind), _sized(content)]
            if kind == _EXPORTS and self._start is not None:
                parts += [_number(_START), _sized(_number(self._start))]
        return b"".join(parts)

    def _section(self, kind: int) -> _Reader:
        return _Reader(next((content for its, content in self._sections if its == kind), b"\0"))

    def _count_imported_functions(self) -> int:
        reader, count = self._section(_IMPORTS), 0
        for _ in range(reader.number()):
            reader.sized()
            reader.sized()
            kind, first = reader.number(), reader.number()
            if kind == _FUNCTION:
                count += 1
            elif kind in (_TABLE, _MEMORY):
                limits = reader.number() if kind == _TABLE else first
                # The least size, and perhaps the greatest and that of a page.
                for _ in range(1 + bool(limits & 1) + bool(limits & 8)):
                    reader.number()
            else:
                reader.number()
        return count
