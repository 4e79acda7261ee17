"""Files, functions, scopes, lines and variables."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from ..builder import Builder
from ..data import (
    DbgDeclare,
    DbgValue,
    DICompileUnit,
    DIExpression,
    DIFile,
    DIGlobalVariable,
    DIGlobalVariableExpression,
    DILexicalBlock,
    DILocalVariable,
    DILocation,
    DISubprogram,
    DISubroutineType,
    ModuleFlag,
    PointerType,
    const,
)
from ..data.arguments import as_int
from ..errors import CompileError, OperandError, describe
from ..ir import GlobalVariable, Location, Metadata, Module, Operand
from ..ir.files import StrPath, as_path
from ..ir.triples import parse_triple
from .types import DebugType, Types

_LOCAL_LINKAGES = ("internal", "private")


class _Default(int):
    """A number that can be told from an equal one that the caller gives."""


# Not 5: GNU ld merges the tails of its strings, which llvm-dwarfdump rejects.
_USUAL_DWARF_VERSION = _Default(4)


class DebugInfo(Types):
    """The debug info of one source file, and of what it includes, in `module`.

    The module is valid after every call, so there is nothing to finalise. The current scope and
    line are kept in the builder's `location`. `language`, a DWARF name, tells a debugger how to
    print values and read expressions. MSVC and UEFI targets get CodeView, and DWARF beside it only
    if `dwarf_version` is given.
    """

    def __init__(
        self,
        module: Module,
        path: StrPath,
        *,
        language: str = "DW_LANG_C11",
        producer: str = "llforge",
        optimized: bool = False,
        dwarf_version: int = _USUAL_DWARF_VERSION,
    ) -> None:
        super().__init__(module)
        wants_dwarf = dwarf_version is not _USUAL_DWARF_VERSION
        dwarf_version = as_int(dwarf_version, 2, 5, "the DWARF version")
        self._file, self._optimized = self._file_at(path), bool(optimized)
        unit = DICompileUnit[Any](
            language,
            self._file,
            producer,
            self._optimized,
            split_debug_inlining=False,
            name_table_kind="None",
        )
        self.unit = module.add_metadata(unit, distinct=True)
        """The `DICompileUnit` node."""
        self._globals: list[Metadata] = []
        self._room_for_globals = 0
        module.named_metadata.add("llvm.dbg.cu", self.unit)
        module.flags.setdefault("Debug Info Version", ModuleFlag("warning", 3))
        if is_codeview := _uses_codeview(module.triple):
            module.flags.setdefault("CodeView", ModuleFlag("warning", 1))
        if wants_dwarf or not is_codeview:
            module.flags.setdefault("Dwarf Version", ModuleFlag("max", dwarf_version))

    def function(
        self,
        builder: Builder,
        line: int,
        result: DebugType | None = None,
        *,
        name: str | None = None,
        file: StrPath | None = None,
    ) -> Metadata:
        """Describe the function that `builder` is in, and go to its first line."""
        function = self._checked(builder).function
        if "dbg" in function.metadata:
            raise OperandError(f"@{function.name} has debug info already")
        source = self._file if file is None else self._file_at(file)
        flags = {
            "DISPFlagDefinition": True,
            "DISPFlagLocalToUnit": function.linkage in _LOCAL_LINKAGES,
            "DISPFlagOptimized": self._optimized,
        }
        data = DISubprogram[Any](
            function.name if name is None else name,
            scope=source,
            file=source,
            line=_line(line),
            scope_line=line,
            type=DISubroutineType[Any]([None if result is None else self._complete(result).node]),
            flags=["DIFlagPrototyped"],
            sp_flags=[flag for flag, is_set in flags.items() if is_set],
            unit=self.unit,
        )
        subprogram = function.metadata["dbg"] = self.module.add_metadata(data, distinct=True)
        builder.location = DILocation(line, 0, subprogram)
        # LLVM demands a location of each call that it could inline.
        for call in function.find("call", "invoke"):
            if not getattr(call.callee, "name", "").startswith("llvm."):
                call.location = call.location or builder.location
        return subprogram

    def set_line(self, builder: Builder, line: int, column: int = 0) -> None:
        """Tie what `builder` builds from now on to a place in the current scope."""
        scope = self._scope(builder)
        builder.location = DILocation(_line(line), _column(column), scope, _inlined_at(builder))

    @contextmanager
    def scope(
        self, builder: Builder, line: int, column: int = 0, *, file: StrPath | None = None
    ) -> Iterator[None]:
        """Open a scope for the body of the `with`, whose variables hide those outside.

        With `file`, its lines are those of another file. Afterwards the earlier line holds again.
        """
        parent, outer, function = self._scope(builder), builder.location, builder.function
        source = _file_of(parent) if file is None else self._file_at(file)
        block = DILexicalBlock(parent, source, _line(line), _column(column))
        scope = self.module.add_metadata(block, distinct=True)
        builder.location = DILocation(line, block.column, scope, _inlined_at(builder))
        try:
            yield
        finally:
            if function.is_alive and builder.function == function:
                builder.location = outer

    def local(
        self,
        builder: Builder,
        name: str,
        type: DebugType,
        initial: object = None,
        *,
        address: Operand | None = None,
    ) -> Operand:
        """Describe a variable at the current line, and give its address.

        It lives at `address`, or else in a new `builder.variable` that starts as `initial`.
        """
        variable = self._variable(builder, name, type, self._scope(builder))
        address = self._place(builder, name, type, initial, address)
        builder.emit(DbgDeclare(address, variable, self._location(builder)))
        return address

    def parameter(
        self,
        builder: Builder,
        name: str,
        type: DebugType,
        value: object = None,
        *,
        address: Operand | None = None,
    ) -> Operand:
        """Describe the function's next parameter, which has `value` or lives at `address`.

        As with `local`, its address is returned.
        """
        if value is None and address is None:
            raise OperandError(f"the parameter {describe(name)} needs a value or an address")
        subprogram = self._subprogram(builder)
        types = _signature_of(subprogram)
        variable = self._variable(builder, name, type, subprogram, position=len(types))
        # Code without a line counts as the prologue, so that a debugger stops after the store.
        location, builder.location = builder.location, None
        try:
            address = self._place(builder, name, type, value, address)
        finally:
            builder.location = location
        builder.emit(DbgDeclare(address, variable, DILocation(variable.line, 0, subprogram)))
        subprogram.update(type=DISubroutineType[Any]([*types, type.node]))
        return address

    def value(self, builder: Builder, name: str, type: DebugType, value: Operand) -> None:
        """Give a name to a value that has no address, such as the index of `for_range`."""
        variable = self._variable(builder, name, type, self._scope(builder))
        builder.emit(DbgValue(const(type.ir_type, value), variable, self._location(builder)))

    def global_variable(
        self,
        variable: GlobalVariable,
        type: DebugType,
        line: int = 0,
        *,
        name: str | None = None,
        file: StrPath | None = None,
    ) -> None:
        """Describe a global variable that the module defines."""
        if not isinstance(variable, GlobalVariable) or variable.module != self.module:
            raise OperandError(f"expected a global of this module, not {describe(variable)}")
        data = DIGlobalVariable[Any](
            variable.name if name is None else name,
            scope=self.unit,
            file=self._file if file is None else self._file_at(file),
            line=_line(line),
            type=self._complete(type).node,
            is_local=variable.linkage in _LOCAL_LINKAGES,
        )
        node = self.module.add_metadata(data, distinct=True)
        entry = self.module.add_metadata(DIGlobalVariableExpression[Any](node, DIExpression()))
        variable.metadata.add("dbg", entry)
        self._list_global(entry)

    def _list_global(self, entry: Metadata) -> None:
        """Add to the unit's list. A node cannot grow, so a long list gets spare places."""
        self._globals.append(entry)
        count = len(self._globals)
        if count > self._room_for_globals:
            # LLVM skips an entry that it has seen, so repeats can hold the places.
            entries = self._globals + [entry] * (count // 8 if count > 64 else 0)
            self._list = self.module.add_metadata(entries, distinct=True)
            self._room_for_globals = len(entries)
            self.unit.update(globals=self._list)
        self._list.operands[count - 1] = entry

    def _file_at(self, path: StrPath) -> Metadata:
        return self.module.add_metadata(DIFile(as_path(path), os.getcwd()))

    def _checked(self, builder: Builder) -> Builder:
        if not isinstance(builder, Builder) or builder.module != self.module:
            raise OperandError(f"expected a builder in this module, not {describe(builder)}")
        return builder

    def _subprogram(self, builder: Builder) -> Metadata:
        function = self._checked(builder).function
        if "dbg" not in function.metadata:
            raise OperandError(
                f"@{function.name} has no debug info; describe it with function first"
            )
        return function.metadata["dbg"]

    def _scope(self, builder: Builder) -> Metadata:
        location = self._checked(builder).location
        scope = (location and location.scope) or self._subprogram(builder)
        if not isinstance(scope, Metadata):
            raise OperandError(f"the builder's location has {describe(scope)} for a scope")
        return scope

    def _location(self, builder: Builder) -> Location | DILocation[Any]:
        return builder.location or DILocation(0, 0, self._subprogram(builder))

    def _variable(
        self, builder: Builder, name: str, type: DebugType, scope: Metadata, position: int = 0
    ) -> DILocalVariable[Any]:
        if not isinstance(name, str):
            raise OperandError(f"a variable's name is a str, not {describe(name)}")
        if builder.is_terminated:
            raise OperandError(f"the variable {name} cannot follow the block's terminator")
        line = builder.location.line if builder.location else 0
        node = self._complete(type).node
        return DILocalVariable(name, position, scope, _file_of(scope), line, node)

    def _place(
        self, builder: Builder, name: str, type: DebugType, initial: object, address: Operand | None
    ) -> Operand:
        if address is None:
            return builder.variable(type.ir_type, initial, name=name)
        if initial is not None:
            raise OperandError(f"{name} takes a value or an address, not both")
        if not isinstance(getattr(address, "type", None), PointerType):
            raise OperandError(f"the address of {name} must be a pointer, not {describe(address)}")
        return address

    def __repr__(self) -> str:
        return f"<DebugInfo of {cast(DIFile, self._file.data).filename!r}>"


def _uses_codeview(text: str) -> bool:
    """Whether clang writes CodeView for a triple, which may be spelt in any way."""
    try:
        triple = parse_triple(text)
    except CompileError:  # There is none, or LLVM does not compile for it.
        return False
    is_other = triple.environment.startswith(("gnu", "cygnus", "itanium"))
    is_msvc = triple.system == "windows" and triple.object_format == "coff" and not is_other
    return is_msvc or triple.system == "uefi"


def _file_of(scope: Metadata) -> Metadata | None:
    return getattr(scope.data, "file", None)


def _signature_of(subprogram: Any) -> list[Any]:
    """Return the type of a function's result, and those of the parameters described so far."""
    try:
        return [*subprogram.data.type.data.types.data]
    except (AttributeError, TypeError):
        raise OperandError("the function's debug info has no list of parameter types") from None


def _inlined_at(builder: Builder) -> Metadata | None:
    return builder.location and builder.location.inlined_at


def _line(line: int) -> int:
    return as_int(line, 0, (1 << 32) - 1, "a line")


def _column(column: int) -> int:
    """LLVM has 16 bits for a column, and takes 0 for unknown."""
    return column if as_int(column, 0, (1 << 63) - 1, "a column") < 1 << 16 else 0
