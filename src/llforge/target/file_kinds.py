"""What a linker's input is, by its first bytes."""

from __future__ import annotations

import re

from ..errors import LinkError

_MACHO = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
_ELF_SHARED, _MACHO_DYLIB = 3, 6


def _header_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(18)
    except OSError as error:
        raise LinkError(f"cannot link {path}: {error.strerror}") from None


def is_macho(path: str) -> bool:
    """Whether the file is an object or a library in Apple's format."""
    return _header_of(path).startswith(_MACHO)


def is_wasm_object(path: str) -> bool:
    """Whether the file is an object in WebAssembly's format."""
    return _header_of(path).startswith(b"\0asm")


def holds_objects(path: str) -> bool:
    """Whether the file is in ELF, WebAssembly or bitcode, or is an archive, and so is no script."""
    return _header_of(path).startswith(
        (b"\x7fELF", b"\0asm", b"BC\xc0\xde", b"!<arch>", b"!<thin>")
    )


def is_shared_library(path: str) -> bool:
    """Whether a program that is linked with the file looks for it when it starts."""
    header = _header_of(path)
    if header.startswith(b"\x7fELF"):
        return (
            int.from_bytes(header[16:], "big" if header[5:6] == b"\2" else "little") == _ELF_SHARED
        )
    if header.startswith(_MACHO):
        return int.from_bytes(header[12:16], "little") == _MACHO_DYLIB
    # A linker script or a universal file may stand for a library.
    return not header.startswith(b"\0asm") and bool(re.search(r"\.(so(\.[0-9]+)*|dylib)\Z", path))
