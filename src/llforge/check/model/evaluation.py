"""Following one input through the model, to learn whether a function is defined for it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ... import data
from ...data import ConstantInt, Local, Type
from .attributes import names_of
from .encoding import instructions_of
from .lanes import Lane, Lanes, Unmodelled, widths_of
from .machine import Machine
from .snapshots import Name, Snapshot
from .terms import FALSE, TRUE, number, variable


class Evaluation(NamedTuple):
    """What the model can tell of one call. By default that is nothing."""

    is_undefined: bool = False
    """Whether it has undefined behaviour, or takes a path that frozen poison decides."""
    is_endless: bool = False
    arbitrary: frozenset[int] = frozenset()
    """The lanes of the result that are poison, or depend on frozen poison."""


def evaluate(snapshot: Snapshot, args: Sequence[Sequence[int] | None], steps: int) -> Evaluation:
    """Run at most `steps` instructions, up to the first that is not modelled.

    Each argument is the bits of its lanes, or None. Unlike a proof this can follow loops, and the
    plain variables that unoptimised code keeps in an `alloca`.
    """
    machine = _MachineWithSlots(snapshot)
    found = Evaluation()
    with suppress(Unmodelled):
        for param, arg in zip(snapshot.params, args, strict=True):
            with suppress(Unmodelled):
                pairs = zip(arg or (), widths_of(param.type), strict=True)
                machine.pass_argument(param, [Lane(number(*pair)) for pair in pairs])
        found = _run(machine, steps)
    return found if machine.is_undefined is FALSE else Evaluation(is_undefined=True)


class _MachineWithSlots(Machine):
    """Any other use of a slot's address is not modelled, so nothing else can change the slot."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot, lambda name, index, lane: variable("frozen", lane.bits.width))
        self._slots: dict[Name, Type] = {}

    def value_of(self, operand: object) -> Lanes:
        if isinstance(operand, Local) and operand.name not in self.values:
            raise Unmodelled("an argument with no value")
        return super().value_of(operand)

    def execute(self, instruction: data.Instruction[Any]) -> None:
        slots, values = self._slots, self.values
        match instruction:
            case data.Alloca(type=type, count=None | ConstantInt(value=1)):
                slots[instruction.name] = type
                values.pop(instruction.name, None)
            case data.Store(value=value, pointer=Local(slot)) if slots.get(slot) == self.type_of(
                value
            ):
                values[slot] = self.value_of(value)
            case data.Load(type=type, pointer=Local(slot)) if (
                slots.get(slot) == type and slot in values
            ):
                values[instruction.name] = values[slot]
            case _:
                super().execute(instruction)


def _run(machine: Machine, steps: int) -> Evaluation:
    function = machine.snapshot.function
    blocks = {block.name: instructions_of(block) for block in function.blocks}
    current, previous = function.blocks[0].name, None
    # Brent's search for a cycle: the state is saved after 1, 2, 4 ... blocks.
    saved_block, saved_values, visits = None, {}, 0
    while steps > 0 and machine.is_undefined is FALSE:
        *body, terminator = blocks[current]
        phis = [each for each in body if isinstance(each, data.Phi)]
        machine.values.update({phi.name: _incoming(machine, phi, previous) for phi in phis})
        visits, steps = visits + 1, steps - len(body) - 1
        if current == saved_block and _numbers(machine) == saved_values:
            must_end = names_of(function.attributes) & {"mustprogress", "willreturn"}
            return Evaluation(is_undefined=bool(must_end), is_endless=True)
        if visits.bit_count() == 1:
            saved_block, saved_values = current, _numbers(machine)
        for instruction in body[len(phis) :]:
            machine.execute(instruction)
        if isinstance(terminator, data.Ret):
            lanes = enumerate(machine.returned(terminator))
            return Evaluation(arbitrary=frozenset(n for n, lane in lanes if _number(lane) is None))
        taken = [target for target, condition in machine.edges(terminator) if condition is TRUE]
        if not taken:
            return Evaluation(is_undefined=True)
        current, previous = taken[0], current
    return Evaluation()


def _incoming(machine: Machine, phi: data.Phi[Any], source: Name | None) -> Lanes:
    return machine.value_of(next(value for value, block in phi.incoming if block.name == source))


def _number(lane: Lane) -> int | None:
    return lane.bits.number if lane.poison is FALSE else None


def _numbers(machine: Machine) -> dict[Name, list[int | None]]:
    return {name: [*map(_number, lanes)] for name, lanes in machine.values.items()}
