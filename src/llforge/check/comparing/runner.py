"""The process in which `compare` runs its two functions, and where they may crash or hang.

It compiles both, and then leaves the calls to a fork of itself. When a call ends that fork, the
next one is there within milliseconds.
"""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from ...data import PointerType
from ...errors import Error, TrapKind
from ...ir import parse
from ...jit import JIT
from ..values import scalars_of
from .arenas import Arena
from .calls import ELSEWHERE, Input, Memory, Outcome, Program, trap
from .harness import ENTRY, add_harness, address_function

_FAULTS: dict[int, TrapKind] = {
    signal.SIGSEGV: "memory",
    signal.SIGBUS: "memory",
    signal.SIGFPE: "division",
    signal.SIGILL: "instruction",
    signal.SIGTRAP: "trap",
    signal.SIGPROF: "timeout",
    signal.SIGALRM: "timeout",
}
_LARGEST_FILE = 1 << 26
_LONGEST_TIMER = 1e7
# A call is limited by its CPU time, so that a busy machine makes no findings. One that waits uses
# none, and is given so many times as long by the clock.
_WAITING_FACTOR = 5

_libc = ctypes.CDLL(None)


class _Side:
    """One of the functions, compiled."""

    def __init__(self, program: Program, compared: Sequence[str]) -> None:
        module = parse(program.bitcode, name=program.name, isolate=False)
        function = module.functions[program.position]
        self.params = function.function_type.params
        self._results = scalars_of(function.function_type.result)
        variables = add_harness(function, compared)
        jit = JIT()
        jit.add(module)
        self._entry = jit.function(ENTRY, result="unsigned")
        self._variables: list[tuple[str, int, bytes]] = []
        for index, variable in enumerate(variables):
            address = jit[address_function(index)]()
            start = ctypes.string_at(address, jit.target.layout.size_of(variable.value_type))
            self._variables.append((variable.name, address, start))
        self.initial = {name: start for name, _, start in self._variables if name in compared}

    def call(self, args: Input, arenas: dict[int, Arena]) -> Outcome:
        """Run the function once, and put its variables back as they were."""
        buffers = {arg.owner: arg for arg in args if isinstance(arg, Memory)}
        for position, buffer in buffers.items():
            arenas[position].fill(buffer.content, buffer.alignment)
        bits: list[int] = []
        for arg in args:
            bits += (
                [arenas[arg.owner].address]
                if isinstance(arg, Memory)
                else [0]
                if arg is None
                else arg
            )
        result: tuple[int, ...] = ()
        error, started = None, time.process_time()
        try:
            result = self._entry(*bits)
        except Exception as raised:
            error = raised.with_traceback(None)
        seconds, written = time.process_time() - started, self._take_variables()
        for position, buffer in buffers.items():
            if (content := arenas[position].read()) is None:
                error = error or trap("memory", f"it wrote outside argument {position + 1}")
            elif content != buffer.content:
                written[position] = content
        scalars = tuple(
            _place_of(value, arenas) if isinstance(type, PointerType) else int(value)
            for type, value in zip(self._results, result, strict=False)
        )
        return Outcome(scalars, written, _take_printed(), error, seconds)

    def _take_variables(self) -> dict[int | str, bytes]:
        written: dict[int | str, bytes] = {}
        for name, address, start in self._variables:
            if (content := ctypes.string_at(address, len(start))) != start:
                ctypes.memmove(address, start, len(start))
                if name in self.initial:
                    written[name] = content
        return written


def _place_of(address: int, arenas: dict[int, Arena]) -> str | None:
    for position, arena in arenas.items():
        if address in arena:
            offset = address - arena.address
            return f"argument {position + 1} {'-' if offset < 0 else '+'} {abs(offset)}"
    return ELSEWHERE if address else None


def _take_printed() -> bytes:
    _libc.fflush(None)
    size = os.fstat(1).st_size
    printed = os.pread(1, size, 0) if size else b""
    if size:
        os.ftruncate(1, 0)
    return printed


def main() -> None:
    """Serve the parent, over the socket whose number is the last argument."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # The limit may be lower already.
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
    with Connection(int(sys.argv[-1])) as parent, tempfile.TemporaryFile("a+b") as output:
        os.dup2(output.fileno(), 1)
        programs, compared = parent.recv()
        sides = []
        for role, program in zip(("before", "after"), programs, strict=True):
            try:
                sides.append(_Side(program, compared))
            except Error as error:
                parent.send(type(error)(f"cannot run the function {role}: {error}"))
                return
        params = enumerate(sides[0].params)
        arenas = {n: Arena() for n, type in params if isinstance(type, PointerType)}
        parent.send([side.initial for side in sides])
        while True:
            _take_printed()
            if not (child := os.fork()):
                _serve(parent, sides, arenas)
            parent.send(Outcome(error=_cause_of_death(os.waitpid(child, 0)[1])))


def _serve(parent: Any, sides: list[_Side], arenas: dict[int, Arena]) -> NoReturn:
    try:
        for timer in signal.SIGPROF, signal.SIGALRM:
            signal.signal(timer, signal.SIG_DFL)
        while True:
            side, args, seconds = parent.recv()
            _set_timers(min(seconds, _LONGEST_TIMER))
            try:
                reply: Outcome | Error = sides[side].call(args, arenas)
            except Error as error:
                reply = error
            _set_timers(0)
            parent.send(reply)
    finally:
        os._exit(1)


def _set_timers(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, _WAITING_FACTOR * seconds)


def _cause_of_death(status: int) -> Error:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return Error(f"it exited with {code}")
    kind, crashed = _FAULTS.get(-code), f"it crashed ({signal.strsignal(-code)})"
    if kind is None:
        return Error(crashed)
    return trap(kind, "it ran past its time limit" if kind == "timeout" else crashed)
