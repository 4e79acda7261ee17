"""Writing files whole or not at all."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeAlias

from ..errors import Error, FileError, OperandError, describe, with_os_error

StrPath: TypeAlias = str | os.PathLike[str]


def as_path(path: StrPath) -> str:
    """Return `path` as a string."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise OperandError(f"expected a path, not {describe(path)}")
    return os.fsdecode(path)


def has_suffix(path: str, *suffixes: str) -> bool:
    """Whether `path` ends in one of `suffixes`, in any letter case."""
    return path.lower().endswith(suffixes)


def unwritable(path: str, cause: OSError) -> Error:
    """Make the `FileError` that stands for `cause`."""
    return with_os_error(FileError(f"cannot write {path}: {cause.strerror or cause}"), cause, path)


@contextmanager
def replacing(path: StrPath) -> Iterator[str]:
    """Give a name to write to, which takes the place of `path` unless the block raises."""
    given = as_path(path)
    # A device or pipe, such as /dev/stdout, is written to and never replaced. A path that can
    # name no file gets the error of opening it.
    in_place = not os.path.basename(given) or (os.path.exists(given) and not os.path.isfile(given))
    final = os.path.realpath(given)
    draft = os.path.join(os.path.dirname(final), f".{os.urandom(6).hex()}.llforge")
    try:
        is_there = os.path.isfile(final)
        if is_there and not os.access(final, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        yield given if in_place else draft
        if not in_place:
            if is_there:  # It keeps its permissions, and may gain those to run.
                os.chmod(draft, os.stat(final).st_mode & 0o777 | os.stat(draft).st_mode & 0o100)
            os.replace(draft, final)
    except OSError as error:
        if isinstance(error, Error):  # It is about another file, which it names.
            raise
        raise unwritable(given, error) from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def write_file(path: StrPath, content: bytes) -> None:
    """Write `content`, keeping the old file if that fails."""
    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(content)
