"""Python's exceptions, raised by compiled code."""

from __future__ import annotations

import os
import sys

from ..builder import Builder
from ..data import ArrayType, FunctionType, const, i32, ptr, void
from ..errors import Error, OperandError, describe
from ..ir import Function, Module, Operand, Value
from .c_library import RAISE

__all__ = ["raise_exception"]

_TYPE = FunctionType(void, [ptr, ptr, i32])

# The classes that no import can find, each under a name that no other process will have.
_local_names: dict[type[BaseException], str] = {}
_local_classes: dict[str, type[BaseException]] = {}


def raise_exception(builder: Builder, exception: type[BaseException], message: str = "") -> None:
    """End this path, as `return_` does, and have the call from Python raise `exception(message)`.

    The code between is abandoned, and runs no clean-ups. With no call to end, the exception goes to
    `sys.unraisablehook` and the function returns zero. A linked program prints it and aborts.

    Examples:
        >>> m = ll.Module()
        >>> f = m.add_function("root", ll.FunctionType(ll.f64, [ll.f64]))
        >>> b = ll.Builder(f.append_block())
        >>> with b.if_(b.fcmp("olt", f.args[0], 0)):
        ...     ll.raise_exception(b, ValueError, "math domain error")
        >>> b.return_(b.intrinsic("sqrt", f.args))
        >>> jit = ll.JIT()
        >>> jit.add(m)["root"](-1)
        Traceback (most recent call last):
        ValueError: math domain error
    """
    if not isinstance(builder, Builder):
        raise OperandError(f"expected a Builder, not {describe(builder)}")
    if not (isinstance(exception, type) and issubclass(exception, BaseException)):
        raise OperandError(f"expected a class of exceptions, not {describe(exception)}")
    if not isinstance(message, str):
        raise OperandError(f"the message is a str, not {describe(message)}")
    try:
        text = message.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise OperandError(f"the message cannot be written in UTF-8: {error.reason}") from None
    result = builder.function.function_type.result
    zero = [] if result == void else [const(result, None)]
    with builder._transaction():
        builder._following("raise_exception")
        if builder.is_reachable:
            strings = builder.global_string(_name_of(exception)), builder.global_string(text)
            builder.call(_raiser(builder.module), [*strings, len(text)])
            builder.return_(*zero)


def _raiser(module: Module) -> Function:
    """Return the function that raises, with the body that it has outside a JIT."""
    function = module.declare_function(RAISE, _TYPE)
    if function.is_declaration:
        name, text, size = function.args
        b = Builder(function.append_block())
        dprintf = FunctionType(i32, [i32, ptr], vararg=True)
        line = b.global_string("%s: %.*s\n")
        _call_c(b, "dprintf", dprintf, 2, line, name, size, text)
        _call_c(b, "abort", FunctionType(void))
        b.unreachable()
        # No pass may learn from this body, since the JIT's does return.
        function.linkage = "weak"
        function.attributes.update(["cold", "noinline", "nounwind"])
        _keep_symbol(function)
    return function


def _call_c(b: Builder, name: str, type: FunctionType, *args: Operand) -> None:
    callee: Value = b.module.get(name) or b.module.add_function(name, type)
    if getattr(callee, "function_type", None) != type:  # The builder checks only direct calls.
        callee = b.freeze(callee)
    b.call(callee, args, type=type)


def _keep_symbol(function: Function) -> None:
    """Add it to `llvm.used`, so that it is not made internal."""
    old = function.module.globals.get("llvm.used")
    used = [*(old.initializer.operands if old is not None and old.initializer else ()), function]
    new = function.module.add_global("", ArrayType(ptr, len(used)), used, linkage="appending")
    if old is not None:
        old.erase()
    new.name, new.section = "llvm.used", "llvm.metadata"


def _name_of(exception: type[BaseException]) -> str:
    module, name = exception.__module__, exception.__qualname__
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is exception:
        return name if module == "builtins" else f"{module}:{name}"
    unique = _local_names.setdefault(exception, f"{exception.__name__}#{os.urandom(8).hex()}")
    _local_classes[unique] = exception
    return unique


def exception_named(name: str, message: str) -> BaseException:
    """Make the exception that compiled code asks for."""
    import pkgutil  # Slow to import.

    try:
        found = _local_classes.get(name) or pkgutil.resolve_name(
            name if ":" in name else f"builtins:{name}"
        )
    except (ImportError, AttributeError, ValueError):
        found = None
    if not (isinstance(found, type) and issubclass(found, BaseException)):
        return Error(f"{message} (raised as {name}, a class that this process does not have)")
    return found(message) if message else found()
