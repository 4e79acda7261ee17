"""Whole modules as data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, overload

from ..errors import OperandError, UnknownNameError, describe, suggestion
from .arguments import as_int, as_pairs, as_tuple, as_tuple_of
from .base import Data, set_field
from .debug_nodes import DebugNode
from .functions import Function, Rewrite
from .globals import Alias, GlobalValue, GlobalVariable, IFunc
from .metadata import MetadataRef, as_metadata
from .operands import Global
from .types import StructType

__all__ = ["MetadataNode", "Module"]

_LARGEST_ID = (1 << 64) - 1


class MetadataNode(Data, frozen=True):
    """An entry in a module's table of metadata, which `MetadataRef(id)` refers to.

    `data` is a debug node or a tuple of operands. A `distinct` node is never merged with another.
    """

    id: int
    data: DebugNode[Any] | Sequence[Any]
    distinct: bool = False

    def __post_init__(self) -> None:
        if type(self.id) is not int or not 0 <= self.id <= _LARGEST_ID:
            set_field(self, "id", as_int(self.id, 0, _LARGEST_ID, "a metadata node's id"))
        if not isinstance(self.data, DebugNode):
            set_field(self, "data", as_metadata(as_tuple(self.data, "a metadata node's operands")))


class Module(Data, frozen=True, dict=True):
    """All that a module holds. `from_data` makes it live, and `to_data` gives it back.

    Left as None, `triple` is the host's, `data_layout` the triple's and `source_filename` the name.
    `module[reference]` looks up a name, a `Global`, a `MetadataRef` or a struct without fields.
    """

    functions: Sequence[Function] = ()
    globals: Sequence[GlobalVariable] = ()
    aliases: Sequence[Alias] = ()
    ifuncs: Sequence[IFunc] = ()
    structs: Sequence[StructType] = ()
    metadata: Sequence[MetadataNode] = ()
    named_metadata: Sequence[tuple[str, Sequence[Any]]] | Mapping[str, Sequence[Any]] = ()
    name: str = ""
    source_filename: str | None = None
    triple: str | None = None
    data_layout: str | None = None
    asm: str = ""

    def __post_init__(self) -> None:
        for field, kind in _MEMBERS.items():
            set_field(
                self, field, as_tuple_of((kind,), getattr(self, field), f"a module's {field}")
            )
        for struct in self.structs:
            if struct.name is None:
                raise OperandError(f"a module's structs have names, but {struct} has none")
        lists = tuple(
            (name, tuple(map(as_metadata, as_tuple(nodes, "a list of named metadata"))))
            for name, nodes in as_pairs(self.named_metadata, "named_metadata")
        )
        set_field(self, "named_metadata", lists)

    @property
    def symbols(self) -> tuple[GlobalValue, ...]:
        """The variables, aliases, ifuncs and functions, in the order of the text."""
        return (*self.globals, *self.aliases, *self.ifuncs, *self.functions)

    @cached_property
    def _definitions(self) -> dict[object, Any]:
        return {
            **{symbol.name: symbol for symbol in self.symbols},
            **{MetadataRef(node.id): node for node in self.metadata},
            **{StructType(None, name=struct.name): struct for struct in self.structs},
        }

    @overload
    def __getitem__(self, reference: MetadataRef) -> MetadataNode: ...
    @overload
    def __getitem__(self, reference: StructType) -> StructType: ...
    @overload
    def __getitem__(self, reference: Global | str) -> Function | GlobalVariable | Alias | IFunc: ...
    def __getitem__(self, reference: MetadataRef | StructType | Global | str) -> object:
        if isinstance(reference, StructType) and reference.fields is not None:
            return reference
        key = reference.name if isinstance(reference, Global) else reference
        if isinstance(reference, Data | str) and key in self._definitions:
            return self._definitions[key]
        near = suggestion(key, [str(symbol.name) for symbol in self.symbols])
        raise UnknownNameError(f"the module does not define {describe(reference)}{near}")

    def __contains__(self, reference: object) -> bool:
        key = reference.name if isinstance(reference, Global) else reference
        return key in self._definitions

    def map_instructions(self, rewrite: Rewrite) -> Self:
        """Return a copy with `Block.map_instructions` applied to each block of each function."""
        return self.replace(functions=[each.map_instructions(rewrite) for each in self.functions])


_MEMBERS = {
    "functions": Function,
    "globals": GlobalVariable,
    "aliases": Alias,
    "ifuncs": IFunc,
    "structs": StructType,
    "metadata": MetadataNode,
}
