"""A Griffe extension that shows each class as its users see it.

What the source alone does not tell is read from the installed package.
"""

import enum
import inspect
import re
from collections.abc import MutableMapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import griffe

import llforge
from llforge.data.base import Data
from llforge.ir.fields import Field
from llforge.ir.settings import Setting
from llforge.patterns.base import PatternClass

# The record promises no constructor of a class that users are only handed.
RECORD = Path(__file__).parents[2] / "tests" / "api" / "public.txt"
HANDED_OUT = set(re.findall(r"\.(\w+) exists$", RECORD.read_text(), re.MULTILINE))


def public_names() -> dict[str, Any]:
    """Return all that is exported, by its path. What two packages export is the outer one's."""
    modules, found = [llforge], dict[tuple[str, int], tuple[str, Any]]()
    for module in modules:
        for name in module.__all__:
            if isinstance(value := getattr(module, name), ModuleType):
                modules.append(value)
            else:
                found.setdefault((name, id(value)), (f"{module.__name__}.{name}", value))
    return dict(found.values())


def definition(member: Any) -> Any:
    """Follow imports to the object itself."""
    return member.final_target if member.is_alias else member


class PublicView(griffe.Extension):
    """Folds private bases into public classes, and spells out settings, fields and enums."""

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        """Rewrite the public classes."""
        paths = {real: path for path, real in public_names().items() if isinstance(real, type)}
        everything = pkg.modules_collection
        # Griffe takes this for the module of the same name.
        pkg["metadata"].target = pkg["data.types.metadata"]
        classes = {real: definition(everything[path]) for real, path in paths.items()}
        classes[llforge.JITFunction] = describe_native(everything)
        # These look through private bases, so they come before any base is hidden.
        for real, shown in classes.items():
            if issubclass(real, Data | tuple):
                shown.set_member("__init__", constructor_of(real, shown))
            inherit_from_private_bases(real, shown, paths)
        for real, shown in classes.items():
            shown.bases = [
                griffe.ExprName(base.__name__, classes[base].parent if base in classes else None)
                for base in nearest_bases(real, paths)
            ]
            tidy_members(real, shown)


def describe_native(everything: griffe.ModulesCollection) -> griffe.Class:
    """Join `JITFunction`'s types, from the stub, with its docstrings, from the core."""
    shown: griffe.Class = everything["llforge._core.JITFunction"]
    shown.docstring = griffe.Docstring(inspect.getdoc(llforge.JITFunction) or "")
    for name, member in shown.members.items():
        if member.is_attribute:
            text = inspect.getdoc(getattr(llforge.JITFunction, name))
            member.docstring = griffe.Docstring(text or "")
    everything["llforge.JITFunction"].target = shown
    return shown


def constructor_of(real: type, shown: griffe.Class) -> griffe.Function:
    """Spell out the `__init__` that a struct or named tuple makes from its fields."""
    parameters = [griffe.Parameter("self", kind=griffe.ParameterKind.positional_or_keyword)]
    for name, parameter in inspect.signature(real).parameters.items():
        field = shown[name]
        kind = griffe.ParameterKind[parameter.kind.name.lower()]
        default = None if parameter.default is parameter.empty else repr(parameter.default)
        parameters.append(
            griffe.Parameter(name, annotation=field.annotation, kind=kind, default=default)
        )
    return griffe.Function("__init__", parameters=griffe.Parameters(*parameters))


def nearest_bases(real: type, public: dict[type, str]) -> list[type]:
    """Return the bases that users know: llforge's public ones, and Python's own."""
    known = [
        base
        for base in real.__mro__[1:]
        if base in public or base in (Sequence, MutableMapping) or issubclass(base, BaseException)
    ]
    return [base for base in known if not any(base in other.__mro__[1:] for other in known)]


def inherit_from_private_bases(real: type, shown: griffe.Class, public: dict[type, str]) -> None:
    """Give a class the members of its mixins, as its own."""
    covered = {Data, *(c for base in nearest_bases(real, public) for c in base.__mro__)}
    covered_paths = {f"{base.__module__}.{base.__qualname__}" for base in covered}
    for base in shown.mro():
        if base.path not in covered_paths and not base.path.startswith("llforge._core."):
            for name, member in base.members.items():
                if name not in shown.members:
                    shown.members[name] = griffe.Alias(name, member, parent=shown)


def tidy_members(real: type, shown: griffe.Class) -> None:
    """Document what is public, and drop what the class's signature or docstring already says."""
    if issubclass(real, enum.Enum) and shown.docstring:
        shown.docstring.value += "\n\n" + ", ".join(f'`"{member}"`' for member in real)
        shown.members.clear()
    if isinstance(real, PatternClass) and shown.docstring:
        shown.docstring.value += f"\n\n`{real.__name__}({', '.join(real.__match_args__)})`"
    if real.__name__ in HANDED_OUT:
        shown.members.pop("__init__", None)
    fields = getattr(real, "__struct_fields__", getattr(real, "_fields", ()))
    for name, member in list(shown.members.items()):
        attribute = definition(member)
        if isinstance(attribute, griffe.Attribute):
            if isinstance(setting := inspect.getattr_static(real, name, None), Setting):
                describe_setting(attribute, setting)
            elif isinstance(setting, Field):
                describe_field(attribute, setting)
            attribute.value = None
            attribute.labels -= {"class-attribute", "instance-attribute"}
        elif isinstance(attribute, griffe.Function) and not name.startswith("_"):
            describe_method(attribute, getattr(real, name))
        is_said = name in fields or name in ("kind", "opcode") or name.startswith("__")
        if is_said and not member.docstring and name != "__init__":
            del shown.members[name]


def describe_method(method: griffe.Function, real: Any) -> None:
    """Show defaults by their values rather than by private names, and a context manager as one."""
    for parameter in method.parameters:
        if isinstance(parameter.default, griffe.Expr):
            parameter.default = repr(inspect.signature(real).parameters[parameter.name].default)
    is_manager = any(it.callable_path == "contextlib.contextmanager" for it in method.decorators)
    if is_manager and isinstance(method.returns, griffe.ExprSubscript):
        method.returns.left = "AbstractContextManager"


def describe_setting(attribute: griffe.Attribute, setting: Setting[Any, Any]) -> None:
    """Show `Setting[Read, Written](doc)` as the property that it is."""
    call: Any = attribute.value
    if call:
        attribute.annotation = call.function.slice.elements[0]
        attribute.docstring = griffe.Docstring(setting.__doc__ or "")
        attribute.labels = {"property", "writable"}


def describe_field(attribute: griffe.Attribute, field: Field[Any]) -> None:
    """Show `Field[T]` as a property that gives `T`."""
    annotation: Any = attribute.annotation
    if "property" not in attribute.labels:
        attribute.annotation = annotation.slice
        attribute.docstring = griffe.Docstring(field.__doc__ or "")
        attribute.labels = {"property"}
