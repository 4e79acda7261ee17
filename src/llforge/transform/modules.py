"""Taking definitions from one module to another."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from enum import IntEnum

from .. import _core
from ..data import FunctionType, Linkage, Visibility
from ..errors import LinkError, OperandError, TransformError, describe, unknown_name, warn
from ..ir import Function, GlobalValue, Module
from ..ir.transactions import Transaction
from .checks import expect, needs_valid_ir, one_or_more


class _Reach(IntEnum):
    """Which definitions come along with those that are asked for, as the core numbers it."""

    NOTHING = 0
    LOCAL_CONSTANTS = 1
    ALL = 2


# What was asked for must outlast the optimiser, although nothing may use it.
_LASTING = {Linkage.LINKONCE: Linkage.WEAK, Linkage.LINKONCE_ODR: Linkage.WEAK_ODR}
_LOCAL = Linkage.INTERNAL, Linkage.PRIVATE
_DEBUG_FLAGS = "Debug Info Version", "Dwarf Version", "CodeView", "debug-info-assignment-tracking"


@needs_valid_ir
def extract(module: Module, names: str | Iterable[str], recursive: bool = False) -> Module:
    """Return a new module with copies of the named functions, variables and aliases.

    What they use is declared. With `recursive` it is copied too, and so on. As with `llvm-extract`,
    a named one that is internal becomes hidden, and one that is `linkonce` becomes `weak`.

    Examples:
        >>> m = ll.parse("@n = global i8 1  define ptr @f() { ret ptr @n }  declare void @g()")
        >>> part = ll.transform.extract(m, ["f"])
        >>> [f.name for f in part.functions], part.globals["n"].is_declaration
        (['f'], True)
    """
    expect(module, Module, "a module")
    roots = [_named(module, name) for name in one_or_more(names, str, "names")]
    part = _copy_out(module, roots, _Reach.ALL if recursive else _Reach.NOTHING)
    for copy in (_named(part, root.name) for root in roots):
        if copy.linkage in _LOCAL:
            copy.linkage = Linkage.EXTERNAL
            copy.visibility = Visibility.HIDDEN
        elif copy.linkage in _LASTING:
            copy.linkage = _LASTING[copy.linkage]
    part.verify()
    return part


@needs_valid_ir
def copy_function(function: Function, into: Module) -> Function:
    """Copy a function into another module, of any context, and return the copy.

    The copy takes the place of a declaration of its name. Each global that it uses is the one of
    that name in `into`, or else is declared there. Only constants with local linkage, such as
    strings, are copied along.

    Raises `TransformError` if `into` defines the function already, or has one of these names with
    another type. Warns if it is for another target.
    """
    expect(function, Function, "a function")
    expect(into, Module, "a module")
    if function.module is into:
        raise TransformError(f"@{function.name} is in that module already; use its clone method")
    if function.is_declaration:
        raise TransformError(f"@{function.name} is a declaration, so it has no body to copy")
    with _copy_out(function.module, [function], _Reach.LOCAL_CONSTANTS) as part, Transaction(into):
        copy, *others = [each for each in part.functions if not each.is_declaration]
        if others:
            raise TransformError(
                f"@{function.name} refers to the blocks or the frame of @{others[0].name}; "
                "use extract to take both"
            )
        _keep_only_debug_info(part, into)
        # The linker would merge what has one name, and keep apart what is internal. So all go in
        # under names of their own, and are then replaced.
        prefix = f"llforge.{secrets.token_hex(8)}."
        needed = [each for each in (*part.functions, *part.globals) if each.is_declaration]
        declared = _namesake(copy, into)
        if declared is not None and not declared.is_declaration:
            raise TransformError(f"the module defines @{function.name} already")
        meant = {}
        for index, each in enumerate(needed):
            if not each.name.startswith("llvm.") and (namesake := _namesake(each, into)):
                each.name = f"{prefix}{index}"
                meant[each.name] = namesake
        copy.name, copy.linkage, copy.comdat = prefix, Linkage.EXTERNAL, None
        try:
            _core.link(into, (part,), False, False)
        except LinkError as error:
            raise TransformError(f"cannot copy @{function.name}: {error.message}") from None
        for name, namesake in meant.items():
            if stand_in := into.get(name):
                _replace(stand_in, namesake)
        copy = into.functions[prefix]
        if declared is not None:
            _replace(declared, copy)
        copy.name, copy.linkage = function.name, function.linkage
        if function.comdat and function.comdat.name == function.name:
            copy.comdat = function.comdat
        warnings = _core.take_warnings(into)
    warn(warnings)
    return copy


def _named(module: Module, name: str) -> GlobalValue:
    if not isinstance(name, str):
        raise OperandError(f"expected a name, not {describe(name)}")
    if (found := module.get(name)) is None:
        kinds = module.functions, module.globals, module.aliases, module.ifuncs
        raise unknown_name("global", name, lambda: [each.name for kind in kinds for each in kind])
    return found


def _copy_out(module: Module, roots: list[GlobalValue], reach: _Reach) -> Module:
    part = Module._blank(module.name, module.context)
    _core.extract(part, module, roots, reach)
    part._target = module._target
    return part


def _keep_only_debug_info(part: Module, into: Module) -> None:
    for key in [*part.flags]:
        if key not in _DEBUG_FLAGS or key in into.flags:
            del part.flags[key]
    for name in part.named_metadata.keys() - {"llvm.dbg.cu", "llvm.module.flags"}:
        del part.named_metadata[name]


def _namesake(wanted: GlobalValue, into: Module) -> GlobalValue | None:
    """Return what `into` has by that name, which must be fit to stand for `wanted`."""
    found = into.get(wanted.name)
    if found is None:
        return None

    def signature(each: GlobalValue) -> tuple[object, ...]:
        # A variable is only an address: its type may be opaque, or an array of unknown length.
        called_as = each.value_type if isinstance(each.value_type, FunctionType) else None
        return called_as, each.address_space, bool(getattr(each, "thread_local", None))

    if signature(found) != signature(wanted):
        raise TransformError(
            f"the function needs @{wanted.name} as {_declared_as(wanted)}, "
            f"but the module has it as {_declared_as(found)}"
        )
    return found


def _declared_as(value: GlobalValue) -> str:
    text = "thread_local " * bool(getattr(value, "thread_local", None)) + str(value.value_type)
    return f"{text} in address space {value.address_space}" if value.address_space else text


def _replace(old: GlobalValue, new: GlobalValue) -> None:
    old.replace_all_uses_with(new)
    old.erase()
