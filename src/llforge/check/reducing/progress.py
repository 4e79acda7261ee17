"""The line that shows how far a reduction has come."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...errors import counted
from .search import Search


@contextmanager
def showing_progress(search: Search, shown: bool | None) -> Iterator[Callable[[], None]]:
    """Give a function to call after each test. By default only a terminal shows anything."""
    if not (bool(sys.stderr and sys.stderr.isatty()) if shown is None else shown):
        yield lambda: None
        return

    from rich import console, progress  # Slow to import.

    total = counted(search.best.instructions, "instruction")

    def state() -> str:
        return f"{search.best.instructions} of {total} left after {counted(search.tests, 'test')}"

    # Left to itself, rich would send what the user prints to its own stream.
    with progress.Progress(
        progress.TimeElapsedColumn(),
        "{task.description}",
        console=console.Console(stderr=True),
        redirect_stdout=bool(sys.stdout and sys.stdout.isatty()),
    ) as line:
        task = line.add_task(state(), total=None)
        try:
            yield lambda: line.update(task, description=f"{state()}; trying {search.step}")
        finally:
            line.update(task, description=state())
