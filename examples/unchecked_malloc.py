"""A checker: it reports each result of `malloc` that is used on a path with no test for null.

clang -g -c -emit-llvm program.c && python examples/unchecked_malloc.py program.bc
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import llforge as ll
from llforge.analysis import describe_address, pointer_base, source_variables
from llforge.data import And, AtomicRMW, Br, ICmp, Load, Or, Select, SExt, Store, Xor, ZExt

ALLOCATORS = ("malloc", "calloc", "realloc")
STRING_FUNCTIONS = ("llvm.mem", "memcpy", "memmove", "memset", "strcpy", "strncpy", "strcat")


class Finding(NamedTuple):
    file: str
    line: int
    variable: str
    allocated_at: int

    def __str__(self) -> str:
        return (
            f"{self.file}:{self.line}: '{self.variable}' is used without a test for null "
            f"(allocated on line {self.allocated_at})"
        )


def copies_of(call: ll.Instruction) -> list[ll.Value]:
    """Return the call, and the phis and selects that may give its result."""
    copies: list[ll.Value] = [call]
    for value in copies:
        for user in value.users:
            is_choice = isinstance(user, ll.Instruction) and user.opcode in ("phi", "select")
            if is_choice and user not in copies:
                copies.append(user)
    return copies


def proves_valid(condition: object, outcome: bool, copies: list[ll.Value]) -> bool:
    """Whether the pointer is not null, given that `condition` is nonzero or, if not, zero."""
    match condition.data if isinstance(condition, ll.Instruction) else None:
        case ICmp("eq" | "ne" as predicate, value, ll.Null() | ll.ConstantInt(unsigned=0)):
            return proves_valid(value, outcome == (predicate == "ne"), copies)
        case ICmp("eq" | "ne" as predicate, ll.Null(), value):
            return proves_valid(value, outcome == (predicate == "ne"), copies)
        case ZExt(value) | SExt(value):
            return proves_valid(value, outcome, copies)
        case Xor(value, mask) if mask == ll.const(ll.i1, 1):
            return proves_valid(value, not outcome, copies)
        case And(a, b) if outcome:
            return any(proves_valid(each, True, copies) for each in (a, b))
        case Or(a, b) if not outcome:
            return any(proves_valid(each, False, copies) for each in (a, b))
        case Select(test, a, b):
            return all(
                proves_valid(test, taken, copies) or proves_valid(arm, outcome, copies)
                for arm, taken in ((a, True), (b, False))
            )
    if isinstance(condition, ll.ConstantInt):
        return bool(condition.value) != outcome  # Then this cannot happen.
    return outcome and condition in copies


def untested_code(call: ll.Instruction, copies: list[ll.Value]) -> Iterator[ll.Instruction]:
    """Yield what can run after `call` while its result may still be null."""
    pending, seen = [call], {call}
    for inst in pending:
        yield inst
        following = (
            [inst.next]
            if inst.next is not None
            else [block.instructions[0] for block in inst.block.successors]
        )
        match inst.data:
            case Br(condition=condition) if len(following) == 2:
                arms = zip(following, (True, False), strict=True)
                following = [
                    arm for arm, taken in arms if not proves_valid(condition, taken, copies)
                ]
        pending += [each for each in dict.fromkeys(following) if each not in seen]
        seen.update(following)


def dereferenced(inst: ll.Instruction) -> list[ll.LiveOperand]:
    """Return the pointers that must not be null for `inst` to run."""
    match inst.data:
        case Load(pointer=pointer) | Store(pointer=pointer) | AtomicRMW(pointer=pointer):
            return [pointer]
    if not isinstance(inst, ll.CallInstruction):
        return []
    uses_all = inst.callee.name.startswith(STRING_FUNCTIONS)
    arguments = zip(inst.args, inst.arg_attributes, strict=True)
    return [
        arg for arg, marks in arguments if arg.type == ll.ptr and (uses_all or "nonnull" in marks)
    ]


def name_of(copies: list[ll.Value]) -> str:
    """Return the variable that holds the result, or else the place where it is stored."""
    for value in copies:
        for variable in source_variables(value):
            return str(variable)
        for store in value.users:
            if isinstance(store, ll.Instruction) and store.opcode == "store":
                stored, address = store.operands
                if stored == value and (place := describe_address(address, store)):
                    return place
    return "the result"


def check(module: ll.Module) -> list[Finding]:
    """Return the first untested use of each allocation. `module` does not change."""
    module = module.clone()
    for function in module.functions:
        function.attributes.discard("optnone")
    # Unoptimised code keeps each pointer in memory. These passes follow it there, and drop no use.
    ll.optimize(module, "lower-expect", "mem2reg", "early-cse<memssa>", "simplifycfg")

    findings: set[Finding] = set()
    for name in ALLOCATORS:
        for call in module.functions[name].users if name in module.functions else ():
            if not isinstance(call, ll.CallInstruction) or call.callee.name != name:
                continue
            copies = copies_of(call)
            for inst in untested_code(call, copies):
                if any(pointer_base(pointer)[0] in copies for pointer in dereferenced(inst)):
                    start = call.location
                    use = inst.location if inst.location and inst.location.line else start
                    file, line = (use.file, use.line) if use else ("?", 0)
                    findings.add(Finding(file, line, name_of(copies), start.line if start else 0))
                    break
    return sorted(findings)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    found = check(ll.load(sys.argv[1]))
    for finding in found:
        print(finding)
    sys.exit(bool(found))
