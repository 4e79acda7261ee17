"""What a run of passes has to tell."""

from __future__ import annotations

from ..data.base import Data
from ..data.enums import Keyword
from ..errors import SourceLocation

__all__ = ["Change", "OptimizeResult", "PassTime", "Remark", "RemarkKind", "SourceLocation"]


class RemarkKind(Keyword):
    """Whether a pass did something, did not, or explains why."""

    PASSED = "passed"
    MISSED = "missed"
    ANALYSIS = "analysis"


class Remark(Data, frozen=True):
    """What a pass says of a decision. `location` is None without debug info.

    `name` is LLVM's key for the kind of decision, and `arguments` are the named parts of `message`.
    `function` is a name, as the function may be gone.
    """

    pass_name: str
    kind: RemarkKind
    name: str
    function: str
    message: str
    location: SourceLocation | None = None
    arguments: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        place = self.location or f"@{self.function}"
        return f"{place}: {self.kind}: {self.message} [{self.pass_name}]"


class PassTime(Data, frozen=True):
    """The wall time of all runs of a pass, with the analyses that it asked for."""

    pass_name: str
    seconds: float
    runs: int

    def __str__(self) -> str:
        return f"{self.seconds * 1000:10.3f} ms {self.runs:7} runs  {self.pass_name}"


class Change(Data, frozen=True):
    """The IR before and after one run of a pass that changed it.

    `function` names what was printed: a function, those of a call cycle, or None for the module.
    """

    pass_name: str
    function: str | None
    before: str
    after: str

    @property
    def diff(self) -> str:
        """The change as a unified diff."""
        from difflib import unified_diff  # Slow to import.

        before, after = self.before.splitlines(True), self.after.splitlines(True)
        return "".join(unified_diff(before, after, f"before {self._title}", f"after {self._title}"))

    @property
    def _title(self) -> str:
        return self.pass_name + ("" if self.function is None else f" on @{self.function}")

    def __str__(self) -> str:
        return f"; after {self._title}\n{self.after}"

    def __repr__(self) -> str:
        return f"<Change by {self._title}>"


class OptimizeResult(Data, frozen=True):
    """What `optimize` did.

    `changed` is whether the IR prints differently now, and `skipped` names the functions that are
    marked `optnone`. The rest is empty unless it was asked for; `timings` has the slowest first.
    """

    changed: bool
    skipped: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    timings: tuple[PassTime, ...] = ()
    changes: tuple[Change, ...] = ()

    def __repr__(self) -> str:
        counts = {name: len(getattr(self, name)) for name in self.__struct_fields__[1:]}
        details = "".join(f", {count} {name}" for name, count in counts.items() if count)
        return f"<OptimizeResult: {'changed' if self.changed else 'unchanged'}{details}>"
