"""The module as it is between two passes, from the dumps that LLVM's printing options make.

To split the pipeline instead would change what it does, and `opt-bisect-limit` cannot stop the
passes that LLVM requires or those written in Python.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ..errors import OperandError
from ..ir import Module, parse, set_llvm_option
from ..passes import Change, FunctionPass, ModulePass, Pass, Pipeline, optimize

_BANNER = re.compile(
    r"\s*; \*\*\* IR Dump \w+ (?:\d+-)?(.+?) on (?s:.*?) \*\*\*.*\n(?: \(loop: .*\n)?"
)
# While the inliner walks the call graph, a function that has been replaced has no body.
_EMPTIED = re.compile(r"(?m)^(declare (?:!\S+ )*)(?:internal|private|linkonce\w*|weak\w*) ")
_MOST_BITCODE_DUMPED = 16 << 20

_Dumps = dict[tuple[int, str], Path]
"""Files by the number of a run, and "before", "after" or "invalidated"."""


class PassRun(NamedTuple):
    """One run of a pass on a module, function, loop or call cycle."""

    name: str
    """A Python pass's name, or the class of one of LLVM's."""
    is_suspect: bool
    """Whether it is likely to have changed the module."""
    change: Change | None


class Replay:
    """Runs passes on a fresh copy of a module, as often as it is asked."""

    def __init__(self, module: Module, passes: Any) -> None:
        is_level = isinstance(passes, int) or passes in ("s", "z")
        self._level: Any = passes if is_level else 2
        self._pipeline = None if is_level else Pipeline(passes)
        # Unlike a clone, bitcode keeps the order of uses, on which passes' choices depend.
        self._bitcode, self._name, self._target = module.to_bitcode(), module.name, module.target
        self._outcome: bytes | None = None

    def module(self, dump: str | None = None) -> Module:
        """Return the module that a dump shows, or else the one before any pass."""
        source = self._bitcode if dump is None else _EMPTIED.sub(r"\1", dump)
        module = parse(source, name=self._name, isolate=False)
        if self._target is not None:
            layout, module.target = module.data_layout, self._target
            module.data_layout = layout
        return module

    def runs(self) -> dict[int, PassRun]:
        """Return all runs of passes by their numbers, which count from 1."""
        options = {"print-before-all": True, "print-after-all": True, "print-loop-func-scope": True}
        runs = {}
        with self._dumping(options, changes=True) as (dumps, changes, python_names):
            waiting: defaultdict[bytes, deque[Change]] = defaultdict(deque)
            for change in changes:
                waiting[_key(change.before)].append(change)
            for number in sorted({number for number, _ in dumps}):
                name, before = _read(dumps[number, "before"])
                after = dumps.get((number, "after"))
                differs = after is None or _read(after)[1] != before
                fitting = waiting[_key(before)] if differs else None
                # A Python pass may have changed more than the function that it ran on.
                is_python = name == "python"
                runs[number] = PassRun(
                    python_names.popleft() if is_python else name,
                    differs or is_python,
                    fitting.popleft() if fitting else None,
                )
        return runs

    def dumps_after(self, numbers: list[int]) -> Generator[tuple[int, str], None, None]:
        """Yield the module's text after each of these runs, with a bounded use of the disk."""
        most = max(1, _MOST_BITCODE_DUMPED // len(self._bitcode))
        for start in range(0, len(numbers), most):
            yield from self._dumps_after(numbers[start : start + most])

    def _dumps_after(self, numbers: Collection[int]) -> Iterator[tuple[int, str]]:
        listed = ",".join(map(str, numbers))
        options = {"print-after-pass-number": listed, "print-module-scope": True}
        with self._dumping(options, changes=False) as (dumps, _, _):
            for (number, _), path in sorted(dumps.items()):
                yield number, _read(path)[1]

    @contextmanager
    def _dumping(
        self, options: dict[str, Any], *, changes: bool
    ) -> Iterator[tuple[_Dumps, tuple[Change, ...], deque[str]]]:
        python_names: deque[str] = deque()
        passes = []
        if given := self._pipeline:
            noting = [_noting_calls(each, python_names) for each in given.passes]
            passes = [Pipeline(noting, target=given.target, library_info=given.library_info)]
        with TemporaryDirectory(prefix="llforge-bisect-") as directory:
            with self.module() as module, ExitStack() as cleanup:
                for name, value in {**options, "ir-dump-directory": directory}.items():
                    cleanup.callback(set_llvm_option, name, None)
                    set_llvm_option(name, value)
                result = optimize(module, *passes, level=self._level, changes=changes)
                self._require_same_outcome(module)
            names = ((path.stem.split("-"), path) for path in Path(directory).iterdir())
            dumps = {(int(words[0]), words[-1]): path for words, path in names}
            yield dumps, result.changes, python_names

    def _require_same_outcome(self, module: Module) -> None:
        earlier, self._outcome = self._outcome, fingerprint(str(module))
        if earlier not in (None, self._outcome):
            raise OperandError(
                "bisect runs the passes several times, but they made another module this time; "
                "does a Python pass keep state between runs?"
            )


def fingerprint(text: str) -> bytes:
    """Return a hash of IR, whatever blank lines and comment lines it has."""
    bare = re.sub(r"(?m)^(?:;.*)?\n", "", text)
    return blake2b(bare.encode(errors="surrogateescape"), digest_size=16).digest()


def _key(text: str) -> bytes:
    """A dump numbers a function's metadata otherwise than a `Change` does."""
    return fingerprint(re.sub(r"!\d+", "!", text))


def _read(dump: Path) -> tuple[str, str]:
    """Return the class of the pass, and the IR."""
    text = dump.read_text(encoding="utf-8", errors="surrogateescape")
    banner = _BANNER.match(text)
    assert banner, text[:200]
    return banner[1], text[banner.end() :]


def _noting_calls(spec: Pass | str, names: deque[str]) -> Pass | str:
    """To LLVM all Python passes have one name, so each call notes its own."""
    if isinstance(spec, FunctionPass | ModulePass):
        skips = isinstance(spec, FunctionPass) and spec.skip_optnone

        def noting(ir: Any) -> object:
            names.append(spec.name)
            return None if skips and "optnone" in ir.attributes else spec.body(ir)

        return type(spec)(noting, spec.name)
    if isinstance(spec, str):
        return spec
    fields = {name: getattr(spec, name) for name in spec.__struct_fields__}
    extensions = {
        name: [_noting_calls(each, names) for each in value]
        for name, value in fields.items()
        if isinstance(value, tuple) and any(isinstance(each, Pass) for each in value)
    }
    return spec.replace(**extensions)
