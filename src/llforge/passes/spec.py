"""What all pass specs share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, TypeAlias

import msgspec
from msgspec.structs import FieldInfo

from ..data.base import Data, set_field
from ..errors import OperandError, describe, suggestion
from .tree import MAX_NESTING, Node, parse, render

__all__ = ["Pass", "PassLike"]

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]


class _Suggesting(msgspec.StructMeta):
    def __call__(cls, *arguments: Any, **parameters: Any) -> Any:
        known = cls.__struct_fields__
        for name in parameters.keys() - known:
            hint = suggestion(name, known) or f"; it has {', '.join(known) or 'none'}"
            raise OperandError(f"{cls.__name__} has no parameter {name!r}{hint}")
        try:
            return super().__call__(*arguments, **parameters)
        except TypeError as error:
            raise OperandError(f"cannot make {cls.__name__}: {error}") from None


class Pass(Data, frozen=True, rename="kebab", metaclass=_Suggesting):
    """A pass with its parameters, as an immutable value. `str` gives its pipeline text.

    A parameter that is None is left to LLVM, which may ask the target.
    """

    _name: ClassVar[str]

    def __post_init__(self) -> None:
        for field in _fields(type(self)):
            set_field(self, field.name, self._checked(field, getattr(self, field.name)))

    def _checked(self, field: FieldInfo, value: object) -> object:
        try:
            return msgspec.convert(value, field.type)
        except msgspec.ValidationError as error:
            raise OperandError(
                f"{describe(value)} does not fit {field.name} of {type(self).__name__}: {error}"
            ) from None

    def _written(self, name: str, *first: str, without: Sequence[str] = ()) -> str:
        """Return `name<...>`, with the parameters that differ from their defaults."""
        parameters = list(first)
        for field in _fields(type(self)):
            value, key = getattr(self, field.name), field.encode_name
            if value != field.default and field.name not in without:
                flag = key if value else f"no-{key}"
                parameters.append(flag if isinstance(value, bool) else f"{key}={value}")
        return f"{name}<{';'.join(parameters)}>" if parameters else name

    def _nodes(self) -> tuple[Node, ...]:
        return (Node(self._written(self._name)),)

    def __str__(self) -> str:
        return render(self._nodes())


PassLike: TypeAlias = Pass | str | Sequence["PassLike"]
"""A spec, a Python pass, pipeline text, or a list of these."""


@cache
def _fields(spec: type[Pass]) -> tuple[FieldInfo, ...]:
    return msgspec.structs.fields(spec)


def flatten(
    passes: object, opened: Callable[[object], object] = lambda item: item, depth: int = 0
) -> Iterator[Pass | str]:
    """Yield the passes in nested lists; `opened` may turn other containers into lists."""
    passes = opened(passes)
    if isinstance(passes, Pass | str):
        yield passes
    elif isinstance(passes, list | tuple):
        if depth > MAX_NESTING:
            raise OperandError(f"lists of passes are nested more than {MAX_NESTING} deep")
        for each in passes:
            yield from flatten(each, opened, depth + 1)
    elif isinstance(passes, type) and issubclass(passes, Pass):
        raise OperandError(f"expected a pass, not its class; write {passes.__name__}()")
    else:
        hint = "; put it under @function_pass or @module_pass" if callable(passes) else ""
        raise OperandError(f"expected a pass, not {describe(passes)}{hint}")


def nodes_of(each: Pass | str) -> tuple[Node, ...]:
    """Return one item of a list of passes as a tree."""
    return parse(each) if isinstance(each, str) else each._nodes()
