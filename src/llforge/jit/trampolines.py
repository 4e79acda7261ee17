"""The code through which Python calls functions. All JITs share it."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from .. import _core
from ..target import Target
from .adapters import trampoline_module
from .compiler import Compiler
from .libraries import Libraries
from .objects import ObjectSymbols
from .signatures import Signature
from .traps import TRAMPOLINE

_MOST_KEPT = 4096


class Trampoline(NamedTuple):
    """`void (function, slots)`, which is in memory for as long as its image lives."""

    address: int
    image: _core.Image


_made: dict[tuple[Signature, Target], Trampoline] = {}


def trampoline_for(signature: Signature, compiler: Compiler) -> Trampoline:
    """Return the trampoline that makes calls with `signature`."""
    key = signature, compiler.target
    if (trampoline := _made.get(key)) is None:
        if len(_made) >= _MOST_KEPT:
            _made.clear()
        trampoline = _made[key] = _make(signature, compiler)
    return trampoline


def _make(signature: Signature, compiler: Compiler) -> Trampoline:
    if signature.is_assumed and compiler.target.soft_float:  # C's functions know nothing of that.
        compiler = compiler._replace(target=replace(compiler.target, soft_float=False))
    objects = (compiler.compile(compiler.bitcode_of(trampoline_module(signature))),)
    image = _core.Image(objects)
    for name, definition in Libraries().find_all(ObjectSymbols.of(objects).needed).items():
        image.bind(name, definition)
    _core.load_together([image])
    entry = image.find(TRAMPOLINE)
    assert entry
    return Trampoline(entry.address, image)
