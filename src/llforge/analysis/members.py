"""From an offset within a debug type to the fields and subscripts that lead there."""

from __future__ import annotations

from typing import NamedTuple

from .debug_types import MAX_DEPTH, Member, Shape

_MOST_STEPS = 2000  # Unions of unions give a search that grows exponentially.


class Access(NamedTuple):
    """What is known of the object at an address: its size, and its `Shape.kind` if a scalar."""

    bits: int | None = None
    kind: str = ""


class Term(NamedTuple):
    """An index as the source has it, and the bits in each of its steps."""

    text: str
    bits: int


class Offset(NamedTuple):
    """A number of bits, plus terms that are known only at run time."""

    bits: int = 0
    terms: tuple[Term, ...] = ()

    def moved(self, bits: int) -> Offset:
        """Return the offset that lies `bits` further."""
        return Offset(self.bits + bits, self.terms)


class Path(NamedTuple):
    """The way to an object, as in `.at[2].y`. Without a `shape`, there are several such ways."""

    text: str
    shape: Shape | None
    is_exact: bool = False
    """The object has the size and kind of the access."""
    hides_choice: bool = False
    """The access is to one of several members within the object."""
    is_shifted: bool = False
    """A subscript has both a term and a constant."""

    def after(self, step: str) -> Path:
        """Return the path with one more step at its start."""
        return self._replace(text=step + self.text)


_SEVERAL = Path("", None, hides_choice=True)


class Search:
    """Looks for the object that one access reaches."""

    def __init__(self, access: Access, syntax: str) -> None:
        self._access, self._syntax = access, syntax
        self._steps_left, self._depth = _MOST_STEPS, 0

    def within(self, shape: Shape, offset: Offset, *, may_overrun: bool = False) -> Path | None:
        """Return the one way to the object; with `may_overrun`, a last array of one has no end."""
        return self._settled(self._in_object(shape, offset, may_overrun))

    def among(self, element: Shape, offset: Offset) -> Path | None:
        """Return the one way to the object from a pointer into an array of `element`."""
        return self._settled(self._subscript(element, offset, None, may_precede=True))

    def _settled(self, path: Path | None) -> Path | None:
        return path if path and path.shape and self._steps_left > 0 else None

    def _in_object(self, shape: Shape, offset: Offset, may_overrun: bool) -> Path | None:
        bits, kind = self._access
        whole = None
        if offset == (0, ()):
            is_exact = bits is not None and shape.bits == bits and kind in ("", shape.kind)
            whole = Path("", shape, is_exact)
            if is_exact or bits is None or (shape.bits or bits) < bits:
                return whole
        part = self._in_parts(shape, offset, may_overrun)
        if part is None or whole is None:
            return part or whole
        if part.shape is None:
            return whole._replace(hides_choice=True)
        return part if part.is_exact or shape.bits != bits else whole

    def _in_parts(self, shape: Shape, offset: Offset, may_overrun: bool) -> Path | None:
        self._steps_left -= 1
        if self._depth == MAX_DEPTH or self._steps_left <= 0:
            return _SEVERAL
        self._depth += 1
        path = None
        if shape.kind == "array":
            count = None if may_overrun and shape.count in (0, 1) else shape.count
            path = self._subscript(shape.inner, offset, count)
        elif shape.kind == "record":
            path = self._in_record(shape, offset, may_overrun)
        self._depth -= 1
        return path

    def _subscript(
        self, element: Shape, offset: Offset, count: int | None, *, may_precede: bool = False
    ) -> Path | None:
        if not (stride := element.bits):
            return None
        own = [term for term in offset.terms if term.bits % stride == 0]
        rest = tuple(term for term in offset.terms if term.bits % stride)
        # With a term in each dimension, m[i][j - 1] is the same as m[i - 1][j + 9].
        rounding = stride // 2 if own and rest and element.kind == "array" else 0
        index = (offset.bits + rounding) // stride
        if count is not None and abs(index) >= count + bool(own):
            return None
        if index < 0 and not own and not may_precede:
            return None
        path = self._in_object(element, Offset(offset.bits - index * stride, rest), False)
        if path is None:
            return None
        path = path._replace(is_shifted=path.is_shifted or bool(own and index))
        return path.after(f"[{_sum(own, stride, index)}]")

    def _in_record(self, record: Shape, offset: Offset, may_overrun: bool) -> Path | None:
        def paths(members: list[Member]) -> list[Path]:
            found = (self._in_member(record, each, offset, may_overrun) for each in members)
            return [path for path in found if path]

        start, end = offset.bits, offset.bits + (self._access.bits or 8)
        near = record.members(start, end)
        found = paths([each for each in near if each.offset <= start and not each.is_bit_field])
        if offset.terms and all(path.is_shifted for path in found):
            # The constant of s.b[i - 1] leads into the field before b.
            found = paths([each for each in record.members() if not each.is_bit_field])
        elif not offset.terms:
            fields = [m for m in near if m.is_bit_field and m.name and m.offset + m.bits > start]
            if len(fields) == 1 and not found and self._access.bits:
                return Path(f".{fields[0].name}", Shape(fields[0].type), hides_choice=True)
            if any(not found or each.offset <= start for each in fields):
                found.append(_SEVERAL)
        if len(found) > 1:
            found = [path for path in found if path.is_exact or path.hides_choice] or found
        return _SEVERAL if len(found) > 1 else next(iter(found), None)

    def _in_member(
        self, record: Shape, member: Member, offset: Offset, may_overrun: bool
    ) -> Path | None:
        shape, inside = Shape(member.type), offset.moved(-member.offset)
        may_overrun = may_overrun and member.is_last
        if member.name and not member.is_base:
            if not member.bits and not member.is_last and shape.kind in ("array", "record"):
                return None  # It takes no room, and so shares the address of the next field.
            path = self._in_object(shape, inside, may_overrun)
            is_position = self._syntax == "rust" and member.name.removeprefix("__").isdigit()
            return path and path.after(f".{member.name[2 * is_position :]}")
        # The fields of a base class or an anonymous member are named as the record's own.
        path = self._in_parts(shape, inside, may_overrun)
        if path and member.is_base and self._is_hidden(record, member, _first_name(path.text)):
            return path._replace(text=f".{shape.name}::{path.text[1:]}")
        return path

    def _is_hidden(self, record: Shape, base: Member, name: str) -> bool:
        """Whether the record, or another of its bases, has a field of that name too."""
        pending = [each for each in record.members() if each != base]
        while pending and self._steps_left > 0:
            member = pending.pop()
            if member.name == name:
                return True
            if not member.name and (shape := Shape(member.type)).kind == "record":
                self._steps_left -= 1
                pending += shape.members()
        return False


def _first_name(path: str) -> str:
    return path[1:].replace("[", ".").partition(".")[0] or "."


def _sum(terms: list[Term], stride: int, constant: int) -> str:
    parts = []
    for text, bits in terms:
        factor = bits // stride
        operand = f"({text})" if " " in text and factor != 1 else text
        parts.append((factor < 0, operand if abs(factor) == 1 else f"{abs(factor)} * {operand}"))
    if constant or not parts:
        parts.append((constant < 0, str(abs(constant))))
    (is_negative, first), *others = parts
    return "-" * is_negative + first + "".join(f" {'+-'[minus]} {text}" for minus, text in others)
