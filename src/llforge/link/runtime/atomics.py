"""The calls that AArch64's "+outline-atomics" makes of atomic operations, as gcc and clang do."""

from __future__ import annotations

from functools import partial

from ...data import IntType, ptr
from ...ir import Module
from .definitions import Helper, define

_ORDERINGS = {
    "relax": "monotonic",
    "acq": "acquire",
    "rel": "release",
    "acq_rel": "acq_rel",
    "sync": "seq_cst",
}
_OPERATIONS = {"swp": "xchg", "ldadd": "add", "ldclr": "and", "ldeor": "xor", "ldset": "or"}


def helpers() -> dict[str, Helper]:
    """Return the helpers by name."""
    return {
        f"__aarch64_{operation}{size}_{suffix}": partial(_define, operation, size, ordering)
        for operation in ("cas", *_OPERATIONS)
        for size in (1, 2, 4, 8, 16)
        if size < 16 or operation == "cas"
        for suffix, ordering in _ORDERINGS.items()
    }


def _define(operation: str, size: int, ordering: str, module: Module, name: str) -> None:
    type = IntType(8 * size)
    b, (*values, address) = define(module, name, type, [type] * (1 + (operation == "cas")) + [ptr])
    if operation == "cas":
        old = b.extractvalue(b.cmpxchg(address, values[0], values[1], ordering), 0)
    else:
        operand = b.not_(values[0]) if operation == "ldclr" else values[0]
        old = b.atomicrmw(_OPERATIONS[operation], address, operand, ordering)
    if ordering == "seq_cst":  # The __sync built-ins order plain accesses too.
        b.fence()
    b.ret(old)
