"""Pebble: a small language with a REPL, native executables and debug info.

    python pebble.py                         a REPL
    python pebble.py primes.pebble           runs a file in the JIT
    python pebble.py primes.pebble -o primes makes an executable, or WebAssembly if that is a .wasm

It is compiled in one pass, while it is parsed. primes.pebble shows the whole language.
"""

import argparse
import re
import sys
from collections import ChainMap
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

import llforge as ll
from llforge import cabi, debuginfo

TOKEN = re.compile(r"\s+|#.*|(\d+\.\d+|\d+|[A-Za-z_]\w*|->|\.\.|[<>=!]=|\S)", re.ASCII)
COMPARISONS = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
LEVELS: list[Iterable[str]] = [["or"], ["and"], COMPARISONS, "+-", "*/%"]
PRECEDENCE = {symbol: level for level, symbols in enumerate(LEVELS, 1) for symbol in symbols}
Names = dict[str, "Type | Function | Variable"]
T = TypeVar("T")


class Type(NamedTuple):
    name: str
    ir: ll.Type
    fields: tuple[tuple[str, "Type"], ...] = ()


INT, FLOAT, BOOL = Type("int", ll.i64), Type("float", ll.f64), Type("bool", ll.i1)
VOID = Type("void", ll.void)


class Function(NamedTuple):
    result: Type
    params: list[Type]


class Variable(NamedTuple):
    type: Type
    place: ll.Operand | str  # The address of a local, or the symbol of a global.


class Value(NamedTuple):
    type: Type
    ir: ll.Operand
    is_address: bool = False


class PebbleError(Exception):
    pass


class UnfinishedError(PebbleError):
    """The source ends too soon, so a REPL should read on."""


class Compiler:
    """Compiles a file, or one entry of the REPL. Its top-level statements become `entry`."""

    def __init__(
        self, source: str, module: ll.Module, names: Names, entry: str, optimized: bool = False
    ) -> None:
        self.tokens = [
            (match[1], number, match.start() + 1)
            for number, line in enumerate(source.split("\n"), 1)
            for match in TOKEN.finditer(line)
            if match[1]
        ]
        self.tokens.append(("", source.count("\n") + 1, 1))
        self.position, self.module, self.echo = 0, module, entry != "main"
        self.names = ChainMap(Names(int=INT, float=FLOAT, bool=BOOL) | names)
        self.debug = debuginfo.DebugInfo(module, module.name, optimized=optimized)
        self.debug_types: dict[Type, debuginfo.DebugType] = {}
        self.main = self.function = cabi.define(self.module, entry, ll.i32)
        self.b = self.main.builder
        self.result: Type | None = None
        self.debug.function(self.b, 1, self.debug.basic_type("status", ll.i32))
        try:
            while self.next:
                self.item()
        except (ll.Error, RecursionError) as error:
            self.fail(error)
        self.main.return_(0)

    @property
    def next(self) -> str:
        return self.tokens[self.position][0]

    def fail(self, message: object, error: type[PebbleError] = PebbleError) -> NoReturn:
        _, line, column = self.tokens[max(self.position - 1, 0)]
        raise error(f"{self.module.name}:{line}:{column}: {message}")

    def take(self, pattern: str = ".+", what: str = "more") -> str:
        if not self.next:
            self.fail(f"expected {what}", UnfinishedError)
        token, self.position = self.next, self.position + 1
        return token if re.fullmatch(pattern, token) else self.fail(f"expected {what}, not {token}")

    def expect(self, token: str) -> str:
        return self.take(re.escape(token), repr(token))

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def name(self) -> str:
        return self.take(r"[A-Za-z_]\w*", "a name")

    def list_of(self, parse: Callable[[], T], brackets: str = "()") -> list[T]:
        self.expect(brackets[0])
        items: list[T] = []
        while not self.accept(brackets[1]):
            items.append(parse())
            if self.next != brackets[1]:
                self.expect(",")
        return items

    def type_name(self) -> Type:
        found = self.names.get(name := self.name())
        return found if isinstance(found, Type) else self.fail(f"{name} is not a type")

    def typed_name(self) -> tuple[str, Type]:
        name = self.name()
        self.expect(":")
        return name, self.type_name()

    def describe(self, type: Type) -> debuginfo.DebugType:
        if type not in self.debug_types:
            if fields := [(name, self.describe(field)) for name, field in type.fields]:
                self.debug_types[type] = self.debug.struct_type(type.name, fields)
            else:
                self.debug_types[type] = self.debug.basic_type(type.name, type.ir)
        return self.debug_types[type]

    def item(self) -> None:
        if self.accept("struct"):
            name, fields = self.name(), tuple(self.list_of(self.typed_name, "{}"))
            if not fields:
                self.fail("a struct needs a field")
            self.names[name] = Type(name, ll.StructType([type.ir for _, type in fields]), fields)
        elif self.accept("fn"):
            self.function_item(line=self.tokens[self.position][1])
        else:
            self.statement()

    def function_item(self, line: int) -> None:
        name, params = self.name(), self.list_of(self.typed_name)
        result = self.type_name() if self.accept("->") else VOID
        self.names[name] = Function(result, [type for _, type in params])
        if self.accept(";"):  # It is defined later, or in C.
            return
        self.function = cabi.define(self.module, name, result.ir, [type.ir for _, type in params])
        self.b, self.result, self.names = self.function.builder, result, self.names.new_child()
        self.debug.function(self.b, line, None if result == VOID else self.describe(result))
        for (param, type), arg in zip(params, self.function.args, strict=True):
            address = self.debug.parameter(self.b, param, self.describe(type), arg)
            self.names[param] = Variable(type, address)
        self.statements()
        if result != VOID and self.b.is_reachable:
            self.fail(f"{name} can end without returning its {result.name}")
        if result == VOID:
            self.function.return_()
        self.function, self.b = self.main, self.main.builder
        self.result, self.names = None, self.names.parents

    @contextmanager
    def scope(self) -> Generator[None]:
        self.names = self.names.new_child()
        with self.debug.scope(self.b, *self.tokens[self.position][1:]):
            yield
        self.names = self.names.parents

    def statements(self) -> None:
        self.expect("{")
        while self.next != "}":
            self.statement()
        self.debug.set_line(self.b, *self.tokens[self.position][1:])
        self.take()

    def statement(self) -> None:
        b = self.b
        self.debug.set_line(b, *self.tokens[self.position][1:])
        if self.accept("if"):
            with b.if_else(self.value_of(BOOL)) as (then, otherwise):
                with then, self.scope():
                    self.statements()
                if self.accept("else"):
                    with otherwise, self.scope():
                        self.statement() if self.next == "if" else self.statements()
        elif self.accept("while"):
            with b.while_(lambda: self.value_of(BOOL)), self.scope():
                self.statements()
        elif self.accept("for"):
            name, _, first = self.name(), self.expect("in"), self.value_of(INT)
            self.expect("..")
            with b.for_range(first, self.value_of(INT)) as index, self.scope():
                self.let(name, Value(INT, index))
                self.statements()
        else:
            self.simple_statement()
            if self.next or not self.echo:
                self.expect(";")

    def simple_statement(self) -> None:
        if self.accept("let"):
            name, _ = self.name(), self.expect("=")
            self.let(name, self.expression())
        elif self.accept("break"):
            self.b.break_()
        elif self.accept("continue"):
            self.b.continue_()
        elif self.accept("return"):
            if self.result is None:
                self.fail("return is outside a function")
            self.function.return_(None if self.result == VOID else self.value_of(self.result))
        elif self.accept("print"):
            self.print(self.expression())
        else:
            target = self.expression()
            if self.accept("="):
                if not target.is_address:
                    self.fail("only a variable or its field can be assigned")
                self.b.store(self.value_of(target.type), target.ir)
            elif self.echo and not self.next and target.type != VOID:
                self.print(target)

    def let(self, name: str, value: Value) -> None:
        initial, described = self.load(value), self.describe(value.type)
        if len(self.names.maps) > 1:
            address = self.debug.local(self.b, name, described, initial)
            self.names[name] = Variable(value.type, address)
            return
        symbol = f"{self.main.function.name}.{name}.{self.position}"
        variable = self.module.add_global(symbol, value.type.ir, ll.const(value.type.ir, None))
        line = self.b.location.line if self.b.location else 0
        self.debug.global_variable(variable, described, line, name=name)
        self.b.store(initial, variable)
        self.names[name] = Variable(value.type, symbol)

    def print(self, value: Value) -> None:
        b, args = self.b, list[ll.Operand]()

        def layout(type: Type, ir: ll.Operand) -> str:
            if type.fields:
                parts = [layout(t, b.extractvalue(ir, i)) for i, (_, t) in enumerate(type.fields)]
                return f"{type.name}({', '.join(parts)})"
            if type == BOOL:
                ir = b.select(ir, b.global_string("true"), b.global_string("false"))
            args.append(ir)
            return {INT: "%lld", FLOAT: "%g", BOOL: "%s"}[type]

        text = b.global_string(layout(value.type, self.load(value)) + "\n")
        cabi.declare(self.module, "printf", ll.i32, [ll.ptr], vararg=True).call(b, [text, *args])

    def load(self, value: Value, expected: Type | None = None) -> ll.Operand:
        if value.type == VOID or expected not in (None, value.type):
            self.fail(f"expected {expected.name if expected else 'a value'}, not {value.type.name}")
        return self.b.load(value.type.ir, value.ir) if value.is_address else value.ir

    def value_of(self, type: Type | None, above: int = 0) -> ll.Operand:
        return self.load(self.expression(above), type)

    def expression(self, above: int = 0) -> Value:
        left = self.operand()
        while PRECEDENCE.get(self.next, 0) > above:
            left = self.binary(self.take(), left)
        return left

    def binary(self, operator: str, left: Value) -> Value:
        b, level = self.b, PRECEDENCE[operator]
        if operator in ("and", "or"):
            join = b.logical_and if operator == "and" else b.logical_or
            return Value(BOOL, join(self.load(left, BOOL), lambda: self.value_of(BOOL, level)))
        if left.type not in (INT, FLOAT):
            self.fail(f"{operator} needs numbers, not {left.type.name}")
        x, y = self.load(left), self.value_of(left.type, level)
        if predicate := COMPARISONS.get(operator):
            if left.type == INT:
                return Value(BOOL, b.icmp(predicate, x, y))
            return Value(BOOL, b.fcmp("une" if operator == "!=" else "o" + predicate[-2:], x, y))
        if left.type == FLOAT:
            build = {"+": b.fadd, "-": b.fsub, "*": b.fmul, "/": b.fdiv, "%": b.frem}[operator]
            return Value(FLOAT, build(x, y))
        if operator in "+-*":
            return Value(INT, {"+": b.add, "-": b.sub, "*": b.mul}[operator](x, y))
        # A processor traps on x / 0 and on the least int / -1. Here they are x * 0 and x * -1.
        traps = b.icmp("ule", b.add(y, 1), 1)
        quotient = b.select(traps, b.mul(x, y), b.sdiv(x, b.select(traps, 1, y)))
        return Value(INT, quotient if operator == "/" else b.sub(x, b.mul(quotient, y)))

    def operand(self) -> Value:
        b = self.b
        if self.accept("not"):
            return Value(BOOL, b.not_(self.value_of(BOOL, PRECEDENCE["and"])))
        if self.accept("-"):
            if (value := self.operand()).type == FLOAT:
                return Value(FLOAT, b.fneg(self.load(value)))
            return Value(INT, b.neg(self.load(value, INT)))
        value = self.atom()
        while self.accept("."):
            name, names = self.name(), [name for name, _ in value.type.fields]
            if name not in names:
                self.fail(f"{value.type.name} has no field {name}")
            index = names.index(name)
            type, ir = value.type.ir, value.ir
            field = b.struct_gep(type, ir, index) if value.is_address else b.extractvalue(ir, index)
            value = Value(value.type.fields[index][1], field, value.is_address)
        return value

    def atom(self) -> Value:
        token = self.take(r"[\w(][\w.]*", "an expression")
        if token == "(":
            value, _ = self.expression(), self.expect(")")
            return value
        if token in ("true", "false"):
            return Value(BOOL, ll.const(ll.i1, token == "true"))
        if token[0] in "0123456789":
            type, number = (FLOAT, float(token)) if "." in token else (INT, int(token))
            return Value(type, ll.const(type.ir, number))
        match self.names.get(token):
            case Variable(type, place):
                if isinstance(place, str):
                    place = self.module.get(place) or self.module.add_global(place, type.ir)
                return Value(type, place, True)
            case Function(result, params):
                callee = cabi.declare(self.module, token, result.ir, [type.ir for type in params])
                return Value(result, callee.call(self.b, self.arguments(params)))
            case Type(fields=()) as type if type != BOOL:
                [argument] = self.arguments([INT if type == FLOAT else FLOAT])
                if type == FLOAT:
                    return Value(FLOAT, self.b.sitofp(argument, ll.f64))
                return Value(INT, self.b.intrinsic("fptosi.sat", [argument], result=ll.i64))
            case Type(_, ir, fields) as type if fields:
                struct: ll.Operand = ll.Poison(ir)
                for index, field in enumerate(self.arguments([type for _, type in fields])):
                    struct = self.b.insertvalue(struct, field, index)
                return Value(type, struct)
        self.fail(f"there is no value named {token}")

    def arguments(self, types: list[Type]) -> list[ll.Operand]:
        wanted = iter(types)
        args = self.list_of(lambda: self.value_of(next(wanted, None)))
        return args if len(args) == len(types) else self.fail(f"expected {len(types)} arguments")


def repl() -> None:
    jit, names, source, count = ll.JIT(), Names(), "", 0
    while True:
        entry, unit = f"entry{(count := count + 1)}", None
        try:
            source += input(("...... " if source else "pebble> ") * sys.stdin.isatty()) + "\n"
            compiler = Compiler(source, ll.Module("<input>"), names, entry)
            unit = jit.add(compiler.module)
            jit[entry]()
            names = dict(compiler.names)
        except EOFError:
            return
        except UnfinishedError:
            continue
        except (PebbleError, ll.Error) as error:
            print(error, file=sys.stderr)
            if unit:
                unit.remove()
        source = ""


def main() -> None:
    parser = argparse.ArgumentParser(description="Run or compile Pebble; without a file, a REPL.")
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("-o", "--output", default="", help="an executable or a .wasm to make")
    parser.add_argument("-O", "--optimize", action="store_true")
    if not (options := parser.parse_args()).file:
        return repl()
    try:
        target = "wasm32" if options.output.endswith(".wasm") else None
        module = ll.Module(str(options.file), target=target)
        Compiler(options.file.read_text(errors="replace"), module, {}, "main", options.optimize)
        if options.optimize:
            ll.optimize(module)
        if target:  # It imports what it lacks, such as printf; pebble.mjs has those.
            ll.link_shared(module, options.output, driver="builtin")
        elif options.output:
            ll.link_executable([module], options.output, libraries=["m"])
        else:
            jit = ll.JIT(ll.Target(level=2 * options.optimize))
            jit.add(module)
            jit["main"]()
    except (PebbleError, ll.Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
