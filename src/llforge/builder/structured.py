"""Structured control flow: branches, loops and variables, without naming a block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple, cast

from .. import _core
from ..data import ConstantInt, IntType, Type, const, i1, i64, void
from ..data.arguments import as_int
from ..errors import Error, OperandError, describe
from ..ir import Block, Function, Instruction, Operand, PhiInstruction
from .arithmetic import Arithmetic
from .control import OMITTED
from .memory import Memory
from .paths import Edge, Paths
from .position import is_pointer, type_of

Arm = AbstractContextManager[None]


class _Loop(NamedTuple):
    function: Function
    breaks: list[Edge]
    continues: list[Edge]


class Structured(Arithmetic, Paths, Memory):
    """The part of `Builder` for structured control flow."""

    _loops: tuple[_Loop, ...] = ()
    _last_slot: Instruction | None = None

    def variable(self, type: Type, initial: object = None, *, name: str = "") -> Instruction:
        """Make a slot in the entry block, and store `initial` in it here. Gives its address.

        However often control passes this place, the slot takes room on the stack once. With an
        `initial` of None nothing is stored, even for a pointer.
        """
        with self._transaction():
            return self._variable(type, initial, name)

    def _variable(self, type: Type, initial: object, name: str) -> Instruction:
        if initial is not None:
            value = _of_type(type, initial, "the variable's initial value")
            self._following("a variable's initial value", value)
        entry, last = self.function.blocks[0], self._last_slot
        is_within_entry = (
            self.block == entry and not self.is_terminated and self._following("a variable")
        )
        with self.at(self.block):
            self.position_at_start(entry)
            kept = last and last.is_alive and not last.is_detached and last.block == entry
            if last and kept and not is_within_entry:
                self.position_after(last)
            self.location = None
            slot = self.alloca(type, name=name)
        if initial is not None:
            self.store(value, slot)
        self._last_slot = slot
        return slot

    def if_(self, condition: Operand) -> AbstractContextManager[None]:
        """Run the body of the `with` only if `condition`, an `i1`, is true."""
        return self._if(_of_type(i1, condition, "the condition of if_"))

    @contextmanager
    def _if(self, condition: Operand) -> Iterator[None]:
        with self._if_else(condition) as (then, _), then:
            yield

    def if_else(self, condition: Operand) -> AbstractContextManager[tuple[Arm, Arm]]:
        """Give two arms, each for a `with` of its own: one for true and one for false."""
        return self._if_else(_of_type(i1, condition, "the condition of if_else"))

    @contextmanager
    def _if_else(self, condition: Operand) -> Iterator[tuple[Arm, Arm]]:
        with self._construct(self._following("a branch", condition), "if.end") as exits:
            head = self.block
            exits += self._fork(condition)
            yield (
                _Arm(self, head, exits, exits[0], "if.then"),
                _Arm(self, head, exits, exits[1], "if.else"),
            )

    def logical_and(
        self, lhs: Operand, rhs: Callable[[], Operand], *, name: str = ""
    ) -> PhiInstruction:
        """Give `lhs and rhs()`: the code that `rhs` builds runs only if `lhs` is true."""
        return self._short_circuit("and", lhs, rhs, name)

    def logical_or(
        self, lhs: Operand, rhs: Callable[[], Operand], *, name: str = ""
    ) -> PhiInstruction:
        """Give `lhs or rhs()`: the code that `rhs` builds runs only if `lhs` is false."""
        return self._short_circuit("or", lhs, rhs, name)

    def _short_circuit(
        self, word: str, lhs: Operand, rhs: Callable[[], Operand], name: str
    ) -> PhiInstruction:
        lhs = _of_type(i1, lhs, f"the left operand of logical_{word}")
        _require_function(rhs, f"the right operand of logical_{word}")
        _core.check_name(name)
        with self._construct(self._following(f"logical_{word}", lhs), f"{word}.end") as exits:
            if_true, if_false = self._fork(lhs)
            short, long = (if_false, if_true) if word == "and" else (if_true, if_false)
            exits.append(short)
            self._enter([long], f"{word}.rhs")
            with self._closing(lambda: exits.extend(self._leave())):
                value = _of_type(i1, rhs(), f"the right operand of logical_{word}")
        # Control may never leave the right operand, and then there is only the first edge.
        sources = [edge.branch.block for edge in exits]
        with self.at(self.block):
            self.position_at_start(short.branch.block.successors[short.successor])
            return self.phi(i1, zip([word == "or", value], sources, strict=False), name=name)

    @contextmanager
    def loop(self) -> Iterator[None]:
        """Repeat the body of the `with` until it leaves by `break_` or `return_`."""
        with self._construct(self._following("a loop"), "loop.end") as exits:
            header = self._enter([self._jump()], "loop")

            def repeat(edges: list[Edge]) -> None:
                for edge in edges:
                    edge.lead_to(header)

            with self._loop_body(exits, repeat):
                yield

    def while_(self, condition: Callable[[], Operand]) -> AbstractContextManager[None]:
        """Repeat the body of the `with` as long as the `i1` that `condition` builds is true."""
        _require_function(condition, "the condition of while_")
        return self._while(condition)

    @contextmanager
    def _while(self, condition: Callable[[], Operand]) -> Iterator[None]:
        with self.loop():
            again, done = self._fork(_of_type(i1, condition(), "the condition of while_"))
            self._loops[-1].breaks.append(done)
            self._enter([again], "loop.body")
            yield

    def for_range(
        self,
        start: Operand,
        stop: Operand,
        step: Operand = 1,
        *,
        type: IntType | None = None,
        name: str = "i",
    ) -> AbstractContextManager[PhiInstruction]:
        """Run the body of the `with` for each value of Python's `range`, taken as signed.

        The index never wraps around. Its `type` is that of the bounds, or `i64` if all are plain
        numbers. A step that turns out to be zero at run time gives no turns.
        """
        bounds = {"start": start, "stop": stop, "step": step}
        typed = [type_of(bound) for bound in bounds.values() if hasattr(bound, "type")]
        index_type = type or next(iter(typed), i64)
        if not isinstance(index_type, IntType):
            raise OperandError(f"for_range counts in integers, not in {index_type}")
        start, stop, step = (
            _signed(index_type, bound, f"the {role} of for_range") for role, bound in bounds.items()
        )
        if step == const(index_type, 0):
            raise OperandError("the step of for_range cannot be zero")
        _core.check_name(name)
        return self._for_range(start, stop, step, name)

    @contextmanager
    def _for_range(
        self, start: Operand, stop: Operand, step: Operand, name: str
    ) -> Iterator[PhiInstruction]:
        with self._construct(self._following("a loop", start, stop, step), "for.end") as exits:
            location = self.location
            enter, skip = self._fork(self._has_turns(start, stop, step))
            exits.append(skip)
            body = self._enter([enter], "for.body")
            index = self.phi(type_of(start), [(start, enter.branch.block)], name=name)

            def advance(edges: list[Edge]) -> None:
                if not edges:
                    return
                latch = self._enter(edges, "for.next")
                latest, self.location = self.location, location
                following = self.add(index, step, nsw=True)
                more, reachable = self._has_more(index, following, stop, step), self.is_reachable
                exits.append(Edge(self.cond_br(more, body, body), 1, reachable))
                index.add_incoming(following, latch)
                self.location = latest

            with self._loop_body(exits, advance):
                yield index

    def _has_turns(self, start: Operand, stop: Operand, step: Operand) -> Instruction:
        if isinstance(step, ConstantInt):
            return self.icmp("slt" if step.signed > 0 else "sgt", start, stop)
        upwards = self.and_(self.icmp("sgt", step, 0), self.icmp("slt", start, stop))
        return self.or_(
            upwards, self.and_(self.icmp("slt", step, 0), self.icmp("sgt", start, stop))
        )

    def _has_more(
        self, index: Operand, following: Operand, stop: Operand, step: Operand
    ) -> Instruction:
        """Whether `stop` is more than a step away. Unlike the next index, that cannot overflow."""
        if isinstance(step, ConstantInt):
            # LLVM counts the turns of these two forms; a distance from a constant it may rewrite.
            short_of = "slt" if step.signed > 0 else "sgt"
            if abs(step.signed) == 1:
                return self.icmp(short_of, following, stop)
            if isinstance(stop, ConstantInt):
                half = 1 << stop.type.bits - 1
                last = max(-half, min(stop.signed - step.signed, half - 1))
                return self.icmp(short_of, index, last)
            distance = self.sub(stop, index) if step.signed > 0 else self.sub(index, stop)
            return self.icmp("ugt", distance, abs(step.signed))
        upwards = self.icmp("sgt", step, 0)
        distance = self.select(upwards, self.sub(stop, index), self.sub(index, stop))
        return self.icmp("ugt", distance, self.select(upwards, step, self.neg(step)))

    @contextmanager
    def _loop_body(self, exits: list[Edge], repeat: Callable[[list[Edge]], None]) -> Iterator[None]:
        outer, loop = self._loops, _Loop(self.function, exits, [])
        self._loops = (*outer, loop)
        try:
            with self._closing(lambda: repeat(loop.continues + self._leave())):
                yield
        finally:
            self._loops = outer

    def break_(self) -> None:
        """Leave the innermost loop. Code that follows is never run."""
        self._jump_to(self._innermost_loop("break_").breaks, "break_")

    def continue_(self) -> None:
        """Go on with the next turn of the innermost loop. Code that follows is never run."""
        self._jump_to(self._innermost_loop("continue_").continues, "continue_")

    def _innermost_loop(self, what: str) -> _Loop:
        if not self._loops or self._loops[-1].function != self.function:
            raise OperandError(
                f"{what} is outside a loop: it needs a loop, while_ or for_range of this builder "
                "around it, in the same function"
            )
        return self._loops[-1]

    def _jump_to(self, edges: list[Edge], what: str) -> None:
        with self._transaction():
            following = self._following(what)
            if self.is_reachable:
                with self._construct(following, "dead"):
                    edges.append(self._jump())

    def return_(self, value: Operand = OMITTED) -> None:
        """Return as `ret` does. Code that follows is never run."""
        result = self.function.function_type.result
        if value is OMITTED:
            value = None
        elif value is None and is_pointer(result):
            value = const(result, None)
        if value is None and result != void:
            raise OperandError(f"return_ needs a value, as the function returns {result}")
        if value is not None and result == void:
            raise OperandError(f"return_ takes no value, as the function returns {result}")
        values = [] if value is None else [_of_type(result, value, "the value of return_")]
        with self._transaction():
            following = self._following("return_", *values)
            if self.is_reachable:
                with self._construct(following, "dead"):
                    self.ret(*values) if values else self.ret_void()


class _Arm:
    """One arm of `if_else`. Until it is built, its edge leads straight to the end."""

    def __init__(self, builder: Paths, head: Block, exits: list[Edge], edge: Edge, name: str):
        self._builder, self._head, self._exits = builder, head, exits
        self._edge, self._name = edge, name

    def __enter__(self) -> None:
        builder = self._builder
        if self._edge not in self._exits or builder.block != self._head:
            raise OperandError("each arm of if_else is built once, directly inside its if_else")
        self._exits.remove(self._edge)
        builder._enter([self._edge], self._name)

    def __exit__(self, error_type: object, *details: object) -> None:
        with suppress(*[Error] if error_type else []):
            self._exits += self._builder._leave()
            # Nothing can be built between the arms: here it would follow the branch.
            self._builder.position_at_end(self._head)

    def __repr__(self) -> str:
        return f"<arm {self._name} of if_else>"


def _of_type(type: Type, value: object, role: str) -> Operand:
    """Return a handle or constant that has `type`; plain data is made into one."""
    if not hasattr(value, "type"):
        if value is None:
            raise OperandError(f"{role} must be {type}, not None")
        return const(type, value)
    if str(own := type_of(value)) != str(type):
        hint = "; compare it with icmp or fcmp" if type == i1 else ""
        raise OperandError(f"{role} must be {type}, but {describe(value)} is {own}{hint}")
    return cast("Operand", value)


def _signed(type: IntType, bound: Operand, role: str) -> Operand:
    if not hasattr(bound, "type"):
        half = 1 << type.bits - 1
        bound = as_int(bound, -half, half - 1, f"{role}, a signed {type},")
    return _of_type(type, bound, role)


def _require_function(build: object, role: str) -> None:
    if not callable(build):
        raise OperandError(
            f"{role} must be a function that builds it, such as a lambda, not {describe(build)}"
        )
