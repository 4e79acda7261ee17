"""The progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int | None, shown: bool) -> Iterator[Callable[[bool], None]]:
    """Give a function to call for each finished file, with whether it failed."""
    if not shown:
        yield lambda failed: None
        return

    from rich import console, progress

    columns = [progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()]
    # Left to itself, rich would send what the user prints to its own stream.
    with progress.Progress(
        *columns,
        "{task.description}",
        console=console.Console(stderr=True),
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task, failures = bar.add_task("", total=total), 0

        def advance(failed: bool) -> None:
            nonlocal failures
            failures += failed
            bar.update(task, advance=1, description=f"{failures} failed" if failures else "")

        yield advance
