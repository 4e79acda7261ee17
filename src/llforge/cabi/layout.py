"""C types, given as ctypes types or as IR types, and how a target lays them out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

from ..data import (
    ArrayType,
    IntType,
    StructType,
    Type,
    f32,
    f64,
    i1,
    i8,
    i16,
    i32,
    i64,
    i128,
    ptr,
    void,
)
from ..errors import OperandError, UnknownNameError, describe, suggestion
from ..ir import Module
from .passing import CLayout, Convention, Member
from .platforms import convention_of

CType: TypeAlias = type | Type
"""A ctypes type, or an IR type that stands for the C type of that layout; integers are signed."""

_MAX_NESTING = 100
_MAX_SIZE = 1 << 60
_SIZES: dict[Type, int] = {i1: 1, i8: 1, i16: 2, i32: 4, i64: 8, i128: 16, f32: 4, f64: 8}
_UNION_PREFIX = "union."


def ir_type(module: Module, c_type: CType | None) -> Type:
    """Return the type that values of `c_type` have in `module`; None is `void`."""
    layout = Layout(convention_of(module))
    return void if c_type is None or c_type == void else layout.c_layout_of(c_type).ir


def size_of(module: Module, c_type: CType) -> int:
    """Return C's `sizeof` on the module's target."""
    return Layout(convention_of(module)).c_layout_of(c_type).size


def align_of(module: Module, c_type: CType) -> int:
    """Return C's `alignof` on the module's target."""
    return Layout(convention_of(module)).c_layout_of(c_type).align


def offset_of(module: Module, c_type: CType, field: str) -> int:
    """Return C's `offsetof` on the module's target, for a ctypes struct or union."""
    members = Layout(convention_of(module)).c_layout_of(c_type).members
    names = [entry[0] for entry in getattr(c_type, "_fields_", ())]
    if field in names:
        return members[names.index(field) - len(names)].offset
    if bases := _holders(c_type)[1:]:
        return offset_of(module, bases[0], field)
    raise UnknownNameError(
        f"{_name(c_type)} has no field {describe(field)}{suggestion(field, names)}"
    )


class Layout:
    """Lays out C types for one platform, each of them once."""

    def __init__(self, convention: type[Convention]) -> None:
        self._convention = convention
        self._c_layouts: dict[int, tuple[object, CLayout]] = {}
        self._depth = 0

    def c_layout_of(self, c_type: object) -> CLayout:
        """Raise `OperandError` for a type that cannot be lowered."""
        if id(c_type) not in self._c_layouts:
            if self._depth == _MAX_NESTING:
                raise OperandError(f"a C type cannot be nested more than {_MAX_NESTING} deep")
            self._depth += 1
            try:
                c_layout = (
                    self._of_ir(c_type) if isinstance(c_type, Type) else self._of_ctypes(c_type)
                )
            finally:
                self._depth -= 1
            if c_layout.size > min(_MAX_SIZE, 256**self._convention.pointer_size - 1):
                _refuse(c_type, "it is larger than any memory")
            self._c_layouts[id(c_type)] = c_type, c_layout
        return self._c_layouts[id(c_type)][1]

    def _of_ir(self, type: Type) -> CLayout:
        if isinstance(type, ArrayType):
            return _array(type, self.c_layout_of(type.element), type.count, type)
        if not isinstance(type, StructType):
            return self._scalar(type, signed=type != i1)
        if str(type.name).startswith(_UNION_PREFIX):
            _refuse(type, "a union's IR type does not tell its members; give the ctypes Union")
        if not type.fields:
            _refuse(type, "it has no fields")
        c_layouts = [self.c_layout_of(field) for field in type.fields]
        members, size, align = _place(c_layouts, [1 if type.packed else s.align for s in c_layouts])
        return CLayout(type, size, align, members)

    def _scalar(self, type: Type, signed: bool = False) -> CLayout:
        if size := self._convention.pointer_size if type == ptr else _SIZES.get(type):
            return CLayout(type, size, size, signed=signed)
        if type != self._convention.long_double:
            _refuse(type, f"it is none of the C types of {self._convention.name}")
        return CLayout(type, 16, self._convention.long_double_align)

    def _of_ctypes(self, c_type: Any) -> CLayout:
        import ctypes  # Whoever has such a type has imported it, and nobody else need wait.

        if not isinstance(c_type, type):
            _refuse(c_type, "it is neither a ctypes type nor an IR type")
        if issubclass(c_type, ctypes._Pointer | ctypes._CFuncPtr):  # type: ignore[attr-defined]
            return self._scalar(ptr)
        if issubclass(c_type, ctypes.Array):
            element = self.c_layout_of(c_type._type_)
            count: Any = c_type._length_
            return _array(c_type, element, count, ArrayType(_stored(element), count))
        if issubclass(c_type, ctypes.Structure | ctypes.Union):
            return self._record(c_type, issubclass(c_type, ctypes.Union))
        if not issubclass(c_type, ctypes._SimpleCData) or not hasattr(c_type, "_type_"):
            _refuse(c_type, "it is neither a ctypes type nor an IR type")
        big, little = (getattr(c_type, f"__ctype_{end}__", None) for end in ("be", "le"))
        if c_type is big and c_type is not little:
            _refuse(c_type, "its bytes are swapped")
        code: str = c_type._type_
        if code == "c":
            return self._scalar(i8, self._convention.char_is_signed)
        if code in "bhilqBHILQ":
            return self._scalar(IntType(ctypes.sizeof(c_type) * 8), code.islower())
        if code == "u":
            return self._scalar(*self._convention.wchar)
        others = {"?": i1, "f": f32, "d": f64, "g": self._convention.long_double}
        if code not in others and code not in "zZPO":
            _refuse(c_type, "llforge has no rule for it")
        return self._scalar(others.get(code, ptr))

    def _record(self, c_type: Any, is_union: bool) -> CLayout:
        fields = getattr(c_type, "_fields_", ())
        if not fields:
            _refuse(c_type, "it has no fields")
        if bit_fields := [field[0] for field in fields if len(field) > 2]:
            _refuse(c_type, f"{bit_fields[0]} is a bit-field; declare the integer that holds it")
        # ctypes lays a record out when it gets its fields; a subclass without any changes nothing.
        holder = _holders(c_type)[0]
        if getattr(holder, "_align_", 0) or hasattr(holder, "_swappedbytes_"):
            _refuse(c_type, "it has an alignment or a byte order of its own")
        if (pack := getattr(holder, "_pack_", 0)) & (pack - 1):
            _refuse(c_type, f"its _pack_ is {pack}, but C's is a power of two")
        bases = _holders(c_type)[1:2]
        types = [*bases, *(field[1] for field in fields)]
        c_layouts = [self.c_layout_of(each) for each in types]
        aligns = [c_layout.align for c_layout in c_layouts]
        aligns[len(bases) :] = [min(align, pack or align) for align in aligns[len(bases) :]]
        members, size, align = _place(c_layouts, aligns, is_union)
        if is_union:
            # Integers keep every bit of whichever member is in use.
            words = ArrayType(IntType(align * 8), size // align)
            ir = StructType([words], name=f"{_UNION_PREFIX}{size}.{align}")
        else:
            ir = _struct_type(members, size, aligns != [c_layout.align for c_layout in c_layouts])
        c_layout = CLayout(ir, size, align, members, is_union=is_union)
        _check_against_ctypes(holder, c_layout, types)
        return c_layout


def _holders(c_type: Any) -> list[Any]:
    """Return those of a ctypes record and its bases that list fields, the most derived first."""
    return [each for each in getattr(c_type, "__mro__", ()) if vars(each).get("_fields_")]


def _check_against_ctypes(record: Any, c_layout: CLayout, types: Sequence[Any]) -> None:
    """Raise if ctypes lays out the same members in another way, which C has no words for."""
    import ctypes

    def is_alike(c_type: Any, own: CLayout) -> bool:
        return (ctypes.sizeof(c_type), ctypes.alignment(c_type)) == (own.size, own.align)

    if not all(is_alike(each, m.c_layout) for each, m in zip(types, c_layout.members, strict=True)):
        return  # The target has another pointer, long double or wchar_t than this process.
    names = [field[0] for field in record._fields_]
    offsets = {n: m.offset for n, m in zip(names, c_layout.members[-len(names) :], strict=True)}
    if not is_alike(record, c_layout) or any(
        getattr(vars(record).get(name), "offset", offset) != offset
        for name, offset in offsets.items()
    ):
        _refuse(
            record,
            f"ctypes does not lay it out as C does, where it has {c_layout.size} bytes and an "
            f"alignment of {c_layout.align}; list all its fields in one class, after any _pack_",
        )


def _place(
    c_layouts: Sequence[CLayout], aligns: Sequence[int], overlap: bool = False
) -> tuple[list[Member], int, int]:
    """Return the members of a struct or union, its size and its alignment."""
    members, end, widest = [], 0, max(aligns)
    for c_layout, align in zip(c_layouts, aligns, strict=True):
        members.append(Member(c_layout, 0 if overlap else end + -end % align))
        end = max(end, members[-1].offset + c_layout.size)
    return members, end + -end % widest, widest


def _struct_type(members: Sequence[Member], size: int, is_packed: bool) -> StructType:
    """Return a plain struct if LLVM lays it out as C does, and else a packed one with padding."""
    types = [_stored(member.c_layout) for member in members]
    # A packed member has no alignment in IR, so there it is placed by padding or not at all.
    if not is_packed and all(
        m.c_layout.align == 1 or not _is_packed(m.c_layout.ir) for m in members
    ):
        return StructType(types)
    fields: list[Type] = []
    ends = [member.offset for member in members[1:]] + [size]
    for type, member, end in zip(types, members, ends, strict=True):
        gap = end - member.offset - member.c_layout.size
        fields += [type, ArrayType(i8, gap)] if gap else [type]
    return StructType(fields, packed=True)


def _is_packed(type: Type) -> bool:
    return (
        _is_packed(type.element) if isinstance(type, ArrayType) else getattr(type, "packed", False)
    )


def _array(c_type: object, element: CLayout, count: int, ir: Type) -> CLayout:
    if not count:
        _refuse(c_type, "it has no elements")
    return CLayout(ir, element.size * count, element.align, [Member(element, 0, count)])


def _stored(c_layout: CLayout) -> Type:
    return i8 if c_layout.ir == i1 else c_layout.ir


def _name(c_type: object) -> str:
    return (
        str(c_type) if isinstance(c_type, Type) else getattr(c_type, "__name__", describe(c_type))
    )


def _refuse(c_type: object, reason: str) -> NoReturn:
    raise OperandError(f"cannot lower the C type {_name(c_type)}: {reason}")
