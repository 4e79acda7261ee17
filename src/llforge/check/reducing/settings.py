"""Steps that remove attributes, flags and the settings of globals."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...data import CallingConvention, Linkage, Visibility
from ...ir import Attributes, CallInstruction, Function, GlobalValue, Module
from .step import Edit, instructions_of
from .symbols import symbols_of

_PLAIN_INSTRUCTION: dict[str, object] = {
    **dict.fromkeys(("inbounds", "nusw", "nsw", "nuw", "exact", "disjoint", "nneg"), False),
    **dict.fromkeys(("samesign", "volatile", "weak", "inalloca", "swifterror"), False),
    "fast_math": (),
    "tail": None,
    "sync_scope": "",
    "ordering": None,
}

# The last are tried first: local linkage implies `dso_local`.
_PLAIN_GLOBAL: dict[str, object] = {
    **dict.fromkeys(("dso_local", "is_constant", "externally_initialized"), False),
    **dict.fromkeys(("section", "partition", "gc"), ""),
    **dict.fromkeys(("align", "comdat", "dll_storage", "unnamed_addr", "thread_local"), None),
    **dict.fromkeys(("personality", "prefix", "prologue", "code_model", "sanitizer"), None),
    "visibility": Visibility.DEFAULT,
    "linkage": Linkage.EXTERNAL,
}


def attributes(module: Module) -> Iterator[Edit]:
    """Remove an attribute."""
    for holder in _attribute_sets(module):
        # `optnone` needs `noinline`, so it must go first.
        for attribute in sorted(holder, key=lambda each: each.name == "optnone"):
            yield partial(holder.discard, attribute)


def flags(module: Module) -> Iterator[Edit]:
    """Turn off a flag of an instruction."""
    for inst in instructions_of(module):
        data = inst.data
        for name in reversed(_PLAIN_INSTRUCTION):
            if getattr(data, name, None):
                yield partial(inst.update, **{name: _PLAIN_INSTRUCTION[name]})


def of_globals(module: Module) -> Iterator[Edit]:
    """Give a global or the module the default of a setting. The target stays."""
    for name in ("source_filename", "asm"):
        if getattr(module, name):
            yield partial(setattr, module, name, "")
    for symbol in symbols_of(module):
        for name, plain in _PLAIN_GLOBAL.items():
            if getattr(symbol, name, plain) != plain and not _is_needed(symbol, name):
                yield partial(setattr, symbol, name, plain)
        if isinstance(symbol, Function) and symbol.calling_convention != CallingConvention.C:
            yield partial(_use_c_convention, symbol)


def _is_needed(symbol: GlobalValue, setting: str) -> bool:
    if setting == "gc" and isinstance(symbol, Function):
        # LLVM's verifier ends the process at a relocation in a function without a collector.
        calls = symbol.find("call", "invoke")
        return any(call.callee.name.startswith("llvm.experimental.gc.") for call in calls)
    return symbol.linkage == Linkage.APPENDING


def _attribute_sets(module: Module) -> Iterator[Attributes]:
    yield from (variable.attributes for variable in module.globals)
    for function in module.functions:
        if not function.name.startswith("llvm."):  # Reading gives an intrinsic its own again.
            yield from (function.attributes, function.result_attributes)
            yield from (argument.attributes for argument in function.args)
        for call in function.find("call", "invoke", "callbr"):
            yield from (call.attributes, call.result_attributes, *call.arg_attributes)


def _use_c_convention(function: Function) -> None:
    function.calling_convention = CallingConvention.C
    for user in function.users:
        if isinstance(user, CallInstruction) and user.callee == function:
            user.update(calling_convention=CallingConvention.C)
