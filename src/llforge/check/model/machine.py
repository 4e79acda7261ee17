"""Carrying out instructions on terms, one at a time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import zip_longest
from typing import Any

from ... import data
from ...data import Global, Local, Opcode, Range, Type, ptr
from . import attributes, operations
from .intrinsics import find_intrinsic
from .lanes import Lane, Lanes, Unmodelled, constant_lanes, widths_of
from .snapshots import Name, Snapshot, parameters_of
from .terms import FALSE, TRUE, Term, any_of, choose

Choose = Callable[[Name, int, Lane], Term]
"""Gives what `freeze` makes of poison, from the instruction's name, a lane's index and the lane."""

_TOPICS = {
    "memory": "alloca load store fence cmpxchg atomicrmw getelementptr va_arg",
    "pointers or memory": "ptrtoint ptrtoaddr inttoptr addrspacecast indirectbr",
    "floats": "fneg fadd fsub fmul fdiv frem fcmp fptrunc fpext fptoui fptosi uitofp sitofp",
    "calls": "invoke callbr",
}
_TOPIC_OF = {Opcode(name): topic for topic, names in _TOPICS.items() for name in names.split()}


class Machine:
    """The state of one call: its values so far, and when its behaviour has become undefined.

    Its user moves from block to block, and sets the phis and `is_reached`.
    """

    def __init__(self, snapshot: Snapshot, choose: Choose) -> None:
        self.snapshot, self._choose = snapshot, choose
        self.values: dict[Name, Lanes] = {}
        self.is_reached = TRUE
        self.is_undefined = FALSE

    def pass_argument(self, param: data.Parameter, lanes: Lanes) -> None:
        """Give a parameter its value."""
        attributes.require_known(param.attributes, attributes.ON_VALUES | {"returned"})
        self.values[param.name] = self._with_attributes(lanes, param.attributes)

    def value_of(self, operand: object) -> Lanes:
        """Return the value of a constant, or of something that has been computed."""
        if not isinstance(operand, Local):
            return constant_lanes(operand)
        widths_of(self.snapshot.types[operand.name])
        return self.values[operand.name]

    def execute(self, instruction: data.Instruction[Any]) -> None:
        """Carry out an instruction that is not a phi or a terminator."""
        self.values[instruction.name] = self._result_of(instruction)
        require_known_metadata(instruction, {"range"} if isinstance(instruction, data.Call) else ())

    def edges(self, terminator: data.Instruction[Any]) -> list[tuple[Name, Term]]:
        """Carry out a terminator. Return the blocks that it may go to, each with its condition."""
        if terminator.opcode not in _TOPIC_OF:
            require_known_metadata(terminator)
        match terminator:
            case data.Br(target, None):
                return [(target.name, TRUE)]
            case data.Br(target, condition, Local(otherwise)):
                is_taken = self._defined(condition).equals(1)
                return [(target.name, is_taken), (otherwise, ~is_taken)]
            case data.Switch(value, default, cases):
                bits = self._defined(value)
                edges = [(to.name, bits.equals(case.unsigned)) for case, to in dict(cases).items()]
                return [*edges, (default.name, ~any_of(is_taken for _, is_taken in edges))]
            case data.Unreachable():
                self._undefined_if(TRUE)
                return []
            case data.Ret():
                return []
        raise _unmodelled(terminator)

    def returned(self, ret: data.Ret[Any]) -> Lanes:
        """Return what the caller gets from a `ret`."""
        function = self.snapshot.function
        if "noreturn" in attributes.names_of(function.attributes):
            self._undefined_if(TRUE)
        lanes = [] if ret.value is None else self.value_of(ret.value)
        attributes.require_known(function.result_attributes, attributes.ON_VALUES)
        return self._with_attributes(lanes, function.result_attributes)

    def _undefined_if(self, condition: Term) -> None:
        self.is_undefined |= self.is_reached & condition

    def _defined(self, operand: object) -> Term:
        """Return the bits of a scalar that must not be poison."""
        (lane,) = self.value_of(operand)
        self._undefined_if(lane.poison)
        return lane.bits

    def _with_attributes(self, lanes: Lanes, given: Collection[Any]) -> Lanes:
        lanes, is_violated = attributes.apply_attributes(lanes, given)
        self._undefined_if(is_violated)
        return lanes

    def type_of(self, operand: Any) -> Type:
        """Return the type of an operand."""
        if isinstance(operand, Global):
            return ptr
        return self.snapshot.types[operand.name] if isinstance(operand, Local) else operand.type

    def _result_of(self, instruction: data.Instruction[Any]) -> Lanes:
        value = self.value_of
        match instruction:
            case data.BinaryOperation(a, b) if type(instruction) in operations.INTEGER_OPERATIONS:
                pairs = list(zip(value(a), value(b), strict=True))
                self._undefined_if(any_of(operations.is_undefined(instruction, *p) for p in pairs))
                return [operations.binary(instruction, *pair) for pair in pairs]
            case data.ICmp(_, a, b):
                pairs = list(zip(value(a), value(b), strict=True))
                return [operations.compare_integers(instruction, *pair) for pair in pairs]
            case data.Trunc(operand, to) | data.ZExt(operand, to) | data.SExt(operand, to):
                width = widths_of(to)[0]
                return [operations.resize(instruction, lane, width) for lane in value(operand)]
            case data.BitCast(operand, to):
                width = widths_of(to)[0]
                return operations.bitcast(value(operand), width, self.snapshot.is_big_endian)
            case data.Select(condition, a, b):
                return operations.select(value(condition), value(a), value(b))
            case data.Freeze(operand):
                return [self._freeze(instruction.name, *each) for each in enumerate(value(operand))]
            case data.ExtractElement(vector, index):
                return operations.extract_element(value(vector), *value(index))
            case data.InsertElement(vector, element, index):
                return operations.insert_element(value(vector), *value(element), *value(index))
            case data.ShuffleVector(a, b, mask):
                return operations.shuffle([*value(a), *value(b)], mask)
            case data.ExtractValue(whole, indices):
                return value(whole)[operations.member_lanes(self.type_of(whole), indices)]
            case data.InsertValue(whole, member, indices):
                lanes = list(value(whole))
                lanes[operations.member_lanes(self.type_of(whole), indices)] = value(member)
                return lanes
            case data.Store(pointer=data.Poison(), volatile=False):
                # This is how passes write `unreachable` where they may not change the edges.
                self._undefined_if(TRUE)
                return []
            case data.Call():
                return self._call(instruction)
        raise _unmodelled(instruction)

    def _freeze(self, name: Name, index: int, lane: Lane) -> Lane:
        if lane.poison is FALSE:
            return lane
        return Lane(choose(lane.poison, self._choose(name, index, lane), lane.bits))

    def _call(self, call: data.Call[Any]) -> Lanes:
        if not isinstance(call.callee, Global):
            raise Unmodelled("an indirect call or inline assembly", "calls")
        name = str(call.callee.name)
        if not (name.startswith("llvm.") and name in self.snapshot.callees):
            raise Unmodelled(f"a call of @{name}", "calls")
        callee, intrinsic = self.snapshot.callees[name], find_intrinsic(name)
        for type in (callee.result, *callee.function_type.params):
            widths_of(type)
        if intrinsic is None:
            raise Unmodelled(f"a call of @{name}")
        for tag in dict(call.bundles):
            raise Unmodelled(f'the operand bundle "{tag}"')
        if call.calling_convention != callee.calling_convention:
            raise Unmodelled(f"a call of @{callee.name} with another calling convention")
        attributes.require_known(call.attributes, attributes.ON_CODE)
        attributes.require_known(callee.attributes, attributes.ON_INTRINSICS)

        args = []
        for arg, param, own in zip_longest(call.args, parameters_of(callee), call.arg_attributes):
            args.append(self._passed(self.value_of(arg), [*param.attributes, *(own or ())]))
        if callee.name == "llvm.assume":
            self._undefined_if(args[0][0].poison | args[0][0].bits.equals(0))
        result = intrinsic(args, widths_of(callee.result))
        if ends := dict(call.metadata).get("range"):
            pairs = zip(ends[::2], ends[1::2], strict=True)
            result = attributes.restrict(
                result, [Range(a.type, a.value, b.value) for a, b in pairs]
            )
        return self._passed(result, [*callee.result_attributes, *call.result_attributes])

    def _passed(self, lanes: Lanes, given: Sequence[Any]) -> Lanes:
        attributes.require_known(given, attributes.ON_VALUES)
        return self._with_attributes(lanes, given)


def require_known_metadata(
    holder: data.Instruction[Any] | data.Function, known: Collection[str] = ()
) -> None:
    """Raise for metadata that is not `known`. A snapshot lacks the kinds that mean nothing."""
    for kind in dict(holder.metadata):
        if kind not in known:
            raise Unmodelled(f"the metadata !{kind}")


def _unmodelled(instruction: data.Instruction[Any]) -> Unmodelled:
    opcode = instruction.opcode
    return Unmodelled(f"the instruction {opcode}", _TOPIC_OF.get(opcode, ""))
