"""Calls whichever public member of an object, with arguments that its signature asks for."""

import inspect
from functools import cache

import llforge as ll
from llforge.ir.fields import Field

# These touch files, or would end the run too early for it to find anything.
LEFT_OUT = {"save", "close", "context", "target"}


@cache
def public_names(cls, are_fields):
    names = [name for name in dir(cls) if not name.startswith("_") and name not in LEFT_OUT]
    return [name for name in names if isinstance(getattr(cls, name), Field) == are_fields]


def plan_member(holder, arguments):
    """Return a call that reads, sets or calls one of the holder's public members."""
    # An instruction has more fields than other members, and most belong to other opcodes.
    are_fields = isinstance(holder, ll.Instruction) and arguments.random.random() < 0.15
    name = arguments.pick(public_names(type(holder), are_fields))
    member = inspect.getattr_static(holder, name)
    if not inspect.isfunction(member):
        if getattr(member, "fset", hasattr(member, "__set__")) and arguments.random.random() < 0.6:
            value = arguments.draw(name)
            return lambda: setattr(holder, name, value)
        return lambda: repr(getattr(holder, name))

    positional, keywords = [], {}
    for parameter in list(inspect.signature(member).parameters.values())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            setting = arguments.pick(["nsw", "align", "ordering", "predicate", "tail", "fast_math"])
            keywords[setting] = arguments.draw(setting, False)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.KEYWORD_ONLY:
            positional.append(arguments.draw(parameter.name))
        elif parameter.default is parameter.empty or arguments.random.random() < 0.2:
            keywords[parameter.name] = arguments.draw(parameter.name, parameter.default)
    return lambda: getattr(holder, name)(*positional, **keywords)
