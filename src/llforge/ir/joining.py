"""Making one module of all that an archive, an object or a file of several modules holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from .. import _core, errors
from ..errors import Diagnostic, LinkError, VerifyError
from .containers import ARCHIVES, OBJECTS, Piece, members_of, modules_in
from .globals import GlobalValue
from .module import Module

Reader: TypeAlias = Callable[[Piece, bool], Module]
"""Reads a single module. The flag says whether the others will be linked into it."""

# They say how a file was written for LTO, and LLVM's linker refuses modules that differ in them.
_FLAGS_OF_FILES = ("EnableSplitLTOUnit", "UnifiedLTO")
_KEPT_FORMS = {"linkonce": "weak", "linkonce_odr": "weak_odr"}


def read_container(file: Piece, path: str | None, isolate: bool, read: Reader) -> Module:
    """Return all the IR in `file` as one module, or raise. `path` is where it lies, if anywhere."""
    members = members_of(file, path, isolate) if file.content.startswith(ARCHIVES) else [file]
    if not members:
        raise file.error("this archive has no members, and so no IR")
    # All are opened first, so that one without IR is found before the slow part.
    contents = [modules_in(member, isolate) for member in members]
    modules = []
    for position, (member, pieces) in enumerate(zip(members, contents, strict=True)):
        halves = [read(piece, position == index == 0) for index, piece in enumerate(pieces)]
        modules.append(_join(halves, pieces))
        if member.content.startswith(OBJECTS):
            _warn_of_missing(member, modules[-1], isolate)
    whole = _join(modules, members)
    whole.name = file.name
    return whole


def _join(modules: Sequence[Module], sources: Sequence[Piece]) -> Module:
    first, *others = modules
    if not others:
        return first
    _keep_what_later_ones_need(modules)
    for name in _FLAGS_OF_FILES:
        if len({flag.value for module in modules if (flag := module.flags.get(name))}) > 1:
            for module in modules:
                module.flags.pop(name, None)
    for other, source in zip(others, sources[1:], strict=True):
        try:
            first.link(other, consume=True)
        except (LinkError, VerifyError) as error:
            reason = f"cannot be joined with the modules before it: {error}"
            raise source.error(reason, type(error)) from None
    return first


def _values_of(module: Module) -> Iterator[GlobalValue]:
    yield from (*module.functions, *module.globals, *module.aliases)


def _keep_what_later_ones_need(modules: Sequence[Module]) -> None:
    """LLVM's linker drops a `linkonce` definition that nothing has asked for so far."""
    declared: set[str] = set()
    for module in reversed(modules[1:]):
        for value in _values_of(module):
            if value.is_declaration:
                declared.add(value.name)
            elif value.name in declared and value.linkage in _KEPT_FORMS:
                value.linkage = _KEPT_FORMS[value.linkage]
                declared.remove(value.name)


def _warn_of_missing(file: Piece, module: Module, isolate: bool) -> None:
    """A linker may have made the file of objects with IR and objects without."""
    assembly = module.asm

    def is_in_ir(name: str) -> bool:
        values = map(module.get, (name, f"\1{name}", name.removeprefix("_")))
        return (
            any(value is not None and not value.is_declaration for value in values)
            or name in assembly
        )

    missing = [
        symbol.name
        for symbol in file.read(_core.ListSymbols(content=file.content), isolate)
        if symbol.section and (symbol.kind, symbol.binding) == ("function", "global")
        if not is_in_ir(symbol.name)
    ]
    if missing:
        names = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if missing[5:] else "")
        problem = f"it has machine code but no IR for {names}; compile all with -fembed-bitcode"
        errors.warn([Diagnostic("warning", problem, file.name)])
