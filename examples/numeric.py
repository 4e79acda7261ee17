"""`@compiled` turns a numeric Python function into machine code, for numbers and NumPy arrays.

    @compiled
    def total(values):
        result = 0.0
        for i in range(len(values)):
            result += values[i]
        return result

It takes assignments, `if`, `while`, `for` over `range`, arithmetic, comparisons, indexing, `len`,
`.shape[k]`, `abs`, `min`, `max`, `int`, `float` and the common functions of `math`. A function is
compiled at its first call with each combination of types. Integers have 64 bits and wrap around,
and a variable has one type throughout. As in numba, indices are not checked, unless the decorator
is given `check_bounds=True`.
"""

import ast
import builtins
import functools
import inspect
import math
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np

import llforge as ll
from llforge import f64, i1, i64

Kernel = Callable[..., Any]
Kinds = Sequence["ArrayKind | ll.Type"]
Node = ast.stmt | ast.expr
Value = ll.Value | ll.Constant
TOWER: list[ll.Type] = [i1, i64, f64]
INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4"]
ELEMENTS = {"f4": ll.f32, "f8": f64} | {code: ll.IntType(int(code[1]) * 8) for code in INTEGERS}
COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt"}
COMPARISONS |= {ast.GtE: "ge"}
ARITHMETIC = {ast.Add: ll.Builder.add, ast.Sub: ll.Builder.sub, ast.Mult: ll.Builder.mul}
FLOATING = {ast.Add: ll.Builder.fadd, ast.Sub: ll.Builder.fsub, ast.Mult: ll.Builder.fmul}
BITWISE = {ast.BitAnd: ll.Builder.and_, ast.BitOr: ll.Builder.or_, ast.BitXor: ll.Builder.xor}
MATH = ["sqrt", "sin", "cos", "tan", "tanh", "exp", "log", "log2", "log10", "fabs", "floor", "ceil"]
INTRINSICS = {getattr(math, name): name for name in MATH}


class ArrayKind(NamedTuple):
    dtype: str
    ndim: int
    is_writable: bool


class Widened(Exception):
    """A variable has turned out to need a wider type, so translation starts again."""


def compiled(function: Kernel | None = None, *, check_bounds: bool = False) -> Kernel:
    if function is None:
        return functools.partial(compiled, check_bounds=check_bounds)
    signature = inspect.signature(function)

    @functools.cache
    def specialised(*kinds: ArrayKind | ll.Type) -> ll.JITFunction:
        types: dict[str, ll.Type] = {}
        while True:
            with suppress(Widened):
                module = Translator(function, kinds, types, check_bounds).module
                return ll.JIT().add(module, optimize=3)["kernel"]

    @functools.wraps(function)
    def call(*args: Any, **keywords: object) -> Any:
        if keywords or len(args) != len(signature.parameters):
            bound = signature.bind(*args, **keywords)
            bound.apply_defaults()
            args = bound.args
        kernel = specialised(*map(kind_of, args))
        return kernel(*(arg if np.ndim(arg) else np.asarray(arg).item() for arg in args))

    return call


def kind_of(argument: object) -> ArrayKind | ll.Type:
    if isinstance(argument, np.ndarray) and argument.ndim:
        if argument.dtype.isnative and argument.dtype.str[1:] in ELEMENTS:
            return ArrayKind(argument.dtype.str[1:], argument.ndim, argument.flags.writeable)
        raise TypeError(f"cannot compile for an array of {argument.dtype}")
    return type_of(argument)


def type_of(number: object) -> ll.Type:
    for kinds, type in [(bool | np.bool_, i1), (int | np.integer, i64), (float | np.floating, f64)]:
        if isinstance(number, kinds):
            return type
    raise TypeError(f"cannot compile for the argument {number!r}")


class Translator:
    """Builds `kernel`. `types` holds those of the variables and of the result, as far as known."""

    def __init__(
        self, function: Kernel, kinds: Kinds, types: dict[str, ll.Type], check_bounds: bool
    ) -> None:
        lines, first_line = inspect.getsourcelines(function)
        tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first_line - 1)
        if not isinstance(definition := tree.body[0], ast.FunctionDef):
            raise TypeError(f"cannot compile {function!r}, which no `def` has made")
        self.filename = function.__code__.co_filename
        closure = inspect.getclosurevars(function).nonlocals
        self.outer = {**vars(builtins), **function.__globals__, **closure}
        self.types = types
        self.slots: dict[str, ll.Value] = {}
        self.arrays: dict[str, ll.ArrayView] = {}
        self.kinds: dict[str, ArrayKind] = {}

        params = [ll.ptr if isinstance(kind, ArrayKind) else kind for kind in kinds]
        self.module = ll.Module(function.__name__, target=ll.Target.host())
        self.result = types.get("return", ll.void)
        kernel = self.module.add_function("kernel", ll.FunctionType(self.result, params))
        self.b, names = ll.Builder(kernel.append_block()), inspect.signature(function).parameters
        for name, kind, arg in zip(names, kinds, kernel.args, strict=True):
            if isinstance(kind, ArrayKind):
                array = ll.Array(ELEMENTS[kind.dtype], kind.ndim, kind.is_writable)
                self.arrays[name], self.kinds[name] = array.view(self.b, arg, check_bounds), kind
            else:
                self.set_variable(name, arg)
        self.block(definition.body)
        if "return" not in types:
            self.b.return_()
        elif self.b.is_reachable:
            self.refuse(definition, "it returns a value on some paths only")

    def refuse(self, node: Node, reason: str = "this is not supported") -> NoReturn:
        text = ast.unparse(node).partition("\n")[0]
        raise SyntaxError(f"cannot compile: {reason}", (self.filename, node.lineno, 1, text))

    def require(self, value: Value, error: type[Exception], message: str) -> None:
        with self.b.if_(self.b.not_(self.convert(value, i1))):
            ll.raise_exception(self.b, error, message)

    def convert(self, value: Value, type: ll.Type) -> Value:
        b = self.b
        if value.type == type:
            return value
        if type == i1:
            return b.fcmp("une", value, 0) if value.type == f64 else b.icmp("ne", value, 0)
        if value.type == f64:
            return b.intrinsic("fptosi.sat", [value], result=i64)
        wide = b.int_cast(value, i64, signed=False)
        return wide if type == i64 else b.sitofp(wide, f64)

    def unify(self, *values: Value, at_least: ll.Type = i64) -> list[Value]:
        type = max(at_least, *(value.type for value in values), key=TOWER.index)
        return [self.convert(value, type) for value in values]

    def widen(self, name: str, value: Value) -> Value:
        """Convert `value` for a variable, which starts with the type of its first value."""
        type = self.types.setdefault(name, value.type)
        if TOWER.index(value.type) > TOWER.index(type):
            self.types[name] = value.type
            raise Widened
        return self.convert(value, type)

    def set_variable(self, name: str, value: Value) -> None:
        value = self.widen(name, value)
        if name not in self.slots:
            self.slots[name] = self.b.variable(value.type, name=name)
        self.b.store(value, self.slots[name])

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        b = self.b
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                for target, result in zip(targets, list(map(self.value, values)), strict=True):
                    self.assign(target, result)
            case ast.Assign([target], value):
                self.assign(target, self.value(value))
            case ast.AugAssign(target, operator, value):
                result = self.binary(node, operator, self.value(target), self.value(value))
                self.assign(target, result)
            case ast.If(test, body, otherwise):
                with b.if_else(self.test(test)) as arms:
                    for arm, statements in zip(arms, [body, otherwise], strict=True):
                        with arm:
                            self.block(statements)
            case ast.While(ast.Constant(True), body, []):
                with b.loop():
                    self.block(body)
            case ast.While(test, body, []):
                with b.while_(lambda: self.test(test)):
                    self.block(body)
            case ast.For(target, ast.Call(ast.Name("range"), args), body, []) if 0 < len(args) < 4:
                bounds = [self.integer(arg) for arg in args]
                if len(bounds) == 3:
                    self.require(bounds[2], ValueError, "range() arg 3 must not be zero")
                start, stop, step = [*bounds, 1][:3] if args[1:] else [0, *bounds, 1]
                with b.for_range(start, stop, step) as index:
                    self.assign(target, index)
                    self.block(body)
            case ast.Break():
                b.break_()
            case ast.Continue():
                b.continue_()
            case ast.Return(None) if "return" not in self.types:
                b.return_()
            case ast.Return(ast.expr() as value):
                result = self.widen("return", self.value(value))
                if result.type != self.result:
                    raise Widened
                b.return_(result)
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                self.refuse(node)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name) if name not in self.arrays:
                self.set_variable(name, value)
            case ast.Subscript(ast.Name(name)) if name in self.arrays:
                kind, b = self.kinds[name], self.b
                if not kind.is_writable:
                    raise ValueError("assignment destination is read-only")
                if kind.dtype[0] == "f":
                    value = b.float_cast(self.convert(value, f64), ELEMENTS[kind.dtype])
                else:
                    value = b.int_cast(self.convert(value, i64), ELEMENTS[kind.dtype], signed=True)
                self.arrays[name].store(value, *self.indices(name, target))
            case _:
                self.refuse(target, "this cannot be assigned")

    def indices(self, name: str, node: ast.Subscript) -> list[Value]:
        b, shape = self.b, self.arrays[name].shape
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if len(indices) != len(shape):
            self.refuse(node, f"the array needs {len(shape)} indices")
        pairs = zip(map(self.integer, indices), shape, strict=True)
        return [b.select(b.icmp("slt", i, 0), b.add(i, length), i) for i, length in pairs]

    def integer(self, node: ast.expr) -> Value:
        if (value := self.value(node)).type == f64:
            self.refuse(node, "this must be an integer")
        return self.convert(value, i64)

    def test(self, node: ast.expr) -> Value:
        return self.convert(self.value(node), i1)

    def value(self, node: ast.expr) -> Value:
        b = self.b
        match node:
            case ast.Name(name) if name in self.slots:
                return b.load(self.types[name], self.slots[name])
            case ast.Constant() | ast.Name() | ast.Attribute():
                if isinstance(known := self.known(node), int | float):
                    return ll.const(type_of(known), known)
            case ast.Subscript(ast.Attribute(ast.Name(name), "shape"), ast.Constant(int(axis))):
                if name in self.arrays and axis < len(self.arrays[name].shape):
                    return self.arrays[name].shape[axis]
            case ast.Subscript(ast.Name(name)) if name in self.arrays:
                element = self.arrays[name].load(*self.indices(name, node))
                if (family := self.kinds[name].dtype[0]) == "f":
                    return b.float_cast(element, f64)
                return b.int_cast(element, i64, signed=family == "i")
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if power <= 16:
                one, base = self.unify(ll.const(i64, 1), self.value(left))
                multiply = b.fmul if base.type == f64 else b.mul
                return functools.reduce(multiply, [base] * power, one)
            case ast.BinOp(left, operator, right):
                return self.binary(node, operator, self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return b.not_(self.test(operand))
            case ast.UnaryOp(ast.USub(), operand):
                [value] = self.unify(self.value(operand))
                return b.fneg(value) if value.type == f64 else b.neg(value)
            case ast.BoolOp(operator, operands):
                return self.logical(operator, operands)
            case ast.Compare(left, operators, rights) if {*map(type, operators)} <= {*COMPARISONS}:
                return self.compare(self.value(left), operators, rights)
            case ast.IfExp(test, if_true, if_false):
                name = f"choice.{node.lineno}.{node.col_offset}.{node.end_col_offset}"
                with b.if_else(self.test(test)) as arms:
                    for arm, choice in zip(arms, [if_true, if_false], strict=True):
                        with arm:
                            self.set_variable(name, self.value(choice))
                return b.load(self.types[name], self.slots[name])
            case ast.Call(ast.Name("len"), [ast.Name(name)], []) if name in self.arrays:
                return self.arrays[name].shape[0]
            case ast.Call(callee, args, []):
                return self.call(node, self.known(callee), list(map(self.value, args)))
        self.refuse(node)

    def known(self, node: ast.expr) -> object:
        """Return what a name or literal means now, at compile time."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name not in self.arrays and name not in self.slots:
                return self.outer.get(name)
            case ast.Attribute(holder, name):
                return getattr(self.known(holder), name, None)
        return None

    def logical(self, operator: ast.boolop, operands: list[ast.expr]) -> Value:
        join = self.b.logical_and if isinstance(operator, ast.And) else self.b.logical_or
        first, rest = self.value(operands[0]), operands[1:]
        if first.type != i1:
            self.refuse(operands[0], "an operand of `and` or `or` must be a bool")
        return join(first, lambda: self.logical(operator, rest)) if rest else first

    def compare(self, left: Value, operators: list[ast.cmpop], rights: list[ast.expr]) -> Value:
        b, right, predicate = self.b, self.value(rights[0]), COMPARISONS[type(operators[0])]
        x, y = self.unify(left, right)
        if x.type == f64:
            holds = b.fcmp("une" if predicate == "ne" else "o" + predicate, x, y)
        else:
            holds = b.icmp(predicate if predicate in ("eq", "ne") else "s" + predicate, x, y)
        if len(rights) == 1:
            return holds
        return b.logical_and(holds, lambda: self.compare(right, operators[1:], rights[1:]))

    def binary(self, node: Node, operator: ast.operator, left: Value, right: Value) -> Value:
        b, kind = self.b, type(operator)
        least = f64 if kind is ast.Div else i1 if kind in BITWISE else i64
        x, y = self.unify(left, right, at_least=least)
        is_float = x.type == f64
        if kind in ARITHMETIC:
            return (FLOATING if is_float else ARITHMETIC)[kind](b, x, y)
        if kind in BITWISE and not is_float:
            return BITWISE[kind](b, x, y)
        if kind is ast.Pow and is_float:
            return b.intrinsic("pow", [x, y])
        if kind is not ast.Div and (is_float or kind not in (ast.FloorDiv, ast.Mod)):
            self.refuse(node)
        self.require(y, ZeroDivisionError, "division by zero")
        if is_float:
            return b.fdiv(x, y)
        # Python rounds down where LLVM rounds towards zero, and the least int // -1 must not trap.
        negates = b.icmp("eq", y, -1)
        quotient = b.select(negates, b.neg(x), b.sdiv(x, b.select(negates, 1, y)))
        is_inexact = b.icmp("ne", b.mul(quotient, y), x)
        floor = b.sub(quotient, b.zext(b.and_(is_inexact, b.icmp("slt", b.xor(x, y), 0)), i64))
        return floor if kind is ast.FloorDiv else b.sub(x, b.mul(floor, y))

    def call(self, node: ast.Call, callee: object, args: list[Value]) -> Value:
        b = self.b
        if len(args) == 1 and callable(callee) and callee in INTRINSICS:
            result = b.intrinsic(INTRINSICS[callee], [self.convert(args[0], f64)])
            return self.convert(result, i64) if callee in (math.floor, math.ceil) else result
        if len(args) == 1 and callee in (bool, int, float):
            return self.convert(args[0], i1 if callee is bool else i64 if callee is int else f64)
        args = self.unify(*args) if args else args
        is_float = any(arg.type == f64 for arg in args)
        if len(args) == 1 and callee is abs:
            return b.intrinsic("fabs", args) if is_float else b.intrinsic("abs", [*args, False])
        if len(args) > 1 and callee in (min, max):
            name = ("{}num" if is_float else "s{}").format("min" if callee is min else "max")
            pick = b.intrinsic(name, args[:2])
            return self.call(node, callee, [pick, *args[2:]]) if args[2:] else pick
        self.refuse(node, "this call is not supported")
