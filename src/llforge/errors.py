"""What llforge raises and warns of."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

__all__ = [
    "CompileError",
    "Diagnostic",
    "DiagnosticWarning",
    "Error",
    "FileError",
    "LinkError",
    "OperandError",
    "OutOfRangeError",
    "ParseError",
    "StaleHandleError",
    "TransformError",
    "TrapError",
    "UnknownNameError",
    "VerifyError",
]

_WIDEST_SOURCE_LINE = 160


class Diagnostic(NamedTuple):
    """A message from LLVM. Lines and columns count from 1, and are None where unknown."""

    kind: str
    message: str
    filename: str | None = None
    line: int | None = None
    column: int | None = None
    source_line: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.filename, self.line, self.column) if part)
        text = f"{place}: {self.message}" if place else self.message
        if not (self.source_line and self.column):
            return text
        before = self.source_line.encode()[: self.column - 1].decode(errors="ignore")
        start = max(len(before) - _WIDEST_SOURCE_LINE // 2, 0)
        shown = self.source_line[start : start + _WIDEST_SOURCE_LINE]
        printable = "".join(c if c.isprintable() else " " if c == "\t" else "?" for c in shown)
        return f"{text}\n{printable}\n{' ' * (len(before) - start)}^"


class SourceLocation(NamedTuple):
    """A place in the source. Lines and columns count from 1, and are 0 where unknown."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Error(Exception):
    """The base of all llforge's errors."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.message = message
        """What went wrong, without its place."""
        self.diagnostics = tuple(diagnostics)
        """What LLVM reported, if anything."""

    def __str__(self) -> str:
        return str(self.diagnostics[0]) if self.diagnostics else self.message


class _Hinted(Error):
    """It looks for the nearest name only once it is read, as most are caught unread."""

    _find_hint: Callable[[], str] | None = None

    def _add_hint(self) -> None:
        if find_hint := vars(self).pop("_find_hint", None):
            with suppress(StaleHandleError):
                vars(self)["message"] += find_hint()
                self.args = (self.message,)

    if not TYPE_CHECKING:  # Type checkers would take any attribute for present.

        def __getattribute__(self, name: str) -> Any:
            if name in ("message", "args"):
                self._add_hint()
            return super().__getattribute__(name)

    def __repr__(self) -> str:
        self._add_hint()
        return super().__repr__()

    def __reduce__(self) -> str | tuple[Any, ...]:
        self._add_hint()
        return super().__reduce__()


class OperandError(Error):
    """A call got an argument that does not fit. It has changed nothing."""


class OutOfRangeError(OperandError, IndexError):
    """An index lies outside its collection."""


class UnknownNameError(_Hinted, OperandError, KeyError):
    """A collection has nothing by this name."""


class SignatureError(OperandError, TypeError):
    """A call's arguments do not fit the signature, as when it is written for llvmlite."""


class FieldError(OperandError, AttributeError):
    """An instruction has no such field, or the field cannot be assigned."""


class StaleHandleError(Error):
    """The object has been erased, removed or closed."""


class VerifyError(Error):
    """The IR is not valid."""


class TransformError(Error):
    """A transformation is not possible here. It has changed nothing."""


class CompileError(Error):
    """LLVM cannot optimise this module or make code of it, or has no such target."""


class LinkError(_Hinted):
    """Modules or objects cannot be joined, or a symbol cannot be found."""


class FileError(Error, OSError):
    """A file cannot be written. It is also the `OSError` that `open` would raise."""


TrapKind: TypeAlias = Literal["division", "memory", "trap", "stack", "instruction", "timeout"]


class TrapError(Error):
    """JIT code has faulted or run out of time, and the call was abandoned there."""

    kind: TrapKind = "trap"
    """What ended the call."""
    frames: tuple[str, ...] = ()
    """The names of the functions that were running, innermost first."""
    location: SourceLocation | None = None
    """Where the innermost was in its source, if it has debug info."""
    _signal = 0

    @property
    def function(self) -> str:
        """The name of the innermost function."""
        return self.frames[0] if self.frames else ""


class ParseError(Error):
    """The input cannot be read as IR."""

    @property
    def _first(self) -> Diagnostic:
        return self.diagnostics[0] if self.diagnostics else Diagnostic("error", self.message)

    @property
    def filename(self) -> str | None:
        """The name of the input."""
        return self._first.filename

    @property
    def line(self) -> int | None:
        """The line of the fault, from 1."""
        return self._first.line

    @property
    def column(self) -> int | None:
        """The column of the fault, in bytes from 1."""
        return self._first.column

    @property
    def source_line(self) -> str | None:
        """The text of that line."""
        return self._first.source_line


class DiagnosticWarning(UserWarning):
    """A warning from LLVM."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic
        """The message and its place."""


def with_os_error(error: Error, cause: OSError, path: str) -> Error:
    """Return `error` as one that is also of the class of `cause`, such as `FileNotFoundError`."""
    os_class = next(base for base in type(cause).__mro__ if base.__module__ == "builtins")
    details = cause.errno, cause.strerror, path
    return _join(type(error), os_class, error.message, error.diagnostics, details)


def _join(
    error_class: type[Error],
    os_class: type[OSError],
    message: str,
    diagnostics: Sequence[Diagnostic],
    details: tuple[int | None, str | None, str],
) -> Error:
    error = _joined_class(error_class, os_class)(message, diagnostics)  # type: ignore[arg-type]
    for name, value in zip(("errno", "strerror", "filename"), details, strict=True):
        vars(OSError)[name].__set__(error, value)  # A ParseError's own filename is read-only.
    return error


@cache
def _joined_class(error_class: type[Error], os_class: type[OSError]) -> type[Error]:
    def reduce(self: Any) -> tuple[object, ...]:
        details = self.errno, self.strerror, self.filename
        return _join, (error_class, os_class, self.message, self.diagnostics, details), vars(self)

    members = {"__module__": __name__, "__doc__": error_class.__doc__, "__reduce__": reduce}
    return type(error_class.__name__, (error_class, os_class), members)


def warn(diagnostics: Iterable[Diagnostic]) -> None:
    """Issue LLVM's warnings, from the line of the user's code that led to them."""
    for diagnostic in diagnostics:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
            frame, level = frame.f_back, level + 1
        warnings.warn(DiagnosticWarning(diagnostic), stacklevel=level)


def describe(value: object) -> str:
    """Name any Python value in a message, briefly."""
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    try:
        text = repr(value).replace("\n", " ")
    except (RecursionError, ValueError):
        text = f"a very large {type(value).__name__}"
    return text if len(text) <= 120 else text[:117] + "..."


def counted(number: int, noun: str) -> str:
    """Return "1 unit" or "2 units"."""
    return f"{number} {noun}{'s' * (number != 1)}"


def suggestion(wrong: object, candidates: Iterable[str]) -> str:
    """Return "; did you mean 'x'?", or nothing if no candidate is near."""
    import difflib  # Slow to import, and needed only after a mistake.

    nearest = difflib.get_close_matches(str(wrong), [str(name) for name in candidates], n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def unknown_symbol(message: str, name: str, known: Callable[[], Iterable[str]]) -> LinkError:
    """Return the error for a look-up, which asks for the `known` names once it is read."""
    error, otherwise = LinkError(message), "; private and internal names are not kept"
    error._find_hint = lambda: suggestion(name, known()) or otherwise
    return error


def unknown_name(what: str, name: object, known: Callable[[], Iterable[str]]) -> UnknownNameError:
    """Return "there is no `what` `name`", which asks for the `known` names once it is read."""
    error = UnknownNameError(f"there is no {what} {describe(name)}")
    error._find_hint = lambda: suggestion(name, known())
    return error
