"""Steps that remove functions and global variables, or what they hold."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...data import ArrayType, Linkage, Null
from ...ir import (
    AddressConstant,
    Alias,
    CallInstruction,
    Function,
    GlobalValue,
    GlobalVariable,
    IFunc,
    Module,
    Value,
)
from .step import Edit, forget_address, zero


def symbols_of(module: Module) -> list[GlobalValue]:
    """Return the variables, aliases, ifuncs and functions."""
    return [*module.globals, *module.aliases, *module.ifuncs, *module.functions]


def bodies(module: Module) -> Iterator[Edit]:
    """Make a function a declaration."""
    return (partial(_declare, each) for each in module.functions if not each.is_declaration)


def initializers(module: Module) -> Iterator[Edit]:
    """Make a variable a declaration."""
    return (partial(_declare, each) for each in module.globals if not each.is_declaration)


def zero_initializers(module: Module) -> Iterator[Edit]:
    """Fill a variable with zeros."""
    for each in module.globals:
        if not each.is_declaration and each.initializer != (plain := zero(each.value_type)):
            yield partial(setattr, each, "initializer", plain)


def list_entries(module: Module) -> Iterator[Edit]:
    """Take an entry out of a list such as `llvm.global_ctors`."""
    for each in module.globals:
        if each.linkage == Linkage.APPENDING and isinstance(each.initializer, AddressConstant):
            for index in range(len(each.initializer.operands)):
                yield partial(_drop_entry, module, each.name, index)


def unused(module: Module) -> Iterator[Edit]:
    """Erase a global that nothing uses."""
    return (each.erase for each in symbols_of(module) if not each.uses)


def used(module: Module) -> Iterator[Edit]:
    """Put null in a global's place. A function that is called stays, since that reads better."""
    for each in symbols_of(module):
        calls = (user for user in each.users if isinstance(user, CallInstruction))
        if each.uses and not any(call.callee == each for call in calls):
            yield partial(_erase, each)


def aliases(module: Module) -> Iterator[Edit]:
    """Put what an alias stands for in its place."""
    return (partial(_resolve, each) for each in module.aliases)


def _declare(symbol: Function | GlobalVariable) -> None:
    if symbol.linkage == Linkage.APPENDING:
        symbol.erase()
        return
    _drop_what_needs_a_definition(symbol)
    if isinstance(symbol, Function):
        for block in symbol.blocks:
            forget_address(block)
        symbol.delete_body()
    else:
        symbol.initializer, symbol.linkage, symbol.comdat = None, Linkage.EXTERNAL, None


def _drop_what_needs_a_definition(value: Value) -> None:
    for user in value.users:
        if isinstance(user, AddressConstant) and user.is_alive:
            _drop_what_needs_a_definition(user)
        elif isinstance(user, Alias) and user.is_alive:
            _drop_what_needs_a_definition(user)
            _resolve(user)
        elif isinstance(user, IFunc) and user.is_alive:
            _erase(user)


def _resolve(alias: Alias) -> None:
    alias.replace_all_uses_with(alias.aliasee)
    alias.erase()


def _erase(symbol: GlobalValue) -> None:
    symbol.replace_all_uses_with(Null(symbol.type))
    symbol.erase()


def _drop_entry(module: Module, name: str, index: int) -> None:
    old = module.globals[name]
    assert isinstance(old.initializer, AddressConstant)
    assert isinstance(old.value_type, ArrayType)
    entries, section = list(old.initializer.operands), old.section
    del entries[index]
    type = old.value_type.replace(count=len(entries))
    old.erase()
    if entries:
        module.add_global(name, type, entries, linkage=Linkage.APPENDING).section = section
