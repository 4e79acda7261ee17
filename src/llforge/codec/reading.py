"""From a live module to data."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import count, starmap
from typing import Any

from .. import _core, data, ir
from ..data import Global, Local, StructType, token, void
from ..data.base import Data, set_field
from ..errors import OperandError, describe
from ..ir.transactions import Transaction
from .collector import collector_paused
from .walking import COMPOSITE_CONSTANTS, Mapper, data_within, keep, post_order, settings_of

_TYPED_FIELDS = ("type", "attributes", "result_attributes", "arg_attributes")


def to_data(module: ir.Module) -> data.Module:
    """Return all that `module` holds as one immutable value, which `from_data` turns back.

    Values refer to each other by name, and unnamed ones by the numbers that they have in the text.
    Named structs are given once, in `structs`, and metadata nodes once, in `metadata`.

    Examples:
        >>> data = ll.to_data(ll.parse("define i32 @f(i32 %x) { ret i32 %x }"))
        >>> data.functions[0].blocks[0].instructions[0].value
        Local(name='x')
        >>> ll.to_data(ll.from_data(data)) == data
        True
    """
    if not isinstance(module, ir.Module):
        raise OperandError(f"expected a live Module, not {describe(module)}")
    reader = _Reader(module)
    try:
        with collector_paused(), Transaction(module):
            return reader.read()
    finally:
        reader.convert.release()


class _Reader:
    def __init__(self, module: ir.Module) -> None:
        self.module = module
        self.globals: dict[ir.Value, Global] = {}
        self.locals: dict[ir.Value, Local] = {}
        self.labels: dict[ir.Function, dict[ir.Value, Local]] = {}
        self.local_named = cache(Local)
        self.addresses: dict[ir.Value, data.Constant] = {}
        # By id, with the original beside the result so that the id stays taken.
        self.constants: dict[int, tuple[data.Constant, data.Constant]] = {}
        self.shortened: dict[object, Any] = {}
        self.structs: list[StructType] = []
        self.nodes = _core.MetadataNumbering(module)
        self.convert: Mapper = Mapper(
            {
                Data: lambda value: self.convert.fields(value),
                data.ConstantInt: keep,
                data.ConstantFloat: keep,
                data.Type: self.short_type,
                data.MetadataValue: lambda value: data.MetadataValue(self.passed(value.metadata)),
                ir.Value: self.local,
                ir.GlobalValue: self.globals.__getitem__,
                ir.Metadata: self.nodes.reference,
                ir.AddressConstant: self.constant,
                **dict.fromkeys(COMPOSITE_CONSTANTS, self.constant),
            }
        )

    def read(self) -> data.Module:
        module, unnamed = self.module, count()
        for symbol in (*module.globals, *module.aliases, *module.ifuncs, *module.functions):
            self.globals[symbol] = Global(symbol.name or next(unnamed))
        return data.Module(
            globals=[self.symbol(data.GlobalVariable, each) for each in module.globals],
            aliases=[self.symbol(data.Alias, each) for each in module.aliases],
            ifuncs=[self.symbol(data.IFunc, each) for each in module.ifuncs],
            named_metadata=self.convert.each(module.named_metadata.items()),
            functions=[self.function(each) for each in module.functions],
            metadata=list(starmap(data.MetadataNode, self.nodes.entries(self.convert))),
            structs=self.structs,
            name=module.name,
            source_filename=module.source_filename,
            triple=module.triple,
            data_layout=module.data_layout,
            asm=module.asm,
        )

    def symbol(self, kind: type[data.GlobalValue], live: Any, **fields: Any) -> Any:
        for name in _symbol_fields(kind):
            value = getattr(live, name)
            fields[name] = self.convert[type(value)](value)
        if isinstance(live, ir.GlobalObject):
            fields["attributes"] = self.shorten(tuple(live.attributes))
        if not isinstance(live, ir.Alias):
            fields["metadata"] = self.convert.each(live.metadata.pairs())
        return kind(name=self.globals[live].name, **fields)

    def function(self, function: ir.Function) -> data.Function:
        bodies = {block: list(block.instructions) for block in function.blocks}
        self.locals = self.name_locals(function, bodies)
        params = [
            data.Parameter(
                self.short_type(arg.type),
                self.locals[arg].name if bodies else arg.name,
                self.shorten(tuple(arg.attributes)),
            )
            for arg in function.args
        ]
        blocks = {
            block: data.Block(self.locals[block].name, self.instructions(body))
            for block, body in bodies.items()
        }
        if len(blocks) > 1 and (unreachable := _unreachable_blocks(list(blocks))):
            self.type_forward_references(blocks, unreachable)
        signature = function.function_type
        result: data.Function = self.symbol(
            data.Function,
            function,
            result=self.short_type(signature.result),
            params=params,
            vararg=signature.vararg,
            result_attributes=self.shorten(tuple(function.result_attributes)),
            blocks=list(blocks.values()),
        )
        return result

    def name_locals(
        self, function: ir.Function, bodies: dict[ir.Block, list[ir.Instruction]]
    ) -> dict[ir.Value, Local]:
        """Return a reference for each value of the function, numbered as LLVM's printer does."""
        values: list[ir.Value] = list(function.args)
        for block, body in bodies.items():
            values.append(block)
            values += [instruction for instruction in body if instruction.type is not void]
        unnamed, named = count(), self.local_named
        return {value: named(value.name or next(unnamed)) for value in values}

    def instructions(self, body: Iterable[ir.Instruction]) -> list[Any]:
        convert, items = self.convert, list[Any]()
        for live in body:
            if records := live.debug_records:
                items += convert.each(records)
            # Nobody else has this object yet, so it can be changed in place.
            instruction = live.data
            for field in instruction._operand_fields:
                value = getattr(instruction, field)
                set_field(instruction, field, convert[type(value)](value))
            for field in _typed_fields(type(instruction)):
                if (value := getattr(instruction, field)) != ():
                    set_field(instruction, field, self.shorten(value))
            if (reference := self.locals.get(live)) is not None:
                set_field(instruction, "name", reference.name)
            set_field(instruction, "metadata", self.nodes.attachments(live))
            items.append(instruction)
        return items

    def type_forward_references(
        self, blocks: dict[ir.Block, data.Block], unreachable: set[ir.Block]
    ) -> None:
        """Unreachable code may use values in a cycle, which takes a known type to build."""
        later = {
            reference.name: self.short_type(value.type)
            for value, reference in self.locals.items()
            if isinstance(value, ir.Instruction) and value.type != token
        }

        def typed(operand: Any) -> Any:
            if isinstance(operand, Local) and operand.name in later:
                return Local(operand.name, later[operand.name])
            return operand

        for live, block in blocks.items():
            items = []
            for item in block.instructions:
                if isinstance(item, data.Instruction):
                    if live in unreachable and not isinstance(item, data.Phi):
                        item = item.map_operands(typed)
                    later.pop(item.name, None)
                items.append(item)
            blocks[live] = block.replace(instructions=items)

    def local(self, value: ir.Value) -> Local:
        try:
            return self.locals[value]
        except KeyError:
            raise OperandError(
                f"{describe(value)} is used, but stands in no block of the function that uses it"
            ) from None

    def passed(self, metadata: Any) -> Any:
        """Convert a metadata argument. A value in it need not dominate, so may close a cycle."""
        if isinstance(metadata, data.DIArgList):
            return data.DIArgList([self.passed(each) for each in metadata.args])
        if isinstance(metadata, ir.Instruction) and metadata.type != token:
            return Local(self.local(metadata).name, self.short_type(metadata.type))
        return self.convert(metadata)

    def label(self, block: ir.Block) -> Local:
        """Return the reference to a block of any function."""
        function = block.function
        if function not in self.labels:
            bodies = {each: list(each.instructions) for each in function.blocks}
            references = self.name_locals(function, bodies)
            self.labels[function] = {each: references[each] for each in bodies}
        return self.labels[function][block]

    def shorten(self, value: Any) -> Any:
        """Convert a type or attributes, which come again and again."""
        try:
            return self.shortened[value]
        except KeyError:
            return self.shortened.setdefault(value, self.convert(value))

    def short_type(self, root: data.Type) -> data.Type:
        """Return the type with references for its named structs, which go into `structs`."""
        done = self.shortened

        def parts(whole: Any) -> Iterable[Any]:
            return [part for part in data_within(whole) if part not in done]

        for full in () if root in done else post_order([root], parts):
            short = self.convert.fields(full) if any(data_within(full)) else full
            if isinstance(short, StructType) and short.name is not None:
                self.structs.append(short)
                short = StructType(None, name=short.name)
            done[full] = short
        return done[root]  # type: ignore[no-any-return]

    def constant(self, root: Any) -> data.Constant:
        """Convert a constant that is made of others, from the innermost outwards."""
        done, root = self.constants, self.content(root)

        def parts(whole: data.Constant) -> Iterable[data.Constant]:
            contents = map(self.content, whole.operands)
            return [x for x in contents if isinstance(x, COMPOSITE_CONSTANTS) and id(x) not in done]

        for live in () if id(root) in done else post_order([root], parts):
            if isinstance(live, data.BlockAddress):
                result = data.BlockAddress(self.globals[live.function], self.label(live.block))
            else:
                result = self.convert.fields(live).replace()  # This checks the limit of nesting.
            done[id(live)] = live, result
        return done[id(root)][1]

    def content(self, operand: Any) -> Any:
        """Return a constant's data, the same object each time, in the place of its handle."""
        if not isinstance(operand, ir.AddressConstant):
            return operand
        if operand not in self.addresses:
            self.addresses[operand] = operand.data
        return self.addresses[operand]


@cache
def _symbol_fields(kind: type[data.GlobalValue]) -> tuple[str, ...]:
    names = (*settings_of(kind), "address_space", "value_type")
    return tuple(name for name in names if name in kind.__struct_fields__)


@cache
def _typed_fields(kind: type[Data]) -> tuple[str, ...]:
    return tuple(field for field in _TYPED_FIELDS if field in kind.__struct_fields__)


def _unreachable_blocks(blocks: list[ir.Block]) -> set[ir.Block]:
    reached = post_order(blocks[:1], lambda block: block.successors, keep)
    return set(blocks).difference(reached)
