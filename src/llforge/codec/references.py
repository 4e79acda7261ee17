"""Turns the references in a module's data into handles, while the module is being built."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from msgspec.structs import astuple

from .. import data, ir
from ..data import Global, Local, MetadataNode, MetadataRef
from ..data.base import Data
from ..data.types import spell_name
from ..errors import Error, OperandError, UnknownNameError, describe, suggestion
from .walking import COMPOSITE_CONSTANTS, PLAIN, Mapper, keep, post_order


def placed(error: Error, place: str) -> Error:
    """Return the same error, with a message that says where in the data it arose."""
    return type(error)(f"in {place}: {error}")


def unknown(what: str, sigil: str, name: object, known: Iterable[object]) -> UnknownNameError:
    """Return the error for a reference that leads nowhere."""
    spelt = spell_name(name) if isinstance(name, str | int) else describe(name)
    near = suggestion(name, [other for other in known if isinstance(other, str)])
    return UnknownNameError(f"there is no {what} {sigil}{spelt}{near}")


def _refuse_definition(definition: data.GlobalValue | data.Block | data.Parameter) -> NoReturn:
    reference = "Global" if isinstance(definition, data.GlobalValue) else "Local"
    raise OperandError(
        f"a {type(definition).__name__} is a definition; "
        f"refer to it as {reference}({definition.name!r})"
    )


class References:
    """What has been made so far, by the names that the data has for it.

    `resolve(value)` gives `value` with handles for its references. Locals and instructions that
    are not built yet are left in place, and entered in `missing`.
    """

    def __init__(self, module: ir.Module) -> None:
        self.module = module
        self.globals: dict[str | int, ir.GlobalValue] = {}
        self.scopes: dict[ir.Value, dict[str | int, ir.Value]] = {}
        self.locals: dict[str | int, ir.Value] = {}
        self.stand_ins: dict[Local, ir.Instruction] = {}
        self.inner: dict[int, ir.Instruction] = {}
        self.missing: list[Any] = []
        self._nodes: dict[int, ir.Metadata] = {}
        self._mentioned: list[int] | None = None
        # By id, which is safe since the module's data outlives this.
        self._made: dict[int, Any] = {}
        self.resolve: Mapper = Mapper(
            {
                Data: lambda value: self.resolve.fields(value),
                data.Type: keep,
                data.Constant: keep,
                data.InlineAsm: keep,
                Local: self._local,
                Global: self._global,
                MetadataRef: self._node,
                data.DebugNode: self._debug_node,
                data.Instruction: self._instruction,
                **dict.fromkeys((data.GlobalValue, data.Block, data.Parameter), _refuse_definition),
                **dict.fromkeys(COMPOSITE_CONSTANTS, self._constant),
            }
        )

    def add_table(self, table: Sequence[MetadataNode]) -> None:
        """Make the module's metadata nodes."""
        contents: dict[int, Any] = {}
        uniqued_parts: dict[int, list[int]] = {}
        distinct = {node.id: node.distinct for node in table}
        for node in table:
            mentioned = self._mentioned = []
            try:
                if node.id in contents:
                    raise OperandError("this id is defined twice")
                contents[node.id] = self._resolve_entry(node.data, mentioned)
                parts = uniqued_parts[node.id] = []
                for id in mentioned:
                    if not isinstance(id, int) or id not in distinct:
                        raise unknown("metadata", "!", id, ())
                    if not distinct[id]:
                        parts.append(id)
            except Error as error:
                raise placed(error, f"metadata !{node.id}") from None
        self._mentioned = None

        # LLVM recurses through uniqued nodes that wait for others, so as few as possible wait.
        order = [node.id for node in table if node.distinct]
        uniqued = [node.id for node in table if not node.distinct]
        order += [id for id in uniqued if not uniqued_parts[id]]
        waiting = filter(uniqued_parts.__getitem__, uniqued)
        order += post_order(
            waiting, lambda id: filter(uniqued_parts.__getitem__, uniqued_parts[id]), int
        )
        handles = self.module.add_metadata_table((id, contents[id], distinct[id]) for id in order)
        self._nodes = dict(zip(order, handles, strict=True))

    def _resolve_entry(self, content: Any, mentioned: list[int]) -> Any:
        """Most entries hold nothing but leaves and references, which the core takes as they are."""
        for part in content if type(content) is tuple else astuple(content):
            if type(part) in PLAIN:
                continue
            if type(part) is MetadataRef:
                mentioned.append(part.id)
            elif type(part) is not tuple or not PLAIN.issuperset(map(type, part)):
                mentioned.clear()
                return self.resolve(content)
        return content

    def _local(self, reference: Local) -> Any:
        try:
            return self.locals[reference.name]
        except (KeyError, TypeError):
            if isinstance(reference.name, str | int) and reference in self.stand_ins:
                return self.stand_ins[reference]
            self.missing.append(reference)
            return reference

    def _instruction(self, instruction: data.Instruction[Any]) -> Any:
        if id(instruction) not in self.inner:
            self.missing.append(instruction)
        return self.inner.get(id(instruction), instruction)

    def _global(self, reference: Global) -> ir.GlobalValue:
        try:
            return self.globals[reference.name]
        except (KeyError, TypeError):
            raise unknown("global", "@", reference.name, self.globals) from None

    def _node(self, reference: MetadataRef) -> Any:
        if self._mentioned is not None:
            self._mentioned.append(reference.id)
            return reference
        try:
            return self._nodes[reference.id]
        except (KeyError, TypeError):
            raise unknown("metadata", "!", reference.id, ()) from None

    def _debug_node(self, node: data.DebugNode[Any]) -> Any:
        if self._mentioned is not None:
            return self.resolve.fields(node)
        if id(node) not in self._made:
            self._made[id(node)] = self.module.add_metadata(self.resolve.fields(node))
        return self._made[id(node)]

    def _constant(self, root: data.Constant) -> Any:
        made = self._made

        def parts(constant: data.Constant) -> Iterable[data.Constant]:
            composite = (x for x in constant.operands if isinstance(x, COMPOSITE_CONSTANTS))
            return (part for part in composite if id(part) not in made)

        for constant in () if id(root) in made else post_order([root], parts):
            if isinstance(constant, data.BlockAddress):
                made[id(constant)] = self._block_address(constant)
            elif isinstance(constant, data.ConstantExpr):
                operation = constant.operation.map_operands(self.resolve)
                made[id(constant)] = constant.replace(operation=operation)
            else:
                made[id(constant)] = self.resolve.fields(constant)
        return made[id(root)]

    def _block_address(self, address: data.BlockAddress) -> data.BlockAddress:
        function, block = self.resolve(address.function), address.block
        if not isinstance(function, ir.Function) or not isinstance(block, Local):
            raise OperandError(f"blockaddress needs a function and its block: {describe(address)}")
        scope = self.scopes.get(function, {})
        if block.name not in scope:
            raise unknown("block", "%", block.name, scope)
        return data.BlockAddress(function, scope[block.name])
