"""Passes from a user's Python file, whose mistakes are reported as a compiler's are."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from types import ModuleType

from ..errors import Error
from ..passes import FunctionPass, ModulePass
from .inputs import read_bytes
from .reports import error_in


class PythonPasses:
    """The passes that `FILE` or `FILE:NAME` stands for, in the order of their definitions."""

    def __init__(self, argument: str) -> None:
        path, _, name = argument.rpartition(":")
        if not (path and name.isidentifier()) or os.path.exists(argument):
            path, name = argument, ""
        self._path = path
        # As for a script, the modules beside the file can be imported.
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
        source = read_bytes(path)
        # Dataclasses and pickles look for a class's module by its name.
        module = ModuleType(f"llforge_pass_{id(self)}")
        module.__file__, sys.modules[module.__name__] = path, module
        with self._as_users_code():
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        found = {k: v for k, v in vars(module).items() if isinstance(v, FunctionPass | ModulePass)}
        if not found:
            hint = "put @ll.function_pass or @ll.module_pass on a function"
            raise error_in(path, f"this file defines no pass; {hint}")
        if name and name not in found:
            raise error_in(path, f"this file defines no pass {name!r}, only {', '.join(found)}")
        chosen = [found[name]] if name else found.values()
        self._passes = list({id(each): each for each in chosen}.values())

    @contextmanager
    def running(self) -> Iterator[list[FunctionPass | ModulePass]]:
        """Give the passes to a block that runs them."""
        with self._as_users_code():
            yield self._passes

    @contextmanager
    def _as_users_code(self) -> Iterator[None]:
        try:
            with redirect_stdout(sys.stderr):  # Standard output is for the IR.
                yield
        except (Exception, SystemExit) as error:
            raise self._explained(error) from None

    def _explained(self, error: BaseException) -> Error:
        """Point at the last line of the user's file that the error came through."""
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            line = (error.text or "").rstrip("\r\n")
            column = error.offset and len(line[: error.offset - 1].encode(errors="replace")) + 1
            message = f"{type(error).__name__}: {error.msg}"
            return error_in(error.filename, message, error.lineno, column, line)
        notes = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
        message = f"{type(error).__name__}: {error}".removesuffix(": ") + notes
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename == self._path and frame.lineno:
                line = linecache.getline(frame.filename, frame.lineno).rstrip("\n")
                return error_in(self._path, message, frame.lineno, (frame.colno or 0) + 1, line)
        return error if isinstance(error, Error) else error_in(self._path, message)
