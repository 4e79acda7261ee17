"""What passes there are, what each runs on, and which parameters it takes."""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import NamedTuple

from .. import _core

__all__ = ["available"]


class Scope(IntEnum):
    """What a pass runs on, from the outside in. Each is named as its adaptor is."""

    module = 0
    cgscc = 1
    function = 2
    loop = 3


class Entry(NamedTuple):
    """A pass: the scopes it can stand in, its parameters, and the scope of the passes inside it."""

    scopes: tuple[Scope, ...]
    parameters: tuple[str, ...] = ()
    inner: Scope | None = None


MODULE, CGSCC, FUNCTION, LOOP = Scope

EXTENSION_POINTS = {
    "pipeline-start": MODULE,
    "early-simplification": MODULE,
    "cgscc-late": CGSCC,
    "peephole": FUNCTION,
    "loop-late": LOOP,
    "loop-end": LOOP,
    "scalar-late": FUNCTION,
    "optimizer-early": MODULE,
    "vectorizer-start": FUNCTION,
    "vectorizer-end": FUNCTION,
    "optimizer-last": MODULE,
    "lto-early": MODULE,
    "lto-last": MODULE,
}

_ADAPTORS = {
    "module": Entry((MODULE,), inner=MODULE),
    "cgscc": Entry((MODULE, CGSCC), inner=CGSCC),
    "function": Entry((MODULE, CGSCC, FUNCTION), ("eager-inv", "no-rerun"), FUNCTION),
    "loop": Entry((FUNCTION, LOOP), inner=LOOP),
    "loop-mssa": Entry((FUNCTION,), inner=LOOP),
    "devirt": Entry((CGSCC,), inner=CGSCC),
    "coro-cond": Entry((MODULE,), inner=MODULE),
}

_SWITCHES = "vectorize-loops vectorize-slp interleave-loops unroll-loops simplify-libcalls"
_STANDARD = (
    "default lto lto-pre-link thinlto thinlto-pre-link O0 O1 O2 O3 Os Oz inline-threshold "
    "profile-generate profile-use"
)

# These say what LLVM's own text cannot. native/passes/engine.cpp makes them.
OWN_PASSES = {
    "llforge-always-inline": Entry((MODULE,), ("no-lifetimes",)),
    "llforge-gcov": Entry((MODULE,), ("no-notes", "no-data", "version", "no-red-zone", "atomic")),
    "llforge-inline": Entry((CGSCC,), ("threshold",), CGSCC),
    "llforge-internalize": Entry((MODULE,)),
    "llforge-mark": Entry((MODULE,), ("sanitize_address", "sanitize_memory", "sanitize_thread")),
    "llforge-standard": Entry(
        (MODULE,),
        (*_STANDARD.split(), *(no + each for each in _SWITCHES.split() for no in ("", "no-"))),
    ),
    "llforge-strip-debug-info": Entry((MODULE,)),
    "llforge-unroll": Entry((FUNCTION,), ("threshold",), FUNCTION),
}

_NEED_A_LEVEL = {"default", "function-simplification", "lto", "thinlto"}
_NEED_A_LEVEL |= {"fatlto-pre-link", "lto-pre-link", "thinlto-pre-link"}

_SECTIONS = {"Module": MODULE, "CGSCC": CGSCC, "Function": FUNCTION, "Loop": LOOP, "LoopNest": LOOP}


@cache
def registry() -> dict[str, Entry]:
    """Return all passes by name, but for those that only one target has."""
    entries = _ADAPTORS | OWN_PASSES
    heading = [""]
    for line in _core.pass_registry().splitlines():
        if not line.startswith(" "):
            heading = line.rstrip(":").split() or [""]
        elif (scope := _SECTIONS.get(heading[0])) is not None:
            for name, parameters in _listed(line.strip(), heading):
                known = entries.get(name, Entry(()))
                scopes = tuple(sorted({*known.scopes, scope}))
                entries[name] = Entry(scopes, known.parameters + parameters)
    return entries


def available() -> tuple[str, ...]:
    """Return the names of LLVM's passes that a pipeline can have, in alphabetical order.

    Left out are adaptors such as `function`, standard pipelines such as `default<O2>`, and the
    passes that only one target has.

    Examples:
        >>> "instcombine" in ll.passes.available()
        True
    """
    names = registry().keys() - _ADAPTORS.keys() - OWN_PASSES.keys() - _NEED_A_LEVEL
    return tuple(sorted(name for name in names if not name.startswith("view-")))


def _listed(line: str, heading: list[str]) -> list[tuple[str, tuple[str, ...]]]:
    if heading[-1] == "analyses":
        return [(f"{verb}<{line}>", ()) for verb in ("require", "invalidate")]
    if heading[-1] != "params":
        return [(line, ())]
    name, parameters = split_parameters(line)
    return [(name, tuple(each.partition("=")[0] for each in parameters))]


def split_parameters(text: str) -> tuple[str, list[str]]:
    """Split `name<a;b=1>`. The name can have brackets of its own, as `print<da><...>` has."""
    start = text.find("><") + 1 or text.find("<")
    if start < 0 or not text.endswith(">"):
        return text, []
    return text[:start], [each for each in text[start + 1 : -1].split(";") if each]


def name_of(text: str) -> str:
    """Return the name of the pass that is written as `text`."""
    return text if text in registry() else split_parameters(text)[0]
