"""Errors and warnings, as the user sees them on standard error."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Diagnostic, DiagnosticWarning, Error


def set_up() -> None:
    """Make standard error take any name, and warnings look like the other messages."""
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="surrogateescape")
    warnings.simplefilter("default", DiagnosticWarning)
    warnings.showwarning = lambda message, *_, **__: show_warning(str(message))


def error_in(
    name: str,
    message: str,
    line: int | None = None,
    column: int | None = None,
    source_line: str | None = None,
) -> Error:
    """Make an error that has a place."""
    return Error(message, [Diagnostic("error", message, name, line, column, source_line)])


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Give the file's name to the errors of the block that name no place."""
    try:
        yield
    except Error as error:
        raise blamed(error, name) from None


def blamed(error: BaseException, name: str) -> Error:
    """Return the error with a place: its own, or else the file `name`."""
    place = (
        error.diagnostics[0].filename if isinstance(error, Error) and error.diagnostics else None
    )
    if isinstance(error, Error) and place not in (None, "", "<inline asm>"):
        return error
    return error_in(name, str(error).removeprefix(f"{name}: "))


def show_error(error: Error) -> None:
    """Show `place: message`, and under it the source line and a caret if it has them."""
    first = error.diagnostics[0] if error.diagnostics else Diagnostic("error", error.message)
    text = str(first) if first.filename else f"llforge: {first}"
    heading, *details = text.split("\n")
    if details and details[-1].strip() == "^":
        details[-1] = styled(details[-1], "bold green", 2)
    show(styled(heading, "bold red", 2), *details)


def show_warning(message: str) -> None:
    """Show a warning."""
    show(f"llforge: {styled('warning:', 'bold magenta', 2)} {message}")


def show(*lines: object) -> None:
    """Write lines to standard error."""
    sys.stderr.writelines(f"{line}\n" for line in lines)


def is_styled(descriptor: int) -> bool:
    """Whether this is a terminal whose user wants colour."""
    return os.isatty(descriptor) and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"


def styled(text: str, style: str, descriptor: int) -> str:
    """Return the text in one of rich's styles if it is bound for a terminal, else as it is."""
    if not is_styled(descriptor):
        return text
    from rich.style import Style  # Slow to import.

    return Style.parse(style).render(text)
