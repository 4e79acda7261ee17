"""An address as an expression of the source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .. import _core
from ..data import ConstantInt, PointerType
from ..errors import OperandError, describe
from ..ir import Argument, GlobalValue, Instruction, Operand, Value
from ..ir.transactions import Transaction
from .debug_types import Shape
from .members import Access, Offset, Path, Search, Term
from .variables import Binding, as_handle, bindings, opcode_of, variables_at

__all__ = ["describe_address"]

# These keep each query short, however long a chain of loads or sums the IR has.
_MOST_VALUES = 200
_MAX_DEPTH = 24

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "sdiv": "/", "udiv": "/", "srem": "%"}
_OPERATORS |= {"urem": "%", "shl": "<<", "lshr": ">>", "ashr": ">>", "and": "&"}


class _Place(NamedTuple):
    """An expression that names an object."""

    text: str
    shape: Shape
    syntax: str
    is_exact: bool = True
    """The object has the size and kind of the access."""
    is_beyond: bool = False
    """It lies a constant distance outside what its pointer points to."""


class _Question(NamedTuple):
    """What is asked of a base pointer."""

    offset: Offset
    access: Access
    tbaa_bits: int | None = None
    """How far into a struct the access is known to lie."""
    struct_bits: int = 0
    """The size of the largest struct that the IR indexes on the way."""


def describe_address(pointer: Operand, at: Instruction | None = None) -> str | None:
    """Return the object at an address as the source would name it, such as `"point->at.y"`.

    A struct and its first field share an address, so the loads and stores through `pointer` decide
    which is meant; a variable's own slot gives the variable. `at` is an instruction that uses the
    pointer. With it, only its own access counts, and variables are named as they stand there.

    An index that has no name is written `?`. The result is None where debug info does not tell.
    Raises `OperandError` for what is not a pointer, and `VerifyError` if its function is not valid.

    Examples:
        >>> m = ll.Module()
        >>> info = ll.debuginfo.DebugInfo(m, "vec.c")
        >>> vec = info.struct_type("vec", dict.fromkeys("xy", info.basic_type("int", ll.i32)))
        >>> b = ll.Builder(m.add_function("f", ll.FunctionType(ll.ptr, [ll.ptr])).append_block())
        >>> _ = info.function(b, line=1)
        >>> slot = info.parameter(b, "v", info.pointer_type(vec), b.function.args[0])
        >>> address = b.gep(vec.ir_type, b.load(ll.ptr, slot), [0, 1])
        >>> _ = b.ret(address)
        >>> ll.analysis.describe_address(address)
        'v->y'
    """
    handle = as_handle(pointer)
    if not isinstance(getattr(pointer, "type", None), PointerType):
        raise OperandError(f"expected a pointer, not {describe(pointer)}")
    if at is not None and not isinstance(at, Instruction):
        raise OperandError(f"`at` is an instruction, not {describe(at)}")
    if handle is None:
        return None
    with Transaction(handle.module):
        if at is not None and not _shares_scope(handle, at):
            raise OperandError(f"{describe(handle)} cannot be used at {describe(at)}")
        bindings(handle, None)  # This verifies the function.
        place = _describe(handle, at)
    return place and place.text


def _shares_scope(value: Value, at: Instruction) -> bool:
    if isinstance(value, Instruction | Argument):
        return value.function == at.function
    return value.module is at.module


def _describe(pointer: Value, at: Instruction | None) -> _Place | None:
    if at is not None:
        return _Namer().object_at(pointer, _question(pointer, [at]), at)
    is_slot = any(each.offsets == (0,) for each in variables_at(pointer, None))
    if is_slot or isinstance(pointer, GlobalValue):
        return _Namer().object_at(pointer, _Question(Offset(), Access()), None)

    accesses = _core.accesses_through(pointer)
    question = _question(pointer, accesses)
    points: list[Instruction | None] = [None]
    if isinstance(pointer, Instruction) and _core.address_step(pointer):
        # The optimiser may have moved the address to before its variables are set.
        points = [pointer, *accesses[-1:]]
    elif len(accesses) == 1 and isinstance(pointer, Instruction | Argument):
        points = [accesses[0], None]
    return next(filter(None, (_Namer().object_at(pointer, question, p) for p in points)), None)


def _question(pointer: object, users: tuple[Instruction, ...] | list[Instruction]) -> _Question:
    """Ask for what all accesses among `users` agree on, or else for what the IR's type says."""
    rows = [row for row in map(_core.memory_access, users) if row and row[0] == pointer]
    sizes, kinds = {row[1] for row in rows}, {row[2] for row in rows}
    tbaa_bits = max((8 * row[3] for row in rows if row[3] is not None), default=None)
    if len(sizes) == 1:
        access = Access(sizes.pop(), kinds.pop() if len(kinds) == 1 else "")
    else:
        step = _core.address_step(pointer) if isinstance(pointer, Value) else None
        access = Access(step[4] or None if step else None)
    return _Question(Offset(), access, tbaa_bits)


class _Namer:
    """Follows values back to variables. A `point` is the instruction at which names must hold."""

    def __init__(self) -> None:
        self._values_left, self._depth = _MOST_VALUES, 0

    def object_at(
        self, pointer: object, question: _Question, point: Instruction | None
    ) -> _Place | None:
        if self._depth == _MAX_DEPTH:
            return None
        self._depth += 1
        best, best_rank = None, (False, False)
        for place in self._candidates(pointer, question, point):
            rank = (place.is_exact or question.access.bits is None, not place.is_beyond)
            if best is None or rank > best_rank:
                best, best_rank = place, rank
            if all(rank):
                break
        self._depth -= 1
        return best

    def _may_visit(self, value: object) -> bool:
        self._values_left -= 1
        return isinstance(value, Value) and self._values_left > 0

    def _candidates(
        self, pointer: object, question: _Question, point: Instruction | None
    ) -> Iterator[_Place]:
        """Try each pointer that the address is made from, the nearest first, and then its own."""
        base, asked = pointer, question
        while self._may_visit(base) and (step := _core.address_step(base)):
            base, constant, indices, struct_bits, _ = step
            terms = [self._term(index, 8 * size, point) for index, size in indices if size]
            offset = Offset(asked.offset.bits + 8 * constant, (*terms, *asked.offset.terms))
            asked = asked._replace(
                offset=offset, struct_bits=max(asked.struct_bits, struct_bits or 0)
            )
            yield from self._from_base(base, asked, point)
        yield from self._from_base(pointer, question, point)

    def _from_base(
        self, base: object, question: _Question, point: Instruction | None
    ) -> Iterator[_Place]:
        if not self._may_visit(base):
            return
        assert isinstance(base, Value)
        for binding in variables_at(base, point):
            if place := _in_variable(binding, question):
                yield place
        for holder in self._holders(base, "pointer", point):
            if holder.shape.kind == "pointer" and (place := _through(holder, question)):
                yield place

    def _holders(self, value: Value, kind: str, point: Instruction | None) -> Iterator[_Place]:
        """Yield the objects that hold `value`: variables, and the memory that it was read from."""
        for binding in bindings(value, point):
            if not binding.offsets and (place := _scalar_in(binding, binding.bits, kind)):
                yield place
        # Unoptimised Rust copies each value to a slot that only a debugger reads.
        for store in _core.variable_stores(value)[:_MAX_DEPTH]:
            slot, bits, _, _ = _core.memory_access(store) or (None,) * 4
            if _is_written_once(slot):
                for binding in bindings(slot, point):
                    if binding.offsets == (0,) and (place := _scalar_in(binding, bits, kind)):
                        yield place
        if isinstance(value, Instruction) and value.opcode == "load":
            source = value.operands[0]
            place = self.object_at(source, _question(source, [value]), value)
            if place and place.is_exact:
                yield place

    def _term(self, index: object, bits: int, point: Instruction | None) -> Term:
        # An offset in bytes may have the size of an element multiplied into it.
        if bits == 8 and isinstance(index, Instruction) and index.opcode in ("mul", "shl"):
            operand, amount = index.operands
            is_named = next(self._holders(index, "integer", point), None)
            if isinstance(amount, ConstantInt) and not is_named:
                if index.opcode == "mul" and amount.signed:
                    index, bits = operand, bits * amount.signed
                elif index.opcode == "shl" and amount.unsigned < 64:
                    index, bits = operand, bits << amount.unsigned
        return Term(self._number(index, point) or "?", bits)

    def _number(self, value: object, point: Instruction | None, depth: int = 0) -> str | None:
        if isinstance(value, ConstantInt):
            return str(value.signed)
        if depth == 5 or not self._may_visit(value):
            return None
        assert isinstance(value, Value)
        if place := next(self._holders(value, "integer", point), None):
            return place.text
        if (opcode := opcode_of(value)) in ("sext", "zext"):
            return self._number(value.operands[0], point, depth + 1)
        if opcode not in _OPERATORS:
            return None
        left, right = (self._number(each, point, depth + 1) for each in value.operands)
        if left is None or right is None:
            return None
        left, right = (f"({text})" if " " in text else text for text in (left, right))
        if opcode == "sub" and left == "0":
            return f"-{right}"
        if opcode == "add" and right.startswith("-"):
            return f"{left} - {right[1:]}"
        text = f"{left} {_OPERATORS[opcode]} {right}"
        # A sum may follow, which binds more tightly than these.
        return f"({text})" if opcode in ("shl", "lshr", "ashr", "and") and not depth else text


def _is_written_once(slot: object) -> bool:
    """Whether a slot has one store to its start, and no other use but stores further on."""
    if opcode_of(slot) != "alloca" or len(accesses := _core.accesses_through(slot)) != 1:
        return False
    assert isinstance(slot, Value)
    for user in slot.users:
        if user not in accesses:
            step = _core.address_step(user)
            if not step or step[2] or not step[1]:
                return False
            if any(opcode_of(use.user) != "store" or use.operand_index != 1 for use in user.uses):
                return False
    return True


def _scalar_in(binding: Binding, bits: int | None, kind: str) -> _Place | None:
    """Return the variable, or the member of it, that is a scalar at the start of the binding."""
    name, shape = binding.variable.name, binding.shape
    if shape.kind == kind and not binding.fragment:
        return _Place(name, shape, binding.syntax)
    start = binding.fragment[0] if binding.fragment else 0
    path = Search(Access(bits, kind), binding.syntax).within(shape, Offset(start))
    return _placed(name, path, binding.syntax) if path and path.is_exact else None


def _placed(start: str, path: Path | None, syntax: str) -> _Place | None:
    if path is None or path.shape is None:
        return None
    return _Place(start + path.text, path.shape, syntax, path.is_exact)


def _in_variable(binding: Binding, question: _Question) -> _Place | None:
    offset, access = question.offset.moved(-8 * binding.offsets[0]), question.access
    if binding.fragment:
        start, bits = binding.fragment
        if not 0 <= offset.bits < bits:
            return None
        if access.bits is None and offset == (0, ()):
            access = Access(bits)
        offset = offset.moved(start)
    path = Search(access, binding.syntax).within(binding.shape, offset)
    return _placed(binding.variable.name, path, binding.syntax)


def _through(holder: _Place, question: _Question) -> _Place | None:
    """Return the object that lies at an offset from where `holder` points."""
    target, syntax, offset = holder.shape.inner, holder.syntax, question.offset
    if target.bits and question.struct_bits > target.bits and target.kind == "record":
        return None  # The source has cast the pointer to a larger struct.
    operand = f"({holder.text})" if holder.text.startswith("*") else holder.text
    is_slice = syntax == "rust" and not holder.shape.name and operand.endswith(".data_ptr")
    is_reference = holder.shape.is_reference or holder.shape.name.startswith(("&", "alloc::boxed"))
    search = Search(question.access, syntax)

    strides = target.bits and any(term.bits % target.bits == 0 for term in offset.terms)
    if not is_slice and (is_reference or not strides or target.kind == "record"):
        path = search.within(target, offset, may_overrun=True)
        if path and (is_reference or not strides or _is_flexible(target)):
            if holder.shape.is_reference or (is_reference and path.text):
                return _placed(operand, path, syntax)
            if path.text.startswith(".") and syntax != "rust":
                return _placed(f"{operand}->", path._replace(text=path.text[1:]), syntax)
            return _placed(f"(*{holder.text})" if path.text else f"*{holder.text}", path, syntax)

    if is_reference or not target.bits:
        return None
    is_beyond = not strides and not 0 <= offset.bits < target.bits
    if not (strides or is_beyond or is_slice):
        return None
    if is_beyond and target.kind == "record" and not is_slice:
        # A later element, or a field of a larger struct after a cast? The IR must say so.
        is_indexed = question.struct_bits == target.bits
        if not is_indexed and question.tbaa_bits != offset.bits % target.bits:
            return None
    path = search.among(target, offset)
    place = _placed(operand.removesuffix(".data_ptr") if is_slice else operand, path, syntax)
    return place and place._replace(is_beyond=is_beyond)


def _is_flexible(record: Shape) -> bool:
    """Whether the record ends in a flexible array, whose steps may be as large as the record."""
    last = Shape(record.members()[-1].type)
    return last.kind == "array" and last.count in (None, 0, 1)
