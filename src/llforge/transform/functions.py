"""Inlining, outlining and changing signatures."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import nullcontext

from .. import _core
from ..data import Type
from ..ir import Argument, Block, CallInstruction, Function, Instruction, Operand
from ..ir.transactions import Transaction
from .checks import needs_valid_ir, one_or_more


@needs_valid_ir
def inline(call: Instruction) -> tuple[CallInstruction, ...]:
    """Replace a call or an invoke by its callee's body, and return the calls that came with it.

    Cost and `noinline` do not count, and the callee stays in the module. What the arguments make
    constant is folded on the way.

    Raises `TransformError` if the body is not known for sure, needs a frame of its own (as for
    `va_start`, `setjmp` or computed gotos), or is for a CPU that the caller is not.

    Examples:
        >>> m = ll.parse('''define i8 @twice(i8 %x) { %y = add i8 %x, %x  ret i8 %y }
        ...                 define i8 @f() { %r = call i8 @twice(i8 4)  ret i8 %r }''')
        >>> ll.transform.inline(m.functions["f"].instructions["r"])
        ()
        >>> [str(inst).strip() for inst in m.functions["f"].instructions]
        ['ret i8 8']
    """
    return _core.inline_call(call)


@needs_valid_ir
def outline(blocks: Iterable[Block], name: str) -> Function:
    """Move blocks into a new internal function, call that in their place, and return it.

    They may come in any order, and one alone may be entered from outside. What they use becomes
    parameters, and what they define for later code comes back through pointers. Stack slots stay
    where they are, and those that the blocks use lose the markers of their lifetime.

    Raises `TransformError` if an invoke among them unwinds to another block, or they work on their
    function's frame.
    """
    return _core.outline(one_or_more(blocks, Block, "blocks"), name)


@needs_valid_ir
def add_parameter(
    function: Function,
    type: Type,
    value: Operand | Callable[[CallInstruction], Operand],
    name: str = "",
) -> Function:
    """Give a function one more parameter, after its named ones, and return the new function.

    `value` is what the calls pass: a constant, or a function that is given each call and returns
    its argument, which it may build before the call. For a recursive call, `call.function` has the
    new parameter already. Handles to the old function, its parameters and its calls go stale.

    Raises `TransformError` if the function's address is taken, or `musttail` ties its signature to
    another. Callers outside the module are your concern.

    Examples:
        >>> m = ll.parse('''declare void @log()
        ...                 define void @f(i32 %id) { call void @log()  ret void }''')
        >>> log = m.functions["log"]
        >>> log = ll.transform.add_parameter(log, ll.i32, lambda call: call.function.args[0])
        >>> print(str(log.users[0]).strip())
        call void @log(i32 %id)
    """

    def argument_of(call: CallInstruction) -> Operand:
        return value(call) if callable(value) else value

    _core.check_name(name)
    calls = _core.calls_to_extend(function, type)
    recursive = [call for call in calls if call.function == function]
    arguments = {call: argument_of(call) for call in calls if call.function != function}
    runs_users_code = recursive and callable(value)
    with nullcontext() if runs_users_code else Transaction(function.module):
        extended = _core.begin_extending(function, type, name)
        try:
            arguments.update((call, argument_of(call)) for call in recursive)
            _core.finish_extending(function, extended, arguments)
        except BaseException:
            _core.cancel_extending(function, extended)
            raise
    return extended


@needs_valid_ir
def remove_parameter(parameter: Argument) -> Function:
    """Take a parameter from its function and all calls, and return the new function.

    Nothing may use it but recursive calls that hand it on in the same place. Otherwise it is as
    with `add_parameter`.
    """
    return _core.remove_parameter(parameter)
