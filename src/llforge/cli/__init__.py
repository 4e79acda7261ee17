"""The `llforge` command. It uses only public names."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import Error
from ..ir import LLVM_VERSION
from . import reports
from .arguments import Parser, UsageError
from .outputs import write_text

__all__ = ["main"]

# Each is a module with `add_arguments` and `execute`, imported only when it is the one to run.
_COMMANDS = {
    "run": "run the main function of a module",
    "verify": "check that files hold valid IR",
    "opt": "run passes on a module",
    "compile": "make an executable, a shared library, object files or assembly",
    "link": "join modules into one",
    "convert": "translate between text, bitcode and JSON",
    "extract": "take functions and variables out of a module",
    "diff": "show how two modules differ",
    "reduce": "make a module small while a test still holds",
    "cfg": "draw control-flow graphs",
    "prove": "prove that the functions of one module may replace those of another",
    "stats": "count functions, blocks and instructions in many files",
    "targets": "list the architectures, or a target's CPUs and features",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    reports.set_up()
    try:
        try:
            return _dispatch(sys.argv[1:] if arguments is None else arguments)
        except Error as error:
            reports.show_error(error)
        except MemoryError:
            reports.show_error(Error("out of memory"))
        return 1
    except KeyboardInterrupt:
        return _end_by(signal.SIGINT)
    except BrokenPipeError:
        return _end_by(signal.SIGPIPE)


def _dispatch(arguments: Sequence[str]) -> int:
    top = Parser(
        prog="llforge",
        description="LLVM 22 for Python. Each command reads IR as text, bitcode or JSON.",
        epilog="`llforge COMMAND --help` describes a command.",
    )
    top.add_argument("--version", action="store_true", help="show the version and exit")
    commands = top.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    chosen = top.parse_args([top.spelt_out(word) for word in arguments[:1]])
    if chosen.version:
        from importlib.metadata import version  # Slow to import.

        write_text("-", f"llforge {version('llforge')} (LLVM {'.'.join(map(str, LLVM_VERSION))})\n")
        return 0
    if chosen.command is None:
        top.error(f"name a command: {', '.join(_COMMANDS)}")

    command = import_module(f".{chosen.command}", __name__)
    summary = _COMMANDS[chosen.command]
    parser = Parser(
        prog=f"llforge {chosen.command}", description=f"{summary[0].upper()}{summary[1:]}."
    )
    command.add_arguments(parser)
    try:
        return command.execute(parser.parse_words(arguments[1:])) or 0
    except UsageError as error:
        parser.error(str(error))


def _end_by(number: signal.Signals) -> int:
    """A shell leaves its loop only if the command has died of the signal itself."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    return 128 + number
