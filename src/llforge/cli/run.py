"""`llforge run`: runs a module's `main`, as `lli` does."""

from __future__ import annotations

import argparse
import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..data import IntType, ptr
from ..errors import Error, LinkError, OperandError, TrapError
from ..ir import Module, parse
from ..jit import JIT
from . import profiling
from .arguments import Parser
from .inputs import name_of, read_module
from .reports import blamed, blaming, show_error

if TYPE_CHECKING:
    from ..passes.compiling import Optimization

# The headers of libstdc++ 13 and later leave it to the library to set up std::cout, and name this
# symbol to make sure of that. An older library gets the missing part from here.
_STREAMS_MARK = "_ZSt21ios_base_library_initv"
_STREAMS = f"""
@{_STREAMS_MARK} = global i8 0
@__dso_handle = external global i8
@llvm.global_ctors = appending global [1 x {{i32, ptr, ptr}}]
    [{{i32, ptr, ptr}} {{i32 0, ptr @start, ptr null}}]
declare void @_ZNSt8ios_base4InitC1Ev(ptr)
declare void @_ZNSt8ios_base4InitD1Ev(ptr)
declare i32 @__cxa_atexit(ptr, ptr, ptr)

define private void @start() {{
  call void @_ZNSt8ios_base4InitC1Ev(ptr @{_STREAMS_MARK})
  call i32 @__cxa_atexit(ptr @_ZNSt8ios_base4InitD1Ev, ptr @{_STREAMS_MARK}, ptr @__dso_handle)
  ret void
}}
"""


def add_arguments(parser: Parser) -> None:
    """Describe the command's arguments."""
    parser.flags_end_at_file = True
    parser.add_input("the module, and after it the program's own arguments")
    parser.usage = "%(prog)s [OPTION ...] [FILE [ARGUMENT ...]]"
    parser.add_argument(
        "--load",
        "--dlopen",
        action="append",
        default=[],
        metavar="LIBRARY",
        help="a shared library that the program needs",
    )
    parser.add_argument(
        "-O", dest="level", choices=tuple("0123sz"), help="run a standard pipeline first, as -O2"
    )
    profiling.add_arguments(parser)


def execute(options: argparse.Namespace) -> None:
    """Run the program, and end the process with its status, or by the signal of its fault."""
    with blaming(name_of(options.file)):
        try:
            _run(read_module(options.file), options)
        except TrapError as trap:
            show_error(blamed(trap, name_of(options.file)))
            sys.stderr.flush()
            signal.signal(trap._signal, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [trap._signal])
            signal.raise_signal(trap._signal)


def _optimization(module: Module, options: argparse.Namespace) -> Optimization | None:
    level: Optimization | None = options.level
    if (pipeline := profiling.standard_pipeline(options.level, options)) is None:
        return level
    from ..passes.pipeline import SIZE_ATTRIBUTES
    from ..passes.running import mark

    mark(module.functions, SIZE_ATTRIBUTES.get(pipeline.level, ()))
    return pipeline


@contextmanager
def _saving_profile_at_exit(jit: JIT, path: str) -> Iterator[None]:
    """The program may call `exit` itself. Its own handlers come later, and so run before this."""
    libc = ctypes.CDLL(None)
    process: int | None = os.getpid()

    def save(_: object) -> None:
        if os.getpid() != process:  # A forked child would add its parent's counts again.
            return
        try:
            profiling.add_to_file(jit.profile(), path)
        except Error as error:
            show_error(error)
            sys.stderr.flush()
            libc.fflush(None)
            os._exit(1)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(save)
    owner = ctypes.cast(handler, ctypes.c_void_p)
    libc["__cxa_atexit"](handler, None, owner)
    try:
        yield
    finally:
        # The program has failed. Python will end before `exit`, so the handler must go now.
        process = None
        libc["__cxa_finalize"](owner)


def _run(module: Module, options: argparse.Namespace) -> None:
    if (entry := module.get("main")) is None or entry.is_declaration:
        raise LinkError("this module defines no function @main")
    entry.linkage = "external"

    jit = JIT()
    for library in options.load:
        jit.load_library(library)
    if _STREAMS_MARK in module.asm:
        jit.add(parse(_STREAMS, isolate=False))
    jit.add(module, optimize=_optimization(module, options))
    module.close()
    if options.profile_generate is None:
        return _call_main(jit, options)
    with _saving_profile_at_exit(jit, profiling.prepare_directory(options.profile_generate)):
        _call_main(jit, options)


def _call_main(jit: JIT, options: argparse.Namespace) -> None:
    # Python catches or ignores these; a C program expects the defaults.
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    main = jit["main"]
    params = main.function_type.params
    if params and not (isinstance(params[0], IntType) and params[1:] in ((), (ptr,), (ptr, ptr))):
        raise OperandError(
            f"@main must take (i32, ptr, ptr) or the first of them, not {main.function_type}"
        )

    words = [
        ctypes.create_string_buffer(os.fsencode(word)) for word in (options.file, *options.rest)
    ]
    argv = (ctypes.c_void_p * (len(words) + 1))(*map(ctypes.addressof, words))
    libc = ctypes.CDLL(None)
    status = main(*(len(words), argv, ctypes.c_void_p.in_dll(libc, "environ"))[: len(params)])
    # As after any C main: handlers and destructors run while the code is still there.
    sys.stderr.flush()
    libc.exit(status & 0xFF if isinstance(status, int) else 0)
