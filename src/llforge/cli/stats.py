"""`llforge stats`: counts what many files hold, on all cores."""

from __future__ import annotations

import argparse
import json
import os
import warnings
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from ..errors import Error
from ..ir import Module
from ..ir.files import has_suffix
from .arguments import Parser
from .inputs import is_loadable, name_of, read_found, with_directories_opened
from .outputs import require_apart, write_text
from .reports import blamed, is_styled, show_error, styled

_COLUMNS = ("functions", "declarations", "globals", "blocks", "instructions")
# Fewer files are read sooner than processes start.
_FEWEST_FOR_WORKERS = 8


class Counts(NamedTuple):
    """A number for each of the columns, and the instructions by opcode."""

    sizes: Counter[str]
    opcodes: Counter[str]

    def row(self) -> list[int]:
        """Return the numbers in the order of the columns."""
        return [self.sizes[column] for column in _COLUMNS]

    def ranking(self) -> list[tuple[str, int]]:
        """Return the opcodes, the most frequent first."""
        return sorted(self.opcodes.items(), key=lambda entry: (-entry[1], entry[0]))

    def as_json(self) -> dict[str, Any]:
        """Return the fields of a JSON object."""
        return {**dict(zip(_COLUMNS, self.row(), strict=True)), "opcodes": dict(self.ranking())}


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input("modules, or directories to search for them", many=True)
    parser.add_output()
    parser.add_argument("--json", action="store_true", help="write JSON, as for an output in .json")
    parser.add_argument("--opcodes", action="store_true", help="add a table of the opcodes")


def execute(options: argparse.Namespace) -> int:
    """Report on all files that can be read, and return 1 if one cannot."""
    paths = list(with_directories_opened(options.files))
    require_apart([options.output], paths)
    warnings.simplefilter("ignore")  # They are for `verify` to show.
    with closing(_survey(paths)) as survey:
        outcomes = list(zip(map(name_of, paths), _collected(survey, len(paths)), strict=True))

    total = Counts(Counter(), Counter())
    for _, outcome in outcomes:
        if isinstance(outcome, Error):
            show_error(outcome)
        else:
            total.sizes.update(outcome.sizes)
            total.opcodes.update(outcome.opcodes)
    counted = [(name, outcome) for name, outcome in outcomes if isinstance(outcome, Counts)]
    if options.json or has_suffix(options.output, ".json"):
        write_text(options.output, _as_json(outcomes, total))
    elif counted:
        write_text(options.output, _as_tables(counted, total, options))
    return int(len(counted) < len(outcomes))


def _count(module: Module) -> Counts:
    defined = [function for function in module.functions if not function.is_declaration]
    opcodes = Counter(inst.opcode for function in defined for inst in function.instructions)
    sizes = Counter(
        functions=len(defined),
        declarations=len(module.functions) - len(defined),
        globals=len(module.globals),
        blocks=sum(len(function.blocks) for function in defined),
        instructions=opcodes.total(),
    )
    return Counts(sizes, Counter({str(opcode): count for opcode, count in opcodes.items()}))


def _survey(paths: Sequence[str]) -> Generator[Counts | Error, None, None]:
    """Yield an outcome for each path. Of many, workers read all but JSON and pipes."""
    if len(paths) < _FEWEST_FOR_WORKERS:
        yield from map(_count_here, paths)
        return
    from ..batch import map as map_modules  # Slow to import.

    shared_out = set(filter(is_loadable, paths))
    in_order = [path for path in paths if path in shared_out]
    with closing(map_modules(_count, in_order, progress=False)) as results:
        for path in paths:
            if path not in shared_out:
                yield _count_here(path)
            elif (result := next(results)).error:
                yield blamed(result.error, path)
            elif result.value:
                yield result.value


def _count_here(path: str) -> Counts | Error:
    try:
        with read_found(path) as module:
            return _count(module)
    except Error as error:
        return error


def _collected(outcomes: Iterable[Counts | Error], total: int) -> list[Counts | Error]:
    """Wait for all outcomes, with a progress bar on a terminal."""
    if total < 2 or not os.isatty(2):
        return list(outcomes)
    from rich import console, progress  # Slow to import.

    terminal = console.Console(stderr=True, color_system="auto" if is_styled(2) else None)
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=terminal, transient=True) as bar:
        return list(bar.track(outcomes, total))


def _as_json(outcomes: Iterable[tuple[str, Counts | Error]], total: Counts) -> str:
    files = [
        {"path": name, **({"error": str(each)} if isinstance(each, Error) else each.as_json())}
        for name, each in outcomes
    ]
    return json.dumps({"files": files, "total": total.as_json()}, indent=2) + "\n"


def _as_tables(
    counted: list[tuple[str, Counts]], total: Counts, options: argparse.Namespace
) -> str:
    rows = [*counted, ("total", total)] if len(counted) > 1 else counted
    tables = [_table([*_COLUMNS, "file"], [[*counts.row(), name] for name, counts in rows])]
    if options.opcodes:
        whole = total.opcodes.total()
        shares = [[count, f"{count / whole:.1%}", opcode] for opcode, count in total.ranking()]
        tables.append(_table(["count", "share", "opcode"], shares))
    for lines in tables if options.output == "-" else ():
        lines[0] = styled(lines[0], "bold", 1)
    return "\n\n".join("\n".join(lines) for lines in tables) + "\n"


def _table(header: list[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The name comes last, as in `wc`, so that none is cut short and `sort -n` works."""
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in cells]
