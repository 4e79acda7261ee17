"""Handles to metadata nodes, and the places where they are attached."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, cast, overload

from msgspec.structs import replace

from .. import _core, data
from ..data import ConstantInt, DebugNode, DIFile, DILocation, FlagBehavior, ModuleFlag, const, i32
from ..data.arguments import as_tuple
from ..errors import OperandError, UnknownNameError, describe, unknown_name
from .transactions import AtomicMapping, Transaction
from .values import Value

if TYPE_CHECKING:
    from .module import Module

__all__ = [
    "Attachments",
    "Location",
    "Metadata",
    "MetadataOperands",
    "ModuleFlags",
    "NamedMetadata",
]

NodeLike: TypeAlias = "Metadata | DebugNode[object] | Sequence[MetadataLike]"
MetadataLike: TypeAlias = "NodeLike | str | data.Constant | Value | None"


class Metadata(_core.NodeHandle):
    """A handle to a metadata node.

    A node that is not distinct is shared by all that hold an equal one, so an edit shows in all.
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise OperandError("metadata nodes are made by Module.add_metadata")

    @property
    def module(self) -> Module:
        """The module that the node was reached from."""
        return _core.node_identity(self)[0]

    @property
    def is_distinct(self) -> bool:
        """Whether the node has an identity of its own, and is never merged with an equal one."""
        return _core.node_is_distinct(self)

    @property
    def data(self) -> tuple[LiveMetadata, ...] | DebugNode[LiveMetadata | int]:
        """A tuple of operands or a debug node, with handles for the nodes that it refers to."""
        return _core.node_data(self)

    @property
    def operands(self) -> MetadataOperands:
        """The operands, which can be set unless this is a debug node."""
        return MetadataOperands(self)

    def update(self, **fields: object) -> None:
        """Change the strings and references of a distinct debug node, which can close a cycle."""
        with Transaction(self.module):
            node = self.data
            known = getattr(node, "__struct_fields__", ())
            unknown = [name for name in fields if name not in known]
            if isinstance(node, tuple) or unknown:
                raise OperandError(f"{describe(self)} has no field {', '.join(unknown)}")
            _core.update_debug_node(self, replace(node, **fields))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metadata) and _core.node_identity(self) == _core.node_identity(
            other
        )

    def __hash__(self) -> int:
        return hash(_core.node_identity(self))

    def __str__(self) -> str:
        return _core.print_node(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {'(stale)' if self.module.is_closed else self}>"


LiveMetadata: TypeAlias = Metadata | str | data.Constant | Value | None
"""What is read back as an operand of a metadata node."""


class MetadataOperands(Sequence[LiveMetadata]):
    """A node's operands: nodes, strings, constants and None."""

    __slots__ = ("_node",)

    def __init__(self, node: Metadata) -> None:
        self._node = node

    def __len__(self) -> int:
        return _core.node_operand_count(self._node)

    @overload
    def __getitem__(self, index: int) -> LiveMetadata: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[LiveMetadata, ...]: ...
    def __getitem__(self, index: int | slice) -> LiveMetadata | tuple[LiveMetadata, ...]:
        if isinstance(index, slice):
            return _core.node_operands(self._node)[index]
        return _core.node_operand(self._node, index)

    def __setitem__(self, index: int, operand: MetadataLike) -> None:
        _core.set_node_operand(self._node, index, operand)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class Location(Metadata):
    """A place in the source: a handle to a `DILocation` node."""

    __slots__ = ()

    @property
    def data(self) -> DILocation[Metadata]:
        """The node's fields."""
        return cast("DILocation[Metadata]", _core.node_data(self))

    @property
    def line(self) -> int:
        """The line, from 1; 0 for code that stems from none."""
        return self.data.line

    @property
    def column(self) -> int:
        """The column, from 1; 0 if unknown."""
        return self.data.column

    @property
    def scope(self) -> Metadata | None:
        """The function or lexical block."""
        return self.data.scope

    @property
    def inlined_at(self) -> Location | None:
        """The call that this code was inlined into, if any."""
        return cast("Location | None", self.data.inlined_at)

    @property
    def file(self) -> str:
        """The file's name, as the compiler was given it."""
        return self._file().filename

    @property
    def directory(self) -> str:
        """The directory that `file` is relative to."""
        return self._file().directory

    def _file(self) -> DIFile:
        node = getattr(getattr(self.scope, "data", None), "file", None)
        file = getattr(node, "data", None)
        return file if isinstance(file, DIFile) else DIFile()

    def __repr__(self) -> str:
        place = "(stale)" if self.module.is_closed else f"{self.file}:{self.line}:{self.column}"
        return f"<Location {place}>"


def _missing(what: str, name: str, known: Iterable[str]) -> UnknownNameError:
    return unknown_name(what, name, lambda: known)


def _list_restorer(module: Module, name: str) -> Callable[[], None]:
    return partial(_core.set_named_metadata, module, name, _core.get_named_metadata(module, name))


class Attachments(AtomicMapping[Metadata]):
    """The metadata on an instruction or global, by kind. Plain data is made into a node."""

    __slots__ = ("_holder",)

    def __init__(self, holder: Value) -> None:
        self._holder = holder

    def _transaction(self) -> Transaction:
        return Transaction(self._holder.module)

    def _restorer(self, key: str) -> Callable[[], None]:
        return partial(_core.attach, self._holder, key, self.get_all(key))

    def pairs(self) -> tuple[tuple[str, Metadata], ...]:
        """Return each kind with its node, in the order of the text; a global may repeat a kind."""
        return _core.attachments(self._holder)

    def get_all(self, kind: str) -> tuple[Metadata, ...]:
        """Return the nodes of a kind, of which a global can have several."""
        return tuple(node for name, node in self.pairs() if name == kind)

    def add(self, kind: str, node: NodeLike) -> None:
        """Attach one more node of a kind to a global."""
        with self._transaction():
            _core.attach(self._holder, kind, (*self.get_all(kind), node))

    def __getitem__(self, kind: str) -> Metadata:
        if nodes := self.get_all(kind):
            return nodes[0]
        raise _missing("metadata of the kind", kind, self)

    def __setitem__(self, kind: str, node: NodeLike) -> None:
        _core.attach(self._holder, kind, (node,))

    def __delitem__(self, kind: str) -> None:
        with self._transaction():
            self[kind]
            _core.attach(self._holder, kind, ())

    def __contains__(self, kind: object) -> bool:
        return kind in list(self)

    def __iter__(self) -> Iterator[str]:
        return iter(dict(self.pairs()))

    def __len__(self) -> int:
        return len(dict(self.pairs()))

    def __repr__(self) -> str:
        return repr(dict(self))


class NamedMetadata(AtomicMapping[tuple[Metadata, ...]]):
    """A module's named lists of nodes, such as `llvm.ident`."""

    __slots__ = ("_module",)

    def __init__(self, module: Module) -> None:
        self._module = module

    def _transaction(self) -> Transaction:
        return Transaction(self._module)

    def _restorer(self, key: str) -> Callable[[], None]:
        return _list_restorer(self._module, key)

    def _unpacked(self, value: Any) -> Any:
        return as_tuple(value, "named metadata")

    def add(self, name: str, node: NodeLike) -> None:
        """Append a node to a list, which is made if need be."""
        _core.add_named_metadata(self._module, name, node)

    def __contains__(self, name: object) -> bool:
        return _core.has_named_metadata(self._module, name)

    def __getitem__(self, name: str) -> tuple[Metadata, ...]:
        nodes = _core.get_named_metadata(self._module, name)
        if nodes is None:
            raise _missing("named metadata", name, self)
        return nodes

    def __setitem__(self, name: str, nodes: Iterable[NodeLike]) -> None:
        _core.set_named_metadata(self._module, name, as_tuple(nodes, "named metadata"))

    def __delitem__(self, name: str) -> None:
        with self._transaction():
            self[name]
            _core.set_named_metadata(self._module, name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(_core.named_metadata_names(self._module))

    def __len__(self) -> int:
        return len(_core.named_metadata_names(self._module))

    def __repr__(self) -> str:
        return repr(dict(self))


class ModuleFlags(AtomicMapping[ModuleFlag]):
    """A module's flags by name. An int as a flag's value is an `i32`."""

    __slots__ = ("_module",)
    _LIST = "llvm.module.flags"

    def __init__(self, module: Module) -> None:
        self._module = module

    def _transaction(self) -> Transaction:
        return Transaction(self._module)

    def _restorer(self, key: str) -> Callable[[], None]:
        return _list_restorer(self._module, self._LIST)

    def _nodes(self) -> tuple[Metadata, ...]:
        return _core.get_named_metadata(self._module, self._LIST) or ()

    def __getitem__(self, name: str) -> ModuleFlag:
        for node in self._nodes():
            match node.data:
                case (ConstantInt(value=number), key, value) if key == name:
                    return ModuleFlag(list(FlagBehavior)[number - 1], value)
        raise _missing("module flag", name, self)

    def __setitem__(self, name: str, flag: ModuleFlag) -> None:
        if not isinstance(flag, ModuleFlag):
            raise OperandError(f"expected a ModuleFlag(behavior, value), not {describe(flag)}")
        number = list(FlagBehavior).index(FlagBehavior(flag.behavior)) + 1
        value = const(i32, flag.value) if isinstance(flag.value, int) else flag.value
        new = (const(i32, number), name, value)
        with self._transaction():
            nodes = [new if node.operands[1] == name else node for node in self._nodes()]
            nodes = nodes if new in nodes else [*nodes, new]
            _core.set_named_metadata(self._module, self._LIST, nodes)

    def __delitem__(self, name: str) -> None:
        with self._transaction():
            self[name]
            kept = [node for node in self._nodes() if node.operands[1] != name]
            _core.set_named_metadata(self._module, self._LIST, kept or None)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(str(node.operands[1]) for node in self._nodes()))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))
