"""Reading text and bitcode."""

from __future__ import annotations

import codecs
import io
import os
from typing import BinaryIO

from .. import _core, errors, worker
from ..errors import Diagnostic, OperandError, ParseError, describe, with_os_error
from .files import StrPath, as_path
from .metadata_chains import MAX_METADATA_DEPTH, has_overlong_chain
from .module import Context, Module
from .triples import UNSET_TRIPLES

__all__ = ["load", "parse"]

MAX_INPUT_SIZE = 1 << 31
_TOO_LONG = f"input may be at most {MAX_INPUT_SIZE >> 30} GiB long"


def load(
    path: StrPath, *, verify: bool = True, context: Context | None = None, isolate: bool = True
) -> Module:
    """Read a file of IR as text or bitcode, which are told apart by content. See `parse`.

    An archive, a file of several modules or an object with embedded bitcode gives one module with
    all of its IR. A member that has none raises `ParseError`, and two that clash `LinkError`.
    If the file cannot be read, the `ParseError` is also the `OSError` that `open` would raise.

    Examples:
        >>> ll.parse("@answer = global i32 42").save("answer.bc")
        >>> ll.load("answer.bc").globals["answer"].initializer
        ConstantInt(i32, 42)
    """
    name = as_path(path)
    try:
        with open(name, "rb") as file:
            content = read_input(file, name)
    except OSError as error:
        unreadable = _unreadable(name, f"cannot read this file: {error.strerror}")
        raise with_os_error(unreadable, error, name) from None
    return _read(content, name, name, verify, context, isolate)


def read_input(file: BinaryIO, name: str) -> bytes:
    """Read to the end, or raise `ParseError` at the limit: a pipe or device may have no end."""
    content = io.BytesIO()
    size = os.fstat(file.fileno()).st_size
    while max(size, content.tell()) <= MAX_INPUT_SIZE:
        if not content.write(file.read(1 << 20)):
            return content.getvalue()
    raise _unreadable(name, _TOO_LONG)


def parse(
    source: str | bytes,
    *,
    name: str = "<string>",
    verify: bool = True,
    context: Context | None = None,
    isolate: bool = True,
) -> Module:
    """Read IR from text, or from the bytes of a file that `load` takes; `name` is for messages.

    Raises `ParseError`, or `VerifyError` unless `verify` is False. The input is first read in a
    worker process, so that not even a damaged one can end this process; `isolate=False` saves that
    time, for input that is known to be sound.

    Examples:
        >>> m = ll.parse("define i32 @seven() { ret i32 7 }")
        >>> [f.name for f in m.functions]
        ['seven']
    """
    return _read(source, name, None, verify, context, isolate)


def _read(
    source: str | bytes,
    name: str,
    path: str | None,
    verify: bool,
    context: Context | None,
    isolate: bool,
) -> Module:
    if isinstance(source, bytes | bytearray | memoryview) and len(source) <= MAX_INPUT_SIZE:
        from .containers import Piece, is_container

        if is_container(source := bytes(source)):
            from .joining import read_container

            def read(piece: Piece, is_first: bool) -> Module:
                home = context if is_first else None
                return _read_module(piece.content, piece.name, verify, home, isolate)

            return read_container(Piece(str(name), source), path, isolate, read)
    return _read_module(source, name, verify, context, isolate)


def _read_module(
    source: str | bytes, name: str, verify: bool, context: Context | None, isolate: bool
) -> Module:
    module = Module._blank(name, context)
    content = _as_bytes(source, name)
    try:
        advice = worker.run(
            _core.FirstReading(content=content, name=str(name), must_verify=bool(verify)),
            failure=ParseError,
            doing="reading it",
            isolate=isolate,
            limits=worker.limits_for_reading(content, isolate),
        )
    except ParseError as error:
        if b"\0" in content[:16] and not _core.is_bitcode(content):
            raise _unreadable(name, "this is binary data, but not LLVM bitcode") from None
        if "crashed" in error.message and has_overlong_chain(content):
            reason = f"metadata is chained more than {MAX_METADATA_DEPTH} deep"
            raise _unreadable(name, f"{reason}, which is llforge's limit") from None
        raise (error if error.diagnostics else _unreadable(name, error.message)) from None
    errors.warn(advice.warnings)  # First, since a filter may turn one into an exception.
    _core.second_reading(module, advice.bitcode or content, advice.strip_debug_info, verify)
    if module.triple in UNSET_TRIPLES:
        module.triple = ""
    return module


def _as_bytes(source: str | bytes, name: str) -> bytes:
    if not isinstance(source, str | bytes | bytearray | memoryview):
        hint = "load takes paths" if isinstance(source, os.PathLike) else "pass str() of a module"
        raise OperandError(f"expected IR as str or bytes, not {describe(source)}; {hint}")
    if len(source) > MAX_INPUT_SIZE:
        raise _unreadable(name, _TOO_LONG)
    try:
        content = (
            source.encode(errors="surrogateescape") if isinstance(source, str) else bytes(source)
        )
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16").encode()
    except UnicodeError as error:
        raise _unreadable(name, f"this is not valid Unicode text: {error}") from None
    if _core.is_bitcode(content):
        return content
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _unreadable(name: str, reason: str) -> ParseError:
    return ParseError(reason, [Diagnostic("error", reason, name)])
