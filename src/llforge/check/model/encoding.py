"""All the paths of a function without loops, as one set of terms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from ... import data
from ...data import Local
from ...data.types import spell_name
from . import attributes
from .lanes import Lanes, Unmodelled, choose_lanes, poison_lane, widths_of
from .machine import Choose, Machine, require_known_metadata
from .snapshots import Name, Snapshot
from .terms import FALSE, TRUE, Term, any_of


class Behaviour(NamedTuple):
    """What a call does. If it `is_undefined`, the `result` means nothing."""

    result: Lanes
    is_undefined: Term
    breaks_returned: Term
    """Whether it fails to return a `returned` argument. LangRef does not say what happens then."""


def encode(snapshot: Snapshot, args: Sequence[Lanes | None], choose: Choose) -> Behaviour:
    """Return the behaviour for these arguments, or raise `Unmodelled`.

    An argument is None if its type is not modelled. The instructions are looked at first, since
    "has a load" tells more than "has a pointer".
    """
    function, machine = snapshot.function, Machine(snapshot, choose)
    for param, lanes in zip(snapshot.params, args, strict=True):
        if lanes is not None:
            machine.pass_argument(param, lanes)

    # For each block: the blocks that lead to it, and whether the call takes that edge.
    edges_into: dict[Name, dict[Name, Term]] = defaultdict(dict)
    exits: list[tuple[Term, Lanes]] = []
    breaks_returned = FALSE
    for block in _in_order(function):
        taken = edges_into[block.name]
        machine.is_reached = any_of(taken.values()) if taken else TRUE
        *body, terminator = instructions_of(block)
        for instruction in body:
            if isinstance(instruction, data.Phi):
                require_known_metadata(instruction)
                incoming = [(taken[b.name], machine.value_of(v)) for v, b in instruction.incoming]
                machine.values[instruction.name] = _merge(incoming)
            else:
                machine.execute(instruction)
        for target, condition in machine.edges(terminator):
            earlier = edges_into[target].get(block.name, FALSE)
            edges_into[target][block.name] = earlier | machine.is_reached & condition
        if isinstance(terminator, data.Ret):
            exits.append((machine.is_reached, machine.returned(terminator)))
            breaks_returned |= machine.is_reached & _breaks_returned(machine, terminator)

    for param in snapshot.params:
        widths_of(param.type)
    no_result = [*map(poison_lane, widths_of(function.result))]
    require_plain(function)
    return Behaviour(_merge(exits) if exits else no_result, machine.is_undefined, breaks_returned)


def require_plain(function: data.Function) -> None:
    """Raise if something outside its blocks may change what the function does."""
    attributes.require_known(function.attributes, attributes.ON_CODE | {"noreturn"})
    require_known_metadata(function)
    if function.prologue is not None:
        raise Unmodelled("prologue data")


def instructions_of(block: data.Block) -> list[data.Instruction[Any]]:
    """Return the instructions of a snapshot's block, which has no debug records."""
    return [each for each in block.instructions if isinstance(each, data.Instruction)]


def _in_order(function: data.Function) -> list[data.Block]:
    """Return the blocks, each after all that lead to it."""
    blocks = {block.name: block for block in function.blocks}
    order = TopologicalSorter[Name](dict.fromkeys(blocks, ()))
    for name, block in blocks.items():
        for operand in instructions_of(block)[-1].operands:
            if isinstance(operand, Local) and operand.name in blocks:
                order.add(operand.name, name)
    try:
        return [blocks[name] for name in order.static_order()]
    except CycleError as cycle:
        raise Unmodelled(f"a loop through %{spell_name(cycle.args[1][0])}", "loops") from None


def _merge(cases: Sequence[tuple[Term, Lanes]]) -> Lanes:
    """Return the value whose condition holds. If none does, it is never used."""
    result = cases[-1][1]
    for condition, lanes in reversed(cases[:-1]):
        result = choose_lanes(condition, lanes, result)
    return result


def _breaks_returned(machine: Machine, ret: data.Ret[Any]) -> Term:
    for param in machine.snapshot.params:
        if "returned" in attributes.names_of(param.attributes):
            if param.type != machine.snapshot.function.result:
                raise Unmodelled("the attribute returned on a parameter of another type")
            pairs = zip(machine.values[param.name], machine.value_of(ret.value), strict=True)
            return any_of(
                ~a.poison.equals(b.poison) | ~a.poison & ~a.bits.equals(b.bits) for a, b in pairs
            )
    return FALSE
