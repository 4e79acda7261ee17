"""The code through which Python calls functions. All JITs share it."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from .. import _core
from ..data import f32, f64, i32, i64, ptr, void
from ..ir import Module, parse
from ..target import Target
from .compiler import Compiler
from .libraries import Libraries
from .objects import ObjectSymbols
from .signatures import Signature
from .traps import TRAMPOLINE

_MOST_KEPT = 4096
_PLAIN_TYPES = frozenset({i32, i64, f32, f64, ptr, void})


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
    objects = (compiler.compile(compiler.bitcode_of(_module_for(signature))),)
    image = _core.Image(objects)
    for name, definition in Libraries().find_all(ObjectSymbols.of(objects).needed).items():
        image.bind(name, definition)
    _core.load_together([image])
    entry = image.find(TRAMPOLINE)
    assert entry
    return Trampoline(entry.address, image)


def _module_for(signature: Signature) -> Module:
    """Most signatures need no builder, which takes longer to import than a first call takes."""
    if _is_plain(signature):
        return parse(_plain_text(signature), name="adapter", isolate=False)
    from .adapters import trampoline_module

    return trampoline_module(signature)


def _is_plain(signature: Signature) -> bool:
    type = signature.type
    attributes = *signature.arg_attributes, signature.result_attributes, signature.cpu_attributes
    is_c = signature.calling_convention == "ccc" and not type.vararg and not any(attributes)
    return is_c and _PLAIN_TYPES.issuperset((type.result, *type.params))


def _plain_text(signature: Signature) -> str:
    """A narrow value is at the start of its slot, as all hosts of the JIT are little-endian."""
    params, result = signature.type.params, signature.type.result
    lines = [f"define void @{TRAMPOLINE}(ptr %function, ptr %slots) uwtable {{"]
    for index, param in enumerate(params):
        lines.append(f"%slot{index} = getelementptr i64, ptr %slots, i64 {index}")
        lines.append(f"%argument{index} = load {param}, ptr %slot{index}, align 8")
    arguments = ", ".join(f"{param} %argument{index}" for index, param in enumerate(params))
    call = f"call {result} %function({arguments})"
    if result == void:
        lines.append(call)
    elif result == i32:
        lines += [f"%result = {call}", "%wide = sext i32 %result to i64"]
        lines.append("store i64 %wide, ptr %slots, align 8")
    else:
        lines += [f"%result = {call}", f"store {result} %result, ptr %slots, align 8"]
    return "\n".join([*lines, "ret void", "}"])
