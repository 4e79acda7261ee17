"""Cutting a file of bitcode into its modules.

A file is a magic number and a row of blocks, each with its length. A string table serves the
modules before it. A linker that joins sections of bitcode puts whole files one behind the other.
"""

from __future__ import annotations

import struct

MAGIC = b"BC\xc0\xde"
WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"
_PADDING = b"\0\n"
_MODULE, _IDENTIFICATION, _STRING_TABLE = 8, 13, 23


def split_modules(content: bytes) -> list[bytes]:
    """Return a file for each module. Raise `ValueError` if a later module may be damaged.

    A file of one module comes back as it is, and LLVM says what is wrong with it.
    """
    modules: list[bytes] = []
    position = 0
    while position < len(content):
        if content.startswith(WRAPPER_MAGIC, position) and position + 16 <= len(content):
            offset, size = struct.unpack_from("<II", content, position + 8)
            start, end = position + offset, min(position + offset + size, len(content))
            if offset < 16 or _read_file(content, start, end, modules) < end - 8:
                break
            position = end
        elif content.startswith(MAGIC, position):
            position = _read_file(content, position, len(content), modules)
        elif content[position] in _PADDING:
            position += 1
        else:
            break
    rest = content[position:]
    if len(modules) <= 1 and not (modules and (MAGIC in rest or _kind_of(rest, 0) is not None)):
        return [content]
    if rest:
        raise ValueError(f"invalid bitcode: it is damaged or cut off at byte {position}")
    return modules


def _kind_of(content: bytes, position: int) -> int | None:
    """Return the id of the block that starts at `position`, if one does."""
    header = int.from_bytes(content[position : position + 2], "little")
    return header >> 2 & 0xFF if header & 3 == 1 else None


def _read_file(content: bytes, start: int, end: int, modules: list[bytes]) -> int:
    """Add the modules of the file at `start`, and return where its sound blocks end."""
    if not content.startswith(MAGIC, start):
        return start
    position = start + len(MAGIC)
    without_table, identification = len(modules), b""
    while position + 8 <= end and (kind := _kind_of(content, position)) is not None:
        following = position + 8 + 4 * struct.unpack_from("<I", content, position + 4)[0]
        if following > end:
            break
        block = content[position:following]
        if kind == _MODULE:
            modules.append(MAGIC + identification + block)
        elif kind == _STRING_TABLE:
            modules[without_table:] = [module + block for module in modules[without_table:]]
            without_table = len(modules)
        identification = block if kind == _IDENTIFICATION else b""
        position = following
    return position - len(identification)
