"""The `llforge` command. It uses only public names."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Sequence

from .. import errors
from . import run

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="llforge", description="LLVM 22 for Python.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run.register(commands.add_parser("run", help="run the main function of a module"))
    options = parser.parse_args(arguments)
    warnings.formatwarning = lambda message, *_: f"llforge: warning: {message}\n"
    try:
        status: int = options.command(options)
    except errors.Error as error:
        has_place = error.diagnostics and error.diagnostics[0].filename
        print(error if has_place else f"llforge: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
