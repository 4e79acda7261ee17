"""Random uses of what a front end builds with: control flow, intrinsics, C calls, debug info."""

import ctypes

import llforge as ll
from llforge import f64, i8, i32, i64, ptr
from tests.fuzz.arguments import TYPES

INTRINSICS = [
    *("memcpy", "assume", "fma", "smax", "ctlz", "sadd.with.overflow", "lifetime.start", "trap"),
    *("masked.load", "vector.reduce.add", "expect", "stacksave", "coro.id", "localescape"),
    *("dbg.declare", "dbg.label", "experimental.noalias.scope.decl", "read_register"),
]


class Mixed(ctypes.Structure):
    _fields_ = (("number", ctypes.c_double), ("letters", ctypes.c_char * 3))


C_TYPES = [
    Mixed,
    ctypes.c_short,
    i32,
    i32,
    i64,
    f64,
    ptr,
    ptr,
    ll.StructType([i64] * 5),
    *TYPES[-9:],
]


def plan_intrinsic(builder, arguments):
    name, result = arguments.pick(INTRINSICS), arguments.pick([None, None, i32, i8])
    draw = arguments.metadata if name.startswith(("dbg", "exp", "read")) else arguments.value
    args = arguments.some(draw)
    return lambda: builder.intrinsic(name, args, result=result)


def plan_c_call(builder, arguments):
    result, params = (
        arguments.pick([None, *C_TYPES]),
        arguments.some(lambda: arguments.pick(C_TYPES)),
    )
    signature = ll.cabi.Signature(
        builder.module, result, params, vararg=arguments.pick([False, True])
    )
    callee, args = arguments.draw("callee"), [arguments.value() for _ in params]
    return lambda: signature.call(builder, callee, args)


def plan_construct(builder, arguments, body):
    first, second = arguments.value(), arguments.value()
    condition = arguments.pick([first, True])

    def within(construct):
        with construct:
            body()
            arguments.pick([builder.break_, builder.continue_, builder.return_, body])()
            body()

    def if_else():
        with builder.if_else(condition) as arms:
            for arm in arms:
                within(arm)

    return arguments.pick(
        [
            if_else,
            lambda: within(builder.if_(condition)),
            lambda: within(builder.loop()),
            lambda: within(builder.while_(lambda: body() or condition)),
            lambda: within(builder.for_range(0, first, second)),
            lambda: within(builder.at(arguments.draw("other"))),
            lambda: builder.logical_or(condition, lambda: body() or condition),
        ]
    )


def plan_debug_info(builder, arguments, body):
    value, variable = arguments.value(), arguments.global_value()

    def describe():
        info = ll.debuginfo.DebugInfo(builder.module, "a.c")
        integer, node = info.basic_type("int", i32), info.struct_type("node")
        node.define({"next": info.pointer_type(node), "values": info.array_type(integer, 2)})
        if "dbg" not in builder.function.metadata:
            info.function(builder, 1, integer)
        with info.scope(builder, 2):
            body()
            arguments.pick([info.local, info.parameter, info.value])(builder, "x", integer, value)
            body()
        info.global_variable(variable, node)

    return describe
