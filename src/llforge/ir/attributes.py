"""The attributes of something live."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .. import _core
from ..data import Attribute, AttributeName, StringAttribute
from ..data.attributes import (
    AnyAttribute,
    AttributeLike,
    AttributeValue,
    as_attribute,
    as_attributes,
)
from ..errors import OperandError, UnknownNameError, describe, suggestion
from .transactions import Transaction

__all__ = ["Attributes"]

# Where attributes stand; a parameter's position is its index.
ON_FUNCTION = -2
ON_RESULT = -1


class Attributes(Iterable[AnyAttribute]):
    """A live set of attributes, with at most one of each name.

    ```python
    f.attributes.add("nounwind")
    f.attributes.add("memory(none)")
    f.args[0].attributes.add("byval", point)
    f.attributes.add(ll.StringAttribute("frame-pointer", "all"))
    assert "nounwind" in f.attributes and f.attributes["memory"] == "none"
    ```
    """

    __slots__ = ("_holder", "_position")

    def __init__(self, holder: _core.Handle, position: int = ON_FUNCTION) -> None:
        self._holder = holder
        self._position = position

    def __iter__(self) -> Iterator[AnyAttribute]:
        return iter(_core.get_attributes(self._holder, self._position))

    def __len__(self) -> int:
        return len(_core.get_attributes(self._holder, self._position))

    def __contains__(self, item: object) -> bool:
        """Whether there is this attribute, one with this name, or one that is spelt so."""
        return any(item in (attribute, attribute.name, str(attribute)) for attribute in self)

    def __getitem__(self, name: str) -> AttributeValue:
        """Return the value of the attribute with this name."""
        values = {attribute.name: attribute.value for attribute in self}
        if name not in values:
            near = suggestion(name, values)
            raise UnknownNameError(f"there is no attribute {describe(name)} here{near}")
        return values[name]

    def get(self, name: str, default: AttributeValue = None) -> AttributeValue:
        """Return the value of the attribute with this name, or `default`."""
        return next((attribute.value for attribute in self if attribute.name == name), default)

    def add(self, attribute: AttributeLike, value: AttributeValue = None) -> None:
        """Add an attribute, or one by name and `value`, in place of any with the same name."""
        if value is None:
            self.update([attribute])
        elif isinstance(attribute, str) and isinstance(value, str) and "-" in attribute:
            self.update([StringAttribute(attribute, value)])
        elif isinstance(value, str) and attribute not in list(AttributeName):
            raise OperandError(
                f"{describe(attribute)} is none of LLVM's own attributes"
                + (
                    suggestion(attribute, AttributeName)
                    or f"; for a free-form one, write StringAttribute({attribute!r}, {value!r})"
                )
            )
        else:
            self.update([Attribute(str(attribute), value)])

    def update(self, attributes: Iterable[AttributeLike]) -> None:
        """Add all of `attributes`, or none if one does not fit."""
        added = as_attributes(attributes)
        with Transaction(_core.module_of(self._holder)):
            self._set((*self, *added))

    def discard(self, attribute: AttributeLike) -> None:
        """Remove this attribute, or the one with this name, if it is there."""
        if attribute not in self and isinstance(attribute, str) and attribute.isidentifier():
            AttributeName(attribute)  # A misspelt name would leave the attribute in silence.
        with Transaction(_core.module_of(self._holder)):
            self._set(tuple(a for a in self if attribute not in (a, a.name, str(a))))

    def remove(self, attribute: AttributeLike) -> None:
        """Remove this attribute, or the one with this name, which must be there."""
        with Transaction(_core.module_of(self._holder)):
            if attribute not in self:
                self[attribute if isinstance(attribute, str) else str(as_attribute(attribute))]
            self.discard(attribute)

    def clear(self) -> None:
        """Remove all attributes."""
        self._set(())

    def _set(self, attributes: tuple[AnyAttribute, ...]) -> None:
        _core.set_attributes(self._holder, self._position, attributes)

    def __repr__(self) -> str:
        return f"<Attributes {' '.join(map(str, self)) or '(none)'}>"
