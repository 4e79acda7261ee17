"""Refusing a pipeline before it runs: mistakes in it, and passes that end the process."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache

from .. import _core
from ..errors import OperandError, suggestion
from ..ir import Module
from ..target import Target
from ..target.instrumented import is_instrumented
from .registry import EXTENSION_POINTS, OWN_PASSES, registry, split_parameters
from .tree import Node, walk

_CRASHES = "crashes on purpose"
_OPENS_WINDOW = "starts a viewer; draw with llforge.analysis instead"
_NEEDS_CODEGEN = "needs the state of code generation"
_NEEDS_VOCABULARY = "can crash without a vocabulary"
_NEEDS_DIRECTX = "can crash on a module that is not for DirectX"

# By name or by parameter. A worker can run them, as their end is then only an error.
_ENDS_THE_PROCESS = {
    "abort-on-error": "exits at a finding; without abort-on-error it prints them",
    "verify-fixpoint": "exits unless it reaches a fixpoint",
    "trigger-crash-module": _CRASHES,
    "trigger-crash-function": _CRASHES,
    "trigger-verifier-error": "breaks the IR on purpose",
    "function-import": "exits without a ThinLTO summary file",
    "ctx-prof-flatten-prethinlink": "crashes without a contextual profile",
    "print<ir2vec>": _NEEDS_VOCABULARY,
    "print<ir2vec-vocab>": _NEEDS_VOCABULARY,
    "print<dxil-metadata>": _NEEDS_DIRECTX,
    "require<dxil-metadata>": _NEEDS_DIRECTX,
    "free-machine-function": _NEEDS_CODEGEN,
    "require<bb-sections-profile-reader>": _NEEDS_CODEGEN,
    "require<machine-function-info>": _NEEDS_CODEGEN,
    "require<gc-function>": _NEEDS_CODEGEN,
}

_SUCCESSORS = {
    "constprop": "instsimplify or sccp",
    "die": "dce",
    "ipconstprop": "ipsccp",
    "prune-eh": "function-attrs and simplifycfg",
    "simplify-libcalls": "instcombine",
    "bb-vectorize": "slp-vectorizer",
    "scalarrepl": "sroa",
    "loop-unswitch": "simple-loop-unswitch",
}

# These take for granted that a module analysis has been run.
_PREREQUISITES = {
    "codegenprepare": ("profile-summary",),
    "select-optimize": ("profile-summary",),
    "expand-ir-insts": ("libcall-lowering-info",),
}

# These fit their code to the runtime of one system.
_NEED_TRIPLE = frozenset(
    {"asan", "hwasan", "msan", "tsan", "instrprof", "insert-gcov-profiling", "llforge-gcov"}
)


def needs_triple(nodes: Iterable[Node]) -> bool:
    """Whether a pass would make code that cannot run, in a module without a triple."""
    return any(
        n.name in _NEED_TRIPLE or profile_step_of(n) == "profile_generate" for n in walk(nodes)
    )


def require_harmless(nodes: Iterable[Node]) -> None:
    """Raise if one of the passes is known to end the process that it runs in."""
    for node in walk(nodes):
        if node.python:
            continue
        for part in (node.name, *split_parameters(node.text)[1]):
            if reason := _ENDS_THE_PROCESS.get(part):
                raise OperandError(f"{node.text} {reason}, so it runs only with isolate=True")


def profile_step_of(node: Node) -> str | None:
    """Return `"profile_generate"` or `"profile_use"`, if the pass does one of them."""
    parameters = split_parameters(node.text)[1] if node.name == "llforge-standard" else ()
    keys = (each.partition("=")[0].replace("-", "_") for each in parameters)
    return next((key for key in keys if key.startswith("profile_")), None)


def require_profile_steps_possible(nodes: Iterable[Node], module: Module) -> None:
    """Raise for a step that lacks its profile, or that would meet counters in the code."""
    has_counters = False
    for node in walk(nodes):
        if not (step := profile_step_of(node)):
            continue
        if step == "profile_use" and node.profile is None:
            raise OperandError("pipeline text holds no profile; give Default(profile_use=...)")
        if has_counters or is_instrumented(module):
            raise OperandError(
                f"{step} needs a module that is not instrumented yet; instrument a clone, or let "
                "jit.add(optimize=...) instrument its copy"
            )
        has_counters = step == "profile_generate"


def with_prerequisites(nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield a module pipeline, with the analyses that its passes need ahead of them."""
    for node in nodes:
        if node.name in ("module", "llforge-standard") or node.text in EXTENSION_POINTS:
            if EXTENSION_POINTS.get(node.text, 0) == 0:
                node = node._replace(inner=tuple(with_prerequisites(node.inner)))
        else:
            needed = {need for n in walk([node]) for need in _PREREQUISITES.get(n.name, ())}
            yield from (Node(f"require<{analysis}>") for analysis in sorted(needed))
        yield node


def require_known(nodes: Iterable[Node], text: str, target: Target) -> None:
    """Raise unless LLVM can parse `text`, which stands for `nodes`, and suggest what was meant."""
    written = [node for node in walk(nodes) if not node.python]
    for node in written:
        if node.name.startswith("view-"):
            raise OperandError(f"{node.name} {_OPENS_WINDOW}")
        if node.name == "machine-function":
            raise OperandError(f"a pass on machine functions {_NEEDS_CODEGEN}")
        # Our own parser skips what it does not know, and has passes that are not for users.
        if node.name.startswith("llforge-") and (mistake := _mistake(node)):
            raise OperandError(mistake)
    try:
        _parse(text, target)
    except OperandError as error:
        suspects = (n for n in written if n.text not in EXTENSION_POINTS)
        found = (_mistake(node, error.message) for node in suspects)
        raise OperandError(next(filter(None, found), error.message)) from None


@lru_cache(maxsize=256)
def _parse(text: str, target: Target) -> None:
    _core.check_pipeline(text, target._settings)


def _mistake(node: Node, complaint: str | None = None) -> str | None:
    """Describe what the registry does not know of `node`, if LLVM's `complaint` is about that."""
    name, parameters = split_parameters(node.text)
    if node.entry is None:
        if complaint is not None and node.text not in complaint:
            return None
        if name in _SUCCESSORS:
            return f"LLVM no longer has the pass {name!r}; use {_SUCCESSORS[name]}"
        wrong = node.text if name in ("require", "invalidate") else name
        return f"there is no pass {wrong!r}{suggestion(wrong, registry())}"
    if node.text in registry() or name == "llforge-internalize":
        return None
    known = node.entry.parameters
    for key in (each.partition("=")[0] for each in parameters):
        if key not in known and (
            name in OWN_PASSES or key.removeprefix("no-") in (complaint or "")
        ):
            if not known and (near := suggestion(node.text, registry())) and "<" in near:
                return f"there is no pass {node.text!r}{near}"
            hint = suggestion(key, known) or f"; it has {', '.join(known) or 'none'}"
            return f"{name} has no parameter {key!r}{hint}"
    return None
