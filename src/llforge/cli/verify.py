"""`llforge verify`: checks files, and is silent about the valid ones."""

from __future__ import annotations

import argparse

from ..errors import Error
from .arguments import Parser
from .inputs import read_found, with_directories_opened
from .reports import show_error


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input("modules, or directories to search for them", many=True)


def execute(options: argparse.Namespace) -> int:
    """Report each invalid file, and return 1 if there is one."""
    status = 0
    for path in with_directories_opened(options.files):
        try:
            read_found(path).close()
        except Error as error:
            show_error(error)
            status = 1
    return status
