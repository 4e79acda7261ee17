"""Random C signatures, each as ctypes types and as C, and programs that check calls with them."""

import ctypes as c
import random
from typing import NamedTuple

import llforge as ll

SCALARS = {
    c.c_bool: "_Bool",
    c.c_char: "char",
    c.c_int8: "signed char",
    c.c_uint8: "unsigned char",
    c.c_int16: "short",
    c.c_uint16: "unsigned short",
    c.c_int32: "int",
    c.c_uint32: "unsigned",
    c.c_int64: "long long",
    c.c_float: "float",
    c.c_double: "double",
    c.c_longdouble: "long double",
    c.c_void_p: "void *",
}
PROMOTED = dict.fromkeys(list(SCALARS)[:6], "int") | {c.c_float: "double"}

PRELUDE = """
#include <stdarg.h>
#include <stddef.h>
int printf(const char *, ...);
int memcmp(const void *, const void *, size_t);
static unsigned seed = 1;
static void fill(void *start, size_t size, int mask) {
  for (unsigned char *byte = start; size--; ++byte)
    seed = seed * 1103515245 + 12345, *byte = seed >> 16 & mask;
}
#define LONG_DOUBLE_BYTES (__LDBL_MANT_DIG__ == 64 ? 10 : sizeof(long double))
#define CHECK(same, what) if (!(same)) printf("%s differs\\n", what)
"""


class Function(NamedTuple):
    name: str
    result: object
    params: list
    varargs: list | None


class Signatures:
    def __init__(self, seed, count):
        self.random = random.Random(seed)
        self.names = {None: "void", ll.i128: "__int128", **SCALARS}
        self.records = []
        self.functions = [self._function(f"f{index}") for index in range(count)]

    def _function(self, name):
        pick = self.random.choice
        floats, everything = [c.c_float, c.c_double], list(SCALARS)
        # Narrow palettes give homogeneous structs, and use up one kind of register.
        palettes = [everything, everything, everything[:-2], floats, floats[:1], floats[1:]]
        palettes += [
            [c.c_int8, c.c_int16],
            [c.c_int32, c.c_float],
            [c.c_int64, c.c_void_p, c.c_double],
        ]
        palettes.append([c.c_longdouble, c.c_char, c.c_double, c.c_int64])
        palette = pick([*palettes, [c.c_longdouble, c.c_int64], [c.c_longdouble], [c.c_void_p]])

        def some_type():
            if self.random.random() < 0.55:
                return self._record(palette, depth=2)
            return pick([*palette * 6, *everything, ll.i128])

        params = [some_type() for _ in range(pick([0, 1, 2, 3, 5, 7, 9, 12]))]
        varargs = None
        if self.random.random() < 0.2:
            params.append(c.c_int32)
            varargs = [some_type() for _ in range(pick([0, 2, 5, 10]))]
        return Function(name, some_type() if self.random.random() < 0.9 else None, params, varargs)

    def _record(self, palette, depth):
        pick, fields = self.random.choice, []
        for index in range(pick([1, 1, 2, 2, 2, 3, 3, 4, 5] if depth == 2 else [1, 1, 2, 3])):
            nests = depth and self.random.random() < 0.2
            field = self._record(palette, depth - 1) if nests else pick(palette)
            fields.append((f"m{index}", field * pick([1, 2, 3]) if pick(range(6)) == 0 else field))
        kind = pick([c.Structure] * (1 if c.c_longdouble in palette[:1] else 4) + [c.Union])
        return self._named_record(kind, fields, pick([0] * 20 + [1, 2, 4]))

    def _named_record(self, kind, fields, pack):
        members = {"_fields_": fields}
        if pack:
            members |= {"_pack_": pack, "_layout_": "ms"}
        record = type(f"T{len(self.records)}", (kind,), members)
        self.names[record] = record.__name__
        self.records.append(record)
        return record

    def typedefs(self):
        for record in self.records:
            fields = "".join(
                f"{self.names[type._type_]} {name}[{type._length_}];"
                if issubclass(type, c.Array)
                else f"{self.names[type]} {name};"
                for name, type in record._fields_
            )
            kind = "union" if issubclass(record, c.Union) else "struct"
            yield f"#pragma pack({getattr(record, '_pack_', '')})"
            yield f"typedef {kind} {{ {fields} }} {record.__name__};"

    def prototype(self, function, name):
        params = [f"{self.names[type]} a{index}" for index, type in enumerate(function.params)]
        params += ["..."] * (function.varargs is not None)
        return f"{self.names[function.result]} {name}({', '.join(params) or 'void'})"

    def _same(self, type, one, other):
        """Return a C test that two values agree in all but their padding."""
        if type in self.records:
            return f"same_{type.__name__}((void *)&{one}, (void *)&{other})"
        if hasattr(type, "_length_"):
            indices = range(type._length_)
            return "&&".join(
                self._same(type._type_, f"{one}[{i}]", f"{other}[{i}]") for i in indices
            )
        size = "LONG_DOUBLE_BYTES" if type is c.c_longdouble else f"sizeof {one}"
        return f"!memcmp(&{one}, &{other}, {size})"

    def _bools(self, type, value):
        """Yield each `_Bool` in the value, as it may travel as a single bit."""
        if type is c.c_bool:
            yield value
        for name, field in getattr(type, "_fields_", ()):
            yield from self._bools(field, f"{value}.{name}")
        for index in range(getattr(type, "_length_", 0)):
            yield from self._bools(type._type_, f"{value}[{index}]")

    def c_program(self, module):
        """Return C that calls `ours_f` and is called by `call_f`, and prints what went wrong."""
        lines, main = [PRELUDE, *self.typedefs()], []
        layout = ll.DataLayout(module.data_layout)
        for record in self.records:
            name, size = record.__name__, layout.size_of(ll.cabi.ir_type(module, record))
            tests = (self._same(t, f"a->{field}", f"b->{field}") for field, t in record._fields_)
            last = record._fields_[-1][0]
            lines += [
                f"static int same_{name}({name} *a, {name} *b) {{ return {'&&'.join(tests)}; }}",
                f"_Static_assert(sizeof({name}) == {size}"
                f" && sizeof({name}) == {ll.cabi.size_of(module, record)}"
                f" && _Alignof({name}) == {ll.cabi.align_of(module, record)}"
                f' && offsetof({name}, {last}) == {ll.cabi.offset_of(module, record, last)}, "");',
            ]
        for f in self.functions:
            values = dict(enumerate(f.params + (f.varargs or [])))
            values |= {"r": f.result} if f.result else {}
            body, checks = [], {}
            for key, type in values.items():
                given, got = f"{f.name}_given{key}", f"{f.name}_got{key}"
                lines.append(f"{self.names[type]} {given}; {self.names[type]} {got};")
                # Promotion would change a signalling NaN.
                mask = 0xBF if type is c.c_float else 255
                main.append(f"fill(&{given}, sizeof {given}, {mask});")
                main += [f"*(char *)&{each} &= 1;" for each in self._bools(type, given)]
                same = self._same(type, given, got)
                checks[key] = f'CHECK({same}, "{got}"); fill(&{got}, sizeof {got}, 1);'
                if key == len(f.params):
                    body.append(f"va_list rest; va_start(rest, a{key - 1});")
                if key == "r":
                    body.append(f"return {given};")
                elif key < len(f.params):
                    body.append(f"{got} = a{key};")
                else:
                    body.append(f"{got} = va_arg(rest, {PROMOTED.get(type, self.names[type])});")
            fixed = f._replace(varargs=None)
            lines += [
                f"{self.prototype(f, f.name)} {{ {' '.join(body)} }}",
                f"{self.prototype(fixed, 'ours_' + f.name)}; void call_{f.name}(void);",
            ]
            arguments = ", ".join(f"{f.name}_given{key}" for key in range(len(f.params)))
            main += [
                f"call_{f.name}();",
                *checks.values(),
                f"{f'{f.name}_gotr = ' * bool(f.result)}ours_{f.name}({arguments});",
                *(check for key, check in checks.items() if key == "r" or key < len(f.params)),
            ]
            lines.append(f"static void check_{f.name}(void) {{ {' '.join(main)} }}")
            main = []
        calls = "".join(f"check_{f.name}();" for f in self.functions)
        return "\n".join([*lines, f'int main(void) {{ {calls} printf("checked\\n"); }}'])

    def module(self, triple=None):
        """Return the other half of `c_program`. Structs go by value or by address, at random."""
        module = ll.Module(target=triple)
        for f in self.functions:
            self._add_both_directions(module, f, by_address=self.random.random() < 0.5)
        return module

    def _add_both_directions(self, module, f, by_address):
        def variable(name, type):
            name = f"{f.name}_{name}"
            return module.get(name) or module.add_global(name, ll.cabi.ir_type(module, type))

        def given(b, key, type):
            address = variable(f"given{key}", type)
            if by_address and type in self.records:
                return address
            return b.load(address.value_type, address, align=1)

        theirs = ll.cabi.declare(module, f.name, f.result, f.params, vararg=f.varargs is not None)
        caller = ll.cabi.define(module, f"call_{f.name}", None)
        b = caller.builder
        args = [given(b, *each) for each in enumerate(f.params + (f.varargs or []))]
        into = variable("gotr", f.result) if f.result else None
        result = theirs.call(b, args, vararg_types=f.varargs, into=into if by_address else None)
        if into and not by_address:
            b.store(result, into, align=1)
        caller.return_()

        ours = ll.cabi.define(module, f"ours_{f.name}", f.result, f.params, by_address=by_address)
        b = ours.builder
        for key, (type, arg) in enumerate(zip(f.params, ours.args, strict=True)):
            got = variable(f"got{key}", type)
            if by_address and type in self.records:
                b.intrinsic(
                    "memcpy", [got, arg, ll.const(ll.i64, ll.cabi.size_of(module, type)), 0]
                )
            else:
                b.store(arg, got, align=1)
        ours.return_(given(b, "r", f.result) if f.result else None)


class SmallStructs(Signatures):
    """Structs of one or two scalars, after enough numbers to leave about as many registers."""

    def _function(self, name):
        pick = self.random.choice
        params = [pick([c.c_float, c.c_double]) for _ in range(pick([0, 0, 5, 6, 7, 8, 10]))]
        params += [pick([c.c_int32, ll.i128]) for _ in range(pick([0, 0, 3, 4, 5, 6]))]
        params += [self._small() for _ in range(4)]
        if self.random.random() < 0.3:
            return Function(
                name, self._small(), [*params, c.c_int32], [self._small() for _ in "abc"]
            )
        return Function(name, self._small(), params, None)

    def _small(self):
        pick = self.random.choice
        types = [pick([c.c_float, c.c_double, pick([*SCALARS])]) for _ in range(pick([1, 2, 2]))]
        return self._wrapped([pick([t, t, t, t * 1, t * 2, self._wrapped([t])]) for t in types])

    def _wrapped(self, types):
        kind = self.random.choice([c.Structure] * 9 + [c.Union])
        fields = [(f"m{index}", type) for index, type in enumerate(types)]
        return self._named_record(kind, fields, self.random.choice([0] * 8 + [1, 2, 4, 8]))
