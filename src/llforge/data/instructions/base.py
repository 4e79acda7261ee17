"""What all instructions share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar, cast

from msgspec.structs import replace

from ..arguments import as_pairs
from ..base import Data, set_field
from ..enums import FAST_MATH_BY_MASK, Opcode, fast_math_mask
from ..metadata import MetadataRef, as_metadata

__all__ = ["Instruction"]

V = TypeVar("V", covariant=True)
Mapped = TypeVar("Mapped")
Attachments: TypeAlias = Sequence[tuple[str, Any]] | Mapping[str, Any]

INSTRUCTION_CLASSES: dict[Opcode, type[Instruction[Any]]] = {}


def as_attachments(metadata: Attachments) -> tuple[tuple[str, Any], ...]:
    """Return metadata attachments as a tuple of (kind, node) pairs."""
    if type(metadata) is tuple:
        for pair in metadata:
            if type(pair) is not tuple or len(pair) != 2 or type(pair[1]) is not MetadataRef:
                break
        else:
            return metadata
    return tuple((kind, as_metadata(node)) for kind, node in as_pairs(metadata, "metadata"))


class Instruction(Data, Generic[V], frozen=True, kw_only=True):
    """The base of all instructions as data, generic in what their operands are.

    `Builder.emit` takes handles, constants, numbers, `Local` and `Global` references and other
    instructions as operands. `Instruction.data` gives handles and constants, and a module's data
    holds references and constants. A setting left as None is worked out when the instruction is
    built, and is filled in when one is read.

    An integer `name` stands for an unnamed value, such as `%3`. `metadata` holds attachments by
    kind.
    """

    opcode: ClassVar[Opcode]
    _operand_fields: ClassVar[tuple[str, ...]] = ()

    name: str | int = ""
    metadata: Attachments = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if isinstance(vars(cls).get("opcode"), Opcode):
            INSTRUCTION_CLASSES.setdefault(cls.opcode, cls)

    def __post_init__(self) -> None:
        if self.metadata != ():
            set_field(self, "metadata", as_attachments(self.metadata))
        if (flags := getattr(self, "fast_math", ())) != ():
            set_field(self, "fast_math", FAST_MATH_BY_MASK[fast_math_mask(flags)])
        self._normalise()

    def _normalise(self) -> None:
        """Bring each field into its one hashable form."""

    def _convert(self, field: str, convert: Callable[[Any], Any]) -> None:
        value = getattr(self, field)
        if value is not None and (value.__class__ is not tuple or value):
            set_field(self, field, convert(value))

    @property
    def operands(self) -> tuple[V, ...]:
        """The values and blocks in its fields, in the order of the fields."""
        return tuple(_leaves(tuple(getattr(self, field) for field in self._operand_fields)))

    def map_operands(self, function: Callable[[V], Mapped]) -> Instruction[Mapped]:
        """Return a copy with `function` applied to each of `operands`."""
        fields = self._operand_fields
        mapped = {field: _map(function, getattr(self, field)) for field in fields}
        return cast("Instruction[Mapped]", replace(self, **mapped))


# The only strings among operands are the tags of operand bundles.
def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, str):
        yield value


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple([_map(function, item) for item in value])
    return value if value is None or isinstance(value, str) else function(value)
