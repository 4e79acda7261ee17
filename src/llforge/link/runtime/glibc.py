"""What glibc keeps out of `libc.so.6`: the start of a program, and a few wrappers.

Without its development files, a machine lacks `crt1.o` and its kin, and `libc_nonshared.a`.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from ...builder import Builder
from ...data import FunctionType, Null, Type, const, i8, i32, i64, ptr, void
from ...ir import GlobalValue, Module, Value
from ...ir.triples import Triple
from .definitions import Helper, call, define


class Machine(NamedTuple):
    """What differs between the architectures."""

    emulation: str
    elf_number: int
    loader: str
    stat_version: int
    start: str
    """Calls `__libc_start_main(main, argc, argv, init, 0, the loader's finaliser, stack)`."""
    prologue: str
    epilogue: str


MACHINES = {
    "x86_64": Machine(
        "elf_x86_64",
        62,
        "/lib64/ld-linux-x86-64.so.2",
        1,
        start="""
            .cfi_undefined rip
            xorl %ebp, %ebp
            movq %rsp, %rax
            movq %rdx, %r9
            movq main@GOTPCREL(%rip), %rdi
            movl (%rax), %esi
            leaq 8(%rax), %rdx
            leaq __llforge_initialise(%rip), %rcx
            xorl %r8d, %r8d
            andq $-16, %rsp
            pushq %rax
            pushq %rax
            callq *__libc_start_main@GOTPCREL(%rip)
            ud2""",
        prologue="pushq %rax",
        epilogue="popq %rax\nretq",
    ),
    "aarch64": Machine(
        "aarch64linux",
        183,
        "/lib/ld-linux-aarch64.so.1",
        0,
        start="""
            .cfi_undefined x30
            mov x29, xzr
            mov x30, xzr
            mov x6, sp
            mov x5, x0
            adrp x0, :got:main
            ldr x0, [x0, :got_lo12:main]
            ldr x1, [x6]
            add x2, x6, #8
            adrp x3, __llforge_initialise
            add x3, x3, :lo12:__llforge_initialise
            mov x4, xzr
            bl __libc_start_main
            brk #1""",
        prologue="stp x29, x30, [sp, #-16]!\nmov x29, sp",
        epilogue="ldp x29, x30, [sp], #16\nret",
    ),
}


def is_supported(triple: Triple) -> bool:
    """Whether we can start a program for the triple."""
    is_gnu = triple.system == "linux" and triple.environment in ("", "gnu", "unknown")
    return is_gnu and triple.architecture in MACHINES


def start_files(machine: str, is_program: bool) -> tuple[dict[str, Helper], dict[str, Helper]]:
    """Return the objects that go before all others, and those that go after.

    lld knows `crtbegin` and `crtend` by name, and keeps their parts of `.ctors` at its two ends.
    """
    its = MACHINES[machine]
    entry: dict[str, Helper] = {"crt1": partial(_entry, its)} if is_program else {}
    return entry | {"crtbegin": partial(_begin, its)}, {"crtend": partial(_end, its)}


def _hidden(module: Module, name: str) -> GlobalValue:
    """Declare a symbol of the same output."""
    symbol = module.add_global(name, i8)
    symbol.visibility = "hidden"
    return symbol


def _label(name: str, section: str) -> str:
    return f".section {section}\n.globl {name}\n.hidden {name}\n{name}:\n"


def _call_each(b: Builder, start: str, end: str, args: list[Value], backward: bool = False) -> None:
    """Call the functions whose addresses lie between two symbols."""
    first, last = _hidden(b.module, start), _hidden(b.module, end)
    count = b.lshr(b.sub(b.ptrtoint(last, i64), b.ptrtoint(first, i64)), 3)
    with b.for_range(0, count) as index:
        place = b.gep(ptr, last, [b.not_(index)]) if backward else b.gep(ptr, first, [index])
        b.call(b.load(ptr, place), args, type=FunctionType(void, [arg.type for arg in args]))


def _entry(machine: Machine, module: Module, _: str) -> None:
    module.asm = f"""
        .text
        .balign 16
        .globl _start
        .type _start, %function
        _start:
        .cfi_startproc
        {machine.start}
        .cfi_endproc
        .size _start, . - _start
        .data
        .globl __data_start
        .weak data_start
        __data_start:
        data_start:
        .long 0
    """
    # Before 2.34, glibc leaves this to the program. Later ones still let it.
    b, args = define(module, "__llforge_initialise", void, [i32, ptr, ptr])
    call(b, "_init", void, [])
    _call_each(b, "__init_array_start", "__init_array_end", args)
    b.return_()


def _begin(machine: Machine, module: Module, _: str) -> None:
    module.asm = f"""
        {_label("_init", '.init,"ax"')} .balign 4\n {machine.prologue}
        {_label("_fini", '.fini,"ax"')} .balign 4\n {machine.prologue}
        {_label("__llforge_ctors", '.ctors,"aw"')} .balign 8
        {_label("__llforge_dtors", '.dtors,"aw"')} .balign 8
        .section .init_array,"aw",%init_array
        .balign 8
        .quad __llforge_construct
        .section .fini_array,"aw",%fini_array
        .balign 8
        .quad __llforge_destruct
        .text
    """
    handle = module.add_global("__dso_handle", ptr)
    handle.initializer, handle.visibility = handle, "hidden"

    # Nothing else runs .ctors and .dtors, which a target without `init_array` uses.
    b, args = define(module, "__llforge_construct", void, [i32, ptr, ptr])
    _call_each(b, "__llforge_ctors", "__llforge_ctors_end", args, backward=True)
    b.return_()

    # A library that is unloaded must run the handlers that it has left with `atexit`.
    finalise = module.add_function(
        "__cxa_finalize", FunctionType(void, [ptr]), linkage="extern_weak"
    )
    b, args = define(module, "__llforge_destruct", void)
    with b.if_(b.is_not_null(finalise)):
        b.call(finalise, [handle])
    _call_each(b, "__llforge_dtors", "__llforge_dtors_end", args)
    b.return_()


def _end(machine: Machine, module: Module, _: str) -> None:
    module.asm = f"""
        .section .init,"ax"\n {machine.epilogue}
        .section .fini,"ax"\n {machine.epilogue}
        {_label("__llforge_ctors_end", '.ctors,"aw"')} .balign 8
        {_label("__llforge_dtors_end", '.dtors,"aw"')} .balign 8
        .text
    """


def helpers(machine: str) -> dict[str, Helper]:
    """Return the helpers by name."""
    table: dict[str, Helper] = {
        "atexit": partial(_register, "__cxa_atexit", 1),
        "at_quick_exit": partial(_register, "__cxa_at_quick_exit", 1),
        "pthread_atfork": partial(_register, "__register_atfork", 3),
        "__pthread_atfork": partial(_register, "__register_atfork", 3),
        "__stack_chk_fail_local": _fail_locally,
        # The library has these, and the family of `stat`, only from 2.33.
        "mknod": partial(_versioned, "__xmknod", 0, [ptr, i32, i64]),
        "mknodat": partial(_versioned, "__xmknodat", 0, [i32, ptr, i32, i64]),
    }
    family: dict[str, tuple[str, list[Type]]] = {
        "stat": ("__xstat", [ptr, ptr]),
        "lstat": ("__lxstat", [ptr, ptr]),
        "fstat": ("__fxstat", [i32, ptr]),
        "fstatat": ("__fxstatat", [i32, ptr, ptr, i32]),
    }
    for name, (callee, params) in family.items():
        wrapper = partial(_versioned, callee, MACHINES[machine].stat_version, params)
        table[name] = table[f"{name}64"] = wrapper
    return table


def _register(callee: str, count: int, module: Module, name: str) -> None:
    """Pass handlers on, with the handle that ties them to this program or library."""
    b, args = define(module, name, i32, [ptr] * count)
    if callee == "__cxa_atexit":
        args.append(b.freeze(Null(ptr)))
    b.ret(call(b, callee, i32, [*args, _hidden(module, "__dso_handle")]))


def _fail_locally(module: Module, name: str) -> None:
    b, _ = define(module, name, void)
    call(b, "__stack_chk_fail", void, [])
    b.unreachable()


def _versioned(callee: str, version: int, params: list[Type], module: Module, name: str) -> None:
    b, args = define(module, name, i32, params)
    if params[-1] == i64:  # A device's number goes by address.
        args[-1] = b.variable(i64, args[-1])
    b.ret(call(b, callee, i32, [b.freeze(const(i32, version)), *args]))
