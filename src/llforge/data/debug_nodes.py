"""Debug info: a class for each of LLVM's kinds of node.

Fields are named as in IR, in snake case. DWARF constants are strings such as `"DW_TAG_member"`,
or numbers where they have no name; flags are tuples of the same. Sizes are in bits. A field of
type `M` takes any metadata: a handle or `MetadataRef`, another node, a tuple, a string, a
constant, or an int for an `i64`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec.structs import astuple

from ..errors import OperandError
from .base import MAX_NESTING, Data, set_field
from .constants import ConstantInt
from .metadata import LEAF_CLASSES, as_metadata
from .types import IntType

__all__ = [
    "DIAssignID",
    "DIBasicType",
    "DICommonBlock",
    "DICompileUnit",
    "DICompositeType",
    "DIDerivedType",
    "DIEnumerator",
    "DIExpression",
    "DIFile",
    "DIFixedPointType",
    "DIGenericSubrange",
    "DIGlobalVariable",
    "DIGlobalVariableExpression",
    "DIImportedEntity",
    "DILabel",
    "DILexicalBlock",
    "DILexicalBlockFile",
    "DILocalVariable",
    "DILocation",
    "DIMacro",
    "DIMacroFile",
    "DIModule",
    "DINamespace",
    "DIObjCProperty",
    "DIStringType",
    "DISubprogram",
    "DISubrange",
    "DISubrangeType",
    "DISubroutineType",
    "DITemplateTypeParameter",
    "DITemplateValueParameter",
    "DebugNode",
    "GenericDINode",
]

M = TypeVar("M", covariant=True)
Dwarf: TypeAlias = str | int
Flags: TypeAlias = Sequence[str | int]

_NO_NUMBER = ConstantInt(IntType(64), 0)
_PTRAUTH_TAG = ("DW_TAG_LLVM_ptrauth_type", 0x4300)


class DebugNode(Data, Generic[M], frozen=True, dict=True):
    """The base of all debug nodes."""

    def __post_init__(self) -> None:
        for value in astuple(self):
            if type(value) not in LEAF_CLASSES and (
                type(value) is not tuple or not LEAF_CLASSES.issuperset(map(type, value))
            ):
                self._normalise_nested()
                break

    def _normalise_nested(self) -> None:
        nested = False
        for name, value in zip(self.__struct_fields__, astuple(self), strict=True):
            if isinstance(value, (list, tuple)):
                set_field(self, name, as_metadata(value))
            nested = nested or isinstance(value, (list, tuple, DebugNode))
        if nested and self._depth > MAX_NESTING:
            raise OperandError(
                f"debug nodes cannot be written more than {MAX_NESTING} deep; "
                "add the inner ones to the module first"
            )

    @cached_property
    def _depth(self) -> int:
        return _depth_of(astuple(self))


def _depth_of(metadata: Any) -> int:
    if isinstance(metadata, tuple):
        return 1 + max(map(_depth_of, metadata), default=0)
    return metadata._depth if isinstance(metadata, DebugNode) else 0


class DIFile(DebugNode[Any], frozen=True):
    """A source file. `checksum` is a kind, such as `"CSK_MD5"`, and its hex digits."""

    filename: str = ""
    directory: str = ""
    checksum: tuple[str, str] | None = None
    source: str | None = None


class DICompileUnit(DebugNode[M], frozen=True):
    """A translation unit, always distinct. `language` may be a `DW_LNAME` name and a version."""

    language: Dwarf | tuple[Dwarf, int] = "DW_LANG_C"
    file: M | None = None
    producer: str = ""
    is_optimized: bool = False
    command_line: str = ""
    runtime_version: int = 0
    split_debug_filename: str = ""
    emission_kind: str = "FullDebug"
    enums: M | None = None
    retained_types: M | None = None
    globals: M | None = None
    imports: M | None = None
    macros: M | None = None
    dwo_id: int = 0
    split_debug_inlining: bool = True
    debug_info_for_profiling: bool = False
    name_table_kind: str = "Default"
    ranges_base_address: bool = False
    sysroot: str = ""
    sdk: str = ""


class DISubprogram(DebugNode[M], frozen=True):
    """A function. One that is a definition must be distinct."""

    name: str = ""
    linkage_name: str = ""
    scope: M | None = None
    file: M | None = None
    line: int = 0
    type: M | None = None
    scope_line: int = 0
    containing_type: M | None = None
    virtual_index: int = 0
    this_adjustment: int = 0
    flags: Flags = ()
    sp_flags: Flags = ()
    unit: M | None = None
    template_params: M | None = None
    declaration: M | None = None
    retained_nodes: M | None = None
    thrown_types: M | None = None
    annotations: M | None = None
    target_func_name: str = ""
    key_instructions: bool = False


class DILexicalBlock(DebugNode[M], frozen=True):
    """A nested scope. It needs the `scope` around it."""

    scope: M | None = None
    file: M | None = None
    line: int = 0
    column: int = 0


class DILexicalBlockFile(DebugNode[M], frozen=True):
    """The part of `scope` that lies in another file, or has another discriminator."""

    scope: M | None = None
    file: M | None = None
    discriminator: int = 0


class DINamespace(DebugNode[M], frozen=True):
    """A namespace."""

    name: str = ""
    scope: M | None = None
    export_symbols: bool = False


class DIModule(DebugNode[M], frozen=True):
    """A module of the source language."""

    name: str = ""
    scope: M | None = None
    config_macros: str = ""
    include_path: str = ""
    apinotes: str = ""
    file: M | None = None
    line: int = 0
    is_decl: bool = False


class DICommonBlock(DebugNode[M], frozen=True):
    """A common block of Fortran."""

    name: str = ""
    scope: M | None = None
    declaration: M | None = None
    file: M | None = None
    line: int = 0


class DILocation(DebugNode[M], frozen=True):
    """A place in the source."""

    line: int = 0
    column: int = 0
    scope: M | None = None
    inlined_at: M | None = None
    is_implicit_code: bool = False
    atom_group: int = 0
    atom_rank: int = 0


class DIBasicType(DebugNode[M], frozen=True):
    """A type that the language has built in."""

    name: str = ""
    size: M | None = None
    encoding: Dwarf = 0
    tag: Dwarf = "DW_TAG_base_type"
    align: int = 0
    num_extra_inhabitants: int = 0
    data_size: int = 0
    flags: Flags = ()


class DIFixedPointType(DebugNode[M], frozen=True):
    """A fixed-point number, scaled by a power or, if `kind` is `"Rational"`, a fraction."""

    name: str = ""
    size: M | None = None
    encoding: Dwarf = 0
    tag: Dwarf = "DW_TAG_base_type"
    align: int = 0
    flags: Flags = ()
    kind: str = "Binary"
    factor: int = 0
    numerator: ConstantInt = _NO_NUMBER
    denominator: ConstantInt = _NO_NUMBER


class DIStringType(DebugNode[M], frozen=True):
    """A string of Fortran."""

    name: str = ""
    tag: Dwarf = "DW_TAG_string_type"
    string_length: M | None = None
    string_length_expression: M | None = None
    string_location_expression: M | None = None
    size: M | None = None
    align: int = 0
    encoding: Dwarf = 0


class DIDerivedType(DebugNode[M], frozen=True):
    """A pointer, typedef, qualifier or member.

    `ptr_auth` holds a key, whether the address discriminates, an extra discriminator, whether
    it is an isa pointer, and whether null is signed.
    """

    tag: Dwarf
    name: str = ""
    scope: M | None = None
    file: M | None = None
    line: int = 0
    base_type: M | None = None
    size: M | None = None
    align: int = 0
    offset: M | None = None
    flags: Flags = ()
    extra_data: M | None = None
    dwarf_address_space: int | None = None
    annotations: M | None = None
    ptr_auth: tuple[int, bool, int, bool, bool] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        # LLVM keeps both in one place, and tells them apart by the tag.
        if self.ptr_auth is not None and (self.align or self.tag not in _PTRAUTH_TAG):
            raise OperandError(f"ptr_auth needs the tag {_PTRAUTH_TAG[0]}, and no align")


class DISubrangeType(DebugNode[M], frozen=True):
    """A scalar type with bounds."""

    name: str = ""
    scope: M | None = None
    file: M | None = None
    line: int = 0
    base_type: M | None = None
    size: M | None = None
    align: int = 0
    flags: Flags = ()
    lower_bound: M | None = None
    upper_bound: M | None = None
    stride: M | None = None
    bias: M | None = None


class DICompositeType(DebugNode[M], frozen=True):
    """A struct, class, union, array or enum."""

    tag: Dwarf
    name: str = ""
    scope: M | None = None
    file: M | None = None
    line: int = 0
    base_type: M | None = None
    size: M | None = None
    align: int = 0
    offset: M | None = None
    flags: Flags = ()
    elements: M | None = None
    runtime_lang: Dwarf = 0
    enum_kind: Dwarf | None = None
    vtable_holder: M | None = None
    template_params: M | None = None
    identifier: str = ""
    discriminator: M | None = None
    data_location: M | None = None
    associated: M | None = None
    allocated: M | None = None
    rank: M | None = None
    annotations: M | None = None
    specification: M | None = None
    num_extra_inhabitants: int = 0
    bit_stride: M | None = None


class DISubroutineType(DebugNode[M], frozen=True):
    """A signature. `types` holds the result, None for void, and then the parameters."""

    types: M | None = None
    flags: Flags = ()
    cc: Dwarf = 0


class DISubrange(DebugNode[M], frozen=True):
    """A dimension of an array."""

    count: M | None = None
    lower_bound: M | None = None
    upper_bound: M | None = None
    stride: M | None = None


class DIGenericSubrange(DebugNode[M], frozen=True):
    """The dimensions of an array whose rank is known only at run time."""

    count: M | None = None
    lower_bound: M | None = None
    upper_bound: M | None = None
    stride: M | None = None


class DIEnumerator(DebugNode[Any], frozen=True):
    """A member of an enum."""

    name: str = ""
    value: ConstantInt = _NO_NUMBER
    is_unsigned: bool = False


class DITemplateTypeParameter(DebugNode[M], frozen=True):
    """A type given to a template."""

    name: str = ""
    type: M | None = None
    defaulted: bool = False


class DITemplateValueParameter(DebugNode[M], frozen=True):
    """A value, template or pack given to a template."""

    name: str = ""
    type: M | None = None
    value: M | None = None
    tag: Dwarf = "DW_TAG_template_value_parameter"
    defaulted: bool = False


class DIObjCProperty(DebugNode[M], frozen=True):
    """A property of Objective-C."""

    name: str = ""
    file: M | None = None
    line: int = 0
    getter: str = ""
    setter: str = ""
    attributes: int = 0
    type: M | None = None


class DIGlobalVariable(DebugNode[M], frozen=True):
    """A global variable."""

    name: str = ""
    linkage_name: str = ""
    scope: M | None = None
    file: M | None = None
    line: int = 0
    type: M | None = None
    is_local: bool = False
    is_definition: bool = True
    declaration: M | None = None
    template_params: M | None = None
    align: int = 0
    annotations: M | None = None


class DIGlobalVariableExpression(DebugNode[M], frozen=True):
    """A global variable, and how to reach its value."""

    var: M | None = None
    expr: M | None = None


class DILocalVariable(DebugNode[M], frozen=True):
    """A local variable of `scope` or, if `arg` is above 0, the parameter in that position."""

    name: str = ""
    arg: int = 0
    scope: M | None = None
    file: M | None = None
    line: int = 0
    type: M | None = None
    flags: Flags = ()
    align: int = 0
    annotations: M | None = None


class DILabel(DebugNode[M], frozen=True):
    """A label. It needs a `scope`."""

    name: str = ""
    scope: M | None = None
    file: M | None = None
    line: int = 0
    column: int = 0
    is_artificial: bool = False
    coro_suspend_idx: int | None = None


class DIImportedEntity(DebugNode[M], frozen=True):
    """Something brought into a scope, as by `using`."""

    tag: Dwarf
    name: str = ""
    scope: M | None = None
    entity: M | None = None
    file: M | None = None
    line: int = 0
    elements: M | None = None


class DIMacro(DebugNode[Any], frozen=True):
    """The definition of a macro, or its removal."""

    name: str = ""
    value: str = ""
    macinfo: Dwarf = "DW_MACINFO_define"
    line: int = 0


class DIMacroFile(DebugNode[M], frozen=True):
    """The macros of an included file."""

    file: M | None = None
    nodes: M | None = None
    line: int = 0
    macinfo: Dwarf = "DW_MACINFO_start_file"


class DIExpression(DebugNode[Any], frozen=True):
    """A DWARF expression: each operation by name, followed by its arguments."""

    operations: Sequence[str | int] = ()


class GenericDINode(DebugNode[M], frozen=True):
    """A DWARF entry that has no class of its own."""

    tag: Dwarf
    header: str = ""
    operands: Sequence[M | None] = ()


class DIAssignID(DebugNode[Any], frozen=True):
    """Ties a store to the `DbgAssign` records that describe it. It is always distinct."""
