"""`llforge reduce`: makes a module small while a test still holds, as `llvm-reduce` does."""

from __future__ import annotations

import argparse
import os
import shutil

from ..batch import usable_cores
from ..check.reducing.program_tests import program_tester
from ..check.reducing.progress import showing_progress
from ..check.reducing.search import Candidate, Search
from ..ir.files import has_suffix
from .arguments import Parser, UsageError, seconds
from .inputs import name_of, read_module
from .outputs import is_plain_file, require_apart, write_module
from .reports import blaming


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.add_input()
    parser.add_ir_output()
    parser.add_argument(
        "--test",
        metavar="PROGRAM",
        help="gets the path of a module, and exits with 0 if that is interesting",
    )
    parser.add_argument(
        "--test-arg",
        action="append",
        default=[],
        metavar="WORD",
        help="an argument for the test, before the path; may be given several times",
    )
    parser.add_argument(
        "-j", "--jobs", type=int, metavar="N", help="tests at once, by default one for each core"
    )
    parser.add_argument(
        "--timeout",
        type=seconds,
        metavar="SECONDS",
        help="end a test that takes longer; by default two, plus ten times what the input took",
    )


def execute(options: argparse.Namespace) -> None:
    """Reduce the module. An output file always holds the best one so far."""
    if not options.test:
        raise UsageError("name the test, with --test PROGRAM")
    if options.jobs is not None and options.jobs < 1:
        raise UsageError("--jobs needs a number from 1")
    # As for `llvm-reduce`, a bare name may be a file of this directory.
    program = shutil.which(os.path.join(os.curdir, options.test)) or options.test
    require_apart([options.output], [program])
    search = Search(Candidate.of(read_module(options.file)))
    with blaming(name_of(options.file)):
        tester = program_tester(
            [program, *options.test_arg],
            search.best,
            ".bc" if has_suffix(options.file, ".bc") else ".ll",
            options.jobs or usable_cores(),
            options.timeout,
        )
    written = None

    def write() -> None:
        nonlocal written
        if written is not search.best:
            write_module(search.best.module(), options.output, options.form)
            written = search.best

    is_file = is_plain_file(options.output)
    try:
        with showing_progress(search, None) as update:

            def after_each_test() -> None:
                update()
                if is_file:
                    write()

            search.run(tester, after_each_test)
    finally:
        write()
