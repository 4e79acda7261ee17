"""Builds the body of a function from data."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

from .. import data, ir
from ..builder import Builder
from ..data import DebugRecord, Freeze, Local, Phi, Poison
from ..data.base import set_field
from ..data.types import spell_name
from ..errors import Error, OperandError, VerifyError
from .references import References, placed, unknown
from .walking import post_order


class Body:
    """Gives a function that has its blocks already their instructions.

    They are made in the order of the data, except that a value which is used above its definition
    is made then, and waits detached for its turn. Phis get their edges last. An instruction or
    debug record is known by its position in the whole function.
    """

    def __init__(self, function: data.Function, live: ir.Function, references: References) -> None:
        self._function, self._live, self._references = function, live, references
        self._items: list[Any] = [item for block in function.blocks for item in block.instructions]
        self._position = 0
        self._scope = dict(references.scopes[live])
        # For a position: the instructions among its operands, and then its own, by their data's id.
        self._detached: dict[int, dict[int, ir.Instruction]] = defaultdict(dict)
        self._stand_ins: dict[str | int, tuple[ir.Instruction, int]] = {}

    def build(self) -> None:
        """Make and insert the instructions."""
        self._references.locals = self._scope
        try:
            phis, described = self._fill()
            self._replace_stand_ins()
            for self._position, phi in phis:
                for value, block in self._complete(self._items[self._position].incoming):
                    phi.add_incoming(value, block)
            for positions, instruction in described:
                self._describe(instruction, positions)
        except Error as error:
            raise placed(error, describe_place(self._function, self._position)) from None

    def _fill(self) -> tuple[list[tuple[int, Any]], list[tuple[range, ir.Instruction]]]:
        """Return the phis, and the instructions that have debug records before them."""
        phis, described = [], []
        builder, position = Builder(), 0
        for block, live_block in zip(self._function.blocks, self._live.blocks, strict=True):
            builder.position_at_end(live_block)
            first_record = position
            for item in block.instructions:
                if not isinstance(item, DebugRecord):
                    self._position = position
                    if position not in self._detached and (new := self._create(item)) is not None:
                        builder.insert(new)
                    else:
                        self._create_with_operands(position)
                        for new in self._detached.pop(position).values():
                            builder.insert(new)
                    assert new is not None
                    if isinstance(item, Phi):
                        phis.append((position, new))
                    if first_record < position:
                        described.append((range(first_record, position), new))
                    first_record = position + 1
                position += 1
            if first_record < position:
                self._position = first_record
                raise OperandError("a debug record must stand before an instruction")
        return phis, described

    def _create(self, instruction: data.Instruction[Any]) -> ir.Instruction | None:
        """Make a detached instruction, or return None and leave what it lacks in `missing`."""
        resolve, missing = self._references.resolve, self._references.missing
        missing.clear()
        resolved = instruction.__copy__()  # type: ignore[attr-defined]
        is_phi = isinstance(instruction, Phi)
        for field in instruction._operand_fields:
            value = () if is_phi else getattr(instruction, field)
            set_field(resolved, field, resolve[type(value)](value))
        if pairs := instruction.metadata:
            attachments = [(kind, resolve[type(node)](node)) for kind, node in pairs]  # type: ignore[str-unpack]
            set_field(resolved, "metadata", tuple(attachments))
        if missing:
            return None
        new = self._live.create_instruction(resolved)
        define(self._scope, instruction.name, new)
        return new

    def _create_with_operands(self, position: int) -> None:
        """Make the instruction at `position` after all that it lacks, with a stack of our own."""
        references = self._references
        pending = [(position, self._items[position])]
        begun = set()
        while pending:
            self._position, instruction = pending[-1]
            references.inner = made = self._detached[self._position]
            begun.add(self._position)
            if id(instruction) in made:
                pending.pop()
            elif (new := self._create(instruction)) is not None:
                made[id(instruction)] = new
            else:
                for operand in reversed(references.missing):
                    if not isinstance(operand, Local):
                        pending.append((self._position, operand))
                    elif (definition := self._definition(operand)) is not None:
                        if definition in begun:
                            raise OperandError(
                                f"%{spell_name(operand.name)} is computed from itself; use a phi "
                                "or, in unreachable code, give its type as Local(name, type)"
                            )
                        pending.append((definition, self._items[definition]))
        references.inner = {}

    def _definition(self, reference: Local) -> int | None:
        """Return where a missing value is defined, or None if a stand-in serves until then."""
        name = reference.name
        if not isinstance(name, str | int) or name not in self._definitions:
            raise unknown("value or block", "%", name, [*self._scope, *self._definitions])
        if reference.type is None:
            return self._definitions[name]
        if name not in self._stand_ins:
            stand_in = self._live.create_instruction(Freeze(Poison(reference.type)))
            self._stand_ins[name] = stand_in, self._position
        self._references.stand_ins[reference] = self._stand_ins[name][0]
        return None

    @cached_property
    def _definitions(self) -> dict[str | int, int]:
        names = (getattr(item, "name", "") for item in self._items)
        return {name: position for position, name in enumerate(names) if name != ""}

    def _replace_stand_ins(self) -> None:
        self._references.stand_ins.clear()
        for name, (stand_in, position) in self._stand_ins.items():
            self._position, value = position, self._scope[name]
            if value.type != stand_in.type:
                raise OperandError(f"%{spell_name(name)} is {value.type}, not {stand_in.type}")
            # `replace_all_uses_with` alone would spare a value's use of itself.
            for user, index in stand_in.uses:
                user.operands[index] = value
            stand_in.replace_all_uses_with(value)
            stand_in.erase()

    def _complete(self, value: Any) -> Any:
        """Resolve `value` now that all the function's values are there."""
        self._references.missing.clear()
        resolved = self._references.resolve(value)
        for operand in self._references.missing:
            if isinstance(operand, Local):
                raise unknown("value or block", "%", operand.name, self._scope)
            raise OperandError("an instruction cannot be computed here; name it, and use a Local")
        return resolved

    def _describe(self, instruction: ir.Instruction, positions: range) -> None:
        records = []
        for self._position in positions:
            records.append(self._complete(self._items[self._position]))
        try:
            instruction.debug_records = records
        except Error:
            # Find the one that is at fault.
            for self._position, record in zip(positions, records, strict=True):
                instruction.debug_records = [record]
            raise


def define(scope: dict[str | int, ir.Value], name: str | int, value: ir.Value) -> None:
    """Enter `value` under `name`, unless that is empty."""
    if name in scope:
        raise OperandError(f"%{spell_name(name)} is defined twice")
    if name != "":
        scope[name] = value


def describe_place(function: data.Function, position: int) -> str:
    """Name the function, block and instruction that a position in the function stands for."""
    starts = [0, *accumulate(len(block.instructions) for block in function.blocks)]
    number = bisect_right(starts, position) - 1
    index = position - starts[number]
    item = function.blocks[number].instructions[index]
    what = getattr(item, "opcode", type(item).__name__)
    if isinstance(item, data.Instruction) and isinstance(item.name, str | int) and item.name != "":
        what = f"%{spell_name(item.name)} = {what}"
    return f"{_describe_block(function, number)}, instruction {index} ({what})"


def _describe_block(function: data.Function, number: int) -> str:
    name = function.blocks[number].name
    block = number if name == "" else f"%{spell_name(name)}"
    return f"@{spell_name(function.name)}, block {block}"


def verify_body(function: data.Function, live: ir.Function) -> None:
    """Verify a function, and say which part of its data the verifier's first finding is about."""
    try:
        live.verify()
    except VerifyError as error:
        for number, block in enumerate(live.blocks):
            if block.terminator is None:
                place = _describe_block(function, number)
                raise VerifyError(f"in {place}: it must end with a terminator") from None
        # A finding is a sentence and then, indented, the instructions in it; a user comes last.
        quoted: list[str] = []
        for line in error.message.splitlines()[1:]:
            if quoted and line[:1].isupper():
                break
            quoted += [line.strip()] * line.startswith("  ")
        places = dict(reversed(list(_first_lines(function, live))))
        found = next((places[line] for line in reversed(quoted) if line in places), None)
        if found is None:
            raise
        finding = error.message.partition(": ")[2]
        raise VerifyError(f"in {describe_place(function, found)}: {finding}") from None


def _first_lines(function: data.Function, live: ir.Function) -> Iterator[tuple[str, int]]:
    """Yield the first line of each live instruction's text, and the position that it came from."""
    items = (item for block in function.blocks for item in block.instructions)
    instructions = iter(live.instructions)
    for position, item in enumerate(items):
        if isinstance(item, data.Instruction):
            for _ in post_order([item], _inner):
                yield str(next(instructions)).partition("\n")[0].strip(), position


def _inner(instruction: data.Instruction[Any]) -> list[data.Instruction[Any]]:
    return [operand for operand in instruction.operands if isinstance(operand, data.Instruction)]
