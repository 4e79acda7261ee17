"""The public API as lines of text, and what a later one must keep of an earlier one."""

import argparse
import ast
import enum
import importlib
import inspect
import re
import types
from pathlib import Path

import llforge
from llforge import cli
from llforge.cli.arguments import Parser
from llforge.patterns.base import PatternClass

RECORD = Path(__file__).with_name("public.txt")

# Users are handed these, so their constructors are no promise.
HANDED_OUT = {
    *("Attachments", "Attributes", "Location", "Metadata", "MetadataOperands", "ModuleFlags"),
    "ArrayView",
    *("NamedMetadata", "NamedView", "View", "JITVariable", "JITUnit", "Loop", "ControlFlowGraph"),
    *("CFunction", "Definition", "DebugType", "RecordType"),
}
PROTOCOLS = {
    "__call__",
    "__contains__",
    "__enter__",
    "__getitem__",
    "__iter__",
    "__len__",
    "__setitem__",
}


def exports(module=llforge):
    for name in module.__all__:
        value = getattr(module, name)
        yield f"{module.__name__}.{name}", value
        if inspect.ismodule(value):
            yield from exports(value)


def parameters_of(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))


def members_of(cls):
    """Yield the name of each public member, and what it is."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("llforge")]
    if issubclass(cls, enum.Enum):
        yield from ((name, f"is {member.value!r}") for name, member in cls.__members__.items())
        return
    for name in dir(cls):
        if name == "__call__" and issubclass(cls, llforge.Type):
            continue  # It only raises.
        if (name[0] != "_" or name in PROTOCOLS) and any(name in vars(base) for base in ours):
            member = getattr(cls, name)
            is_slot = isinstance(member, types.WrapperDescriptorType) and name == "__iter__"
            if inspect.isfunction(member) or inspect.ismethod(member) or is_slot:
                yield name, "works" if name in PROTOCOLS else parameters_of(member)
            elif member is not None:
                is_setting = getattr(member, "fset", None) or hasattr(member, "_set")
                yield name, "can be read and set" if is_setting else "can be read"
    for base in ours:
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            for name in re.findall(r"self\.([a-z]\w*)(?:: .+)? = ", inspect.getsource(constructor)):
                if not hasattr(cls, name):
                    yield name, "can be read"


def constructor_of(cls):
    if isinstance(cls, PatternClass):
        return f"matches {','.join(cls.__match_args__)}".strip()
    is_made = inspect.isfunction(cls.__init__) or hasattr(cls, "__match_args__")
    if not is_made or cls.__name__ in HANDED_OUT or issubclass(cls, enum.Enum):
        return "exists"
    return parameters_of(cls)


def command_line():
    for command in cli._COMMANDS:
        parser = Parser()
        importlib.import_module(f"llforge.cli.{command}").add_arguments(parser)
        for flag, action in parser.flags.items():
            if not isinstance(action, argparse._HelpAction):
                yield f"llforge-{command}{flag}", "exists" if action.nargs == 0 else "takes a value"


def surface(brief=False):
    """Map each name to what it promises. `brief` leaves out what other entries imply."""
    found, first_paths = dict(command_line()), {}
    everything = sorted(exports(), key=lambda entry: entry[0].count("."))
    for path, value in everything:
        first_paths.setdefault(id(value), path)
    for path, value in everything:
        if inspect.isfunction(value):
            found[path] = parameters_of(value)
        elif not inspect.isclass(value):
            found[path] = "exists"
        elif first_paths[id(value)] != path:
            found[path] = f"is {first_paths[id(value)]}"
        else:
            found[path] = constructor_of(value)
            bases = [
                base
                for base in value.__mro__[1:]
                if id(base) in first_paths
                or (issubclass(base, Exception) and base is not Exception)
            ]
            found |= {f"{path}<{base.__name__}": "is a base" for base in bases}
            known = {
                item
                for base in bases
                if brief and id(base) in first_paths
                for item in members_of(base)
            }
            found |= {
                f"{path}.{item[0]}": item[1] for item in members_of(value) if item not in known
            }
    return found


def read_record():
    return dict(line.split(" ", 1) for line in RECORD.read_text().splitlines())


def parse_parameters(text):
    """Return each parameter's position, keyword and default; None where it has none."""
    spec = ast.parse(f"def f{text}: ...").body[0].args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [None] * (len(positional) - len(spec.defaults)) + spec.defaults + spec.kw_defaults
    rows = [
        (
            index if each in positional else None,
            None if each in spec.posonlyargs else each.arg,
            default and ast.unparse(default),
        )
        for index, (each, default) in enumerate(
            zip(positional + spec.kwonlyargs, defaults, strict=True)
        )
    ]
    return rows, bool(spec.vararg), bool(spec.kwarg)


def keeps(new, old):
    """Whether each use that `old` allowed means the same under `new`."""
    if new is None or not (old.startswith("(") and new.startswith("(")):
        return (
            new is not None
            and (new.startswith(old) or old == "exists")
            and ("is " not in old or new == old)
        )
    (before, had_rest, had_keywords), (after, has_rest, has_keywords) = map(
        parse_parameters, (old, new)
    )

    def serves(now, then):
        return all(was is None or was == is_now for is_now, was in zip(now, then, strict=True))

    added = [now for now in after if not any(serves(now, then) for then in before)]
    return (
        all(any(serves(now, then) for now in after) for then in before)
        and all(
            default is not None and not (had_rest and position is not None)
            for position, _, default in added
        )
        and had_rest <= has_rest
        and had_keywords <= has_keywords
    )


def broken_promises():
    now = surface()
    return [
        f"{name}: was {old}, {f'is {now[name]}' if name in now else 'is gone'}"
        for name, old in read_record().items()
        if not keeps(now.get(name), old)
    ]
