"""Runs lld in a worker, with the helpers that the link turns out to need."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .. import _core, worker
from ..errors import LinkError
from ..ir.files import write_file
from ..target.file_kinds import holds_objects
from .runtime import Runtime, undefined_in

_TRACE = re.compile(
    r"^(.*): (reference to|(?:lazy |shared |common )?definition of) (\S+)$\n?", re.MULTILINE
)
# lld only warns of this, and goes on without the member.
_FOREIGN_MEMBER = re.compile(r"warning(: .*: archive member .* is neither \w+ (\w+ )*nor LLVM)")


class _Outcome(NamedTuple):
    has_succeeded: bool
    said: str


class Lld:
    """The runs of lld that make one output. Their files go into `folder`."""

    def __init__(
        self, runtime: Runtime, options: list[str], is_wasm: bool, folder: str, output: str
    ) -> None:
        """`options` select the machine. `output` is only for messages."""
        self.runtime, self._options, self._is_wasm = runtime, options, is_wasm
        self._folder, self._output = os.path.join(folder, "runtime"), output
        os.mkdir(self._folder)
        self._helpers: dict[str, bytes] = {}
        self.referenced: set[str] = set()
        """Those of the symbols to `watch` that the last link's inputs refer to."""

    def write(self, objects: dict[str, bytes]) -> list[str]:
        """Return the paths of files that hold `objects`."""
        paths = [os.path.join(self._folder, f"{name}.o") for name in objects]
        for path, code in zip(paths, objects.values(), strict=True):
            write_file(path, code)
        return paths

    def expect(self, objects: Sequence[bytes], symbols: Iterable[str] = ()) -> None:
        """Get the helpers ready that our own `objects` call, which spares a second run."""
        self._helpers |= self.runtime.objects_for(undefined_in(objects) | set(symbols))

    def link(self, before: list[str], after: list[str], watch: Iterable[str] = ()) -> str:
        """Link, with the helpers between two lists of arguments. Return lld's warnings.

        Only lld knows what archives and bitcode will call, so it is asked to report on each helper
        that it lacks, and runs again if one is wanted.
        """
        while True:
            traced = (self.runtime.helpers.keys() - self._helpers.keys()) | set(watch)
            helpers = ["--start-lib", *self.write(self._helpers), "--end-lib"]
            tracing = [f"--trace-symbol={name}" for name in sorted(traced)]
            has_succeeded, said = self._run([*tracing, *before, *helpers, *after])
            events = [match for match in _TRACE.finditer(said) if match[3] in traced]
            # lld itself refers to each symbol of a library that it has dropped as unneeded.
            events = [match for match in events if match[1] != "<internal>"]
            self.referenced = {match[3] for match in events if match[2] == "reference to"}
            # What libgcc_s defines, we would rather supply than have the program depend on it.
            defined = {m[3] for m in events if m[2] != "reference to" and "libgcc_s" not in m[1]}
            if not (missing := (self.referenced - defined) & self.runtime.helpers.keys()):
                break
            self._helpers |= self.runtime.objects_for(missing)

        said = _TRACE.sub(lambda match: "" if match[3] in traced else match[0], said)
        said, foreign_members = _FOREIGN_MEMBER.subn(r"error\1", said.strip())
        if foreign_members or not has_succeeded:
            said = self._with_culprit(said, before)
            raise LinkError(f"the built-in linker could not link {self._output}:\n{said[:4000]}")
        return said

    def _run(self, arguments: list[str]) -> _Outcome:
        log = os.path.join(self._folder, "log")
        write_file(log, b"")
        encoded = tuple(map(os.fsencode, [*self._options, *arguments]))
        job = _core.RunLld(is_wasm=self._is_wasm, arguments=encoded, log=os.fsencode(log))
        try:
            has_succeeded = worker.run(job, failure=LinkError, doing="linking", reuse_worker=False)
            death = ""
        except LinkError as error:
            has_succeeded, death = False, error.message
        with open(log, errors="replace") as file:
            said = file.read()
        return _Outcome(has_succeeded, said if "error: " in said else said + death)

    def _with_culprit(self, said: str, arguments: list[str]) -> str:
        """If lld has crashed or named no file, find the one that it cannot link even alone."""
        ours = os.path.dirname(self._folder) + os.sep
        files = [word for word in arguments if os.path.isfile(word) and not word.startswith(ours)]
        if "undefined symbol" in said or any(file in said for file in files):
            return said
        lenient = ["--unresolved-symbols=ignore-all", "--allow-multiple-definition"]
        lenient += ["--no-entry", "--no-gc-sections"] if self._is_wasm else ["-znotext", "-e0"]
        scratch = ["-o", os.path.join(self._folder, "trial")]
        for file in filter(holds_objects, files):
            alone = self._run([*lenient, "--whole-archive", file, *scratch])
            if not alone.has_succeeded and "error: undefined" not in alone.said:
                return f"{file} is damaged, or is not for this target: {said}"
        return said
