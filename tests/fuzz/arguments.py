"""Arguments for random calls: mostly of the kind that a parameter's name asks for."""

import contextlib

import llforge as ll
from llforge import data, f32, f64, i1, i8, i32, i64, ptr, void

TYPES = [
    *(
        i1,
        i8,
        i32,
        i32,
        i64,
        i64,
        ll.IntType(100),
        f32,
        f64,
        ll.x86_f80,
        ptr,
        ptr,
        ll.PointerType(1),
    ),
    *(void, ll.label, ll.token, ll.metadata, ll.x86_amx, ll.TargetExtensionType("spirv.Event")),
    *(ll.VectorType(i32, 4), ll.VectorType(ptr, 2), ll.VectorType(i1, 4, scalable=True)),
    *(ll.ArrayType(i8, 3), ll.ArrayType(ptr, 0), ll.StructType([i64, i1]), ll.StructType([])),
    *(ll.StructType(None, name=name) for name in ("Node", "Later", 0)),
    ll.StructType([i8], name="Later"),
    *(ll.FunctionType(result, [i32, ptr][:n], n == 1) for result in (void, i32) for n in range(3)),
]
JUNK = [None, True, -1, 2**70, 1.5, "", "x", "\0", "\udc80", b"x", [], [None], {}, object(), i32]
NAMES = ["", "", "", "x", "i", "sum", "text", "loop", "llvm.used", "llvm.trap", "llvm.global_ctors"]
ATTRIBUTES = [
    *(
        "nounwind",
        "noalias",
        "zeroext",
        "optnone",
        "swifterror",
        "align 8",
        "memory(none)",
        '"a"="b"',
    ),
    *(ll.Attribute("byval", i32), ll.Attribute("range", ll.Range(i32, 0, 5)), "allocsize(7)"),
]
KINDS = ["dbg", "prof", "range", "tbaa", "llvm.loop", "DIAssignID", "type", "callees", "mine"]
KEYWORDS = {
    "predicate": [*ll.IntPredicate, *ll.FloatPredicate],
    "ordering": [None, None, *ll.AtomicOrdering],
    "failure_ordering": [None, *ll.AtomicOrdering],
    "operation": [*ll.AtomicOperation],
    "linkage": [*ll.Linkage],
    "visibility": [*ll.Visibility],
    "dll_storage": [None, *ll.DLLStorage],
    "thread_local": [None, *ll.ThreadLocalModel],
    "code_model": [None, *ll.CodeModel],
    "calling_convention": [None, "fastcc", 11],
    "tail": [None, *ll.TailCall],
    "fast_math": [False, True, "nnan"],
    "align": [None, 1, 8, 2**32],
    "address_space": [None, 0, 1],
    "comdat": [None, ll.Comdat("shared"), ll.Comdat("shared", "largest")],
    "sanitizer": [None, ll.SanitizerFlags(memtag=True)],
    "data_layout": ["", "E-p:32:32", "e-A5-P1-G1"],
    "triple": ["", "wasm32", "x86_64-linux", "nonsense"],
    "opcodes": [*ll.Opcode],
    "attribute": ATTRIBUTES,
    "kind": KINDS,
    "type": TYPES,
    "value_type": TYPES,
    **dict.fromkeys(["name", "sync_scope", "section", "partition", "gc", "text", "asm"], NAMES),
    **dict.fromkeys(["index", "field", "priority"], (0, 0, 1, 2, -1)),
}
BLOCKS = {"block", "then", "otherwise", "default", "normal", "unwind", "target", "before"}


class Arguments:
    """Draws from what `function` and its module hold, and from `kept`, which may be stale."""

    def __init__(self, random, function, kept):
        self.random, self.pick = random, random.choice
        self.function, self.kept = function, kept

    def draw(self, parameter, default=None):
        if self.random.random() < 0.03:
            return self.pick([*JUNK, *self.kept])
        if parameter in KEYWORDS:
            return self.pick(KEYWORDS[parameter])
        if isinstance(default, bool) or parameter in ("signed", "dso_local", "is_constant"):
            return self.random.random() < 0.3
        if parameter in BLOCKS:
            return self.block()
        special = {
            **dict.fromkeys(
                ["handlers", "destinations", "indirect"], lambda: self.some(self.block)
            ),
            **dict.fromkeys(["args", "clauses", "values"], lambda: self.some(self.value)),
            **dict.fromkeys(["cases", "incoming"], lambda: self.some(self.edge)),
            **dict.fromkeys(["attributes", "result_attributes"], self.attributes),
            **dict.fromkeys(["indices", "mask"], lambda: self.some(lambda: self.pick([0, 1, 2]))),
            **dict.fromkeys(["instruction", "at", "place"], self.instruction),
            **dict.fromkeys(["data", "node", "location"], self.metadata),
            "context": lambda: self.pick([ll.Context(), self.function.module.context]),
            "other": lambda: self.pick([self.instruction, self.block])(),
            "arg_attributes": lambda: self.some(self.attributes),
            "bundles": lambda: {self.pick(["deopt", "funclet"]): self.some(self.value)},
            "bind": lambda: dict.fromkeys(self.function.args[:1], self.constant()),
            "callee": lambda: self.pick([*self.function.module.functions, self.value()]),
            "debug_records": lambda: getattr(self.instruction(), "debug_records", ()) * 2,
        }
        return special.get(parameter, self.value)()

    def some(self, draw):
        return [draw() for _ in range(self.random.randrange(4))]

    def attributes(self):
        return self.some(lambda: self.pick(ATTRIBUTES))

    def edge(self):
        return self.value(), self.block()

    def block(self):
        return self.pick([*self.function.blocks] or [None])

    def instruction(self):
        return self.pick([*self.function.instructions, *self.kept[-2:]] or [None])

    def global_value(self):
        module = self.function.module
        return self.pick([*module.functions, *module.globals, *module.aliases, *module.ifuncs])

    def constant(self):
        type = self.pick(TYPES)
        ways = [
            lambda: ll.const(type, self.pick([None, 0, 1, -1])),
            lambda: self.pick([ll.Undef, ll.Poison])(type),
            lambda: ll.const(ptr, data.GetElementPtr(i8, self.global_value(), [3])),
            lambda: ll.const(ll.StructType([ptr]), [self.global_value()]),
            lambda: self.pick([ll.NoCFI, ll.DSOLocalEquivalent])(self.global_value()),
            lambda: ll.BlockAddress(self.function, self.block()),
            lambda: ll.PtrAuth(self.global_value(), 0),
        ]
        with contextlib.suppress(ll.OperandError):
            return self.pick(ways[:2] * 3 + ways)()
        return 1

    def value(self):
        number = lambda: self.pick([0, 1, 7, 0.5])  # noqa: E731
        argument = lambda: self.pick(self.function.args or [1])  # noqa: E731
        ways = [self.instruction, argument] * 3 + [self.constant, self.global_value, number]
        return self.pick(ways)()

    def metadata(self, depth=0):
        def part():
            nodes = [kept for kept in self.kept if isinstance(kept, ll.Metadata)]
            ways = [lambda: self.pick([None, "branch_weights", *nodes]), self.constant]
            return self.pick(ways + [lambda: self.metadata(depth + 1)] * (depth < 2))()

        return self.pick(
            [
                lambda: self.some(part),
                lambda: data.DILocation(1, 1, part(), part()),
                lambda: data.DILexicalBlock(part()),
                lambda: data.DIDerivedType("DW_TAG_typedef", base_type=part()),
                lambda: data.DISubprogram(unit=part(), type=part(), retained_nodes=part()),
                lambda: self.function.metadata.get("dbg", ()),
            ]
        )()
