"""Modules that start as data, written in the form that `to_data` gives."""

import pickle
import random
from itertools import count

import pytest

import llforge as ll
from llforge import data as d
from llforge import f32, f64, i1, i8, i32, i64, ptr
from tests.support.round_trip import assert_same

INTEGERS = [i1, i8, i32, i64, ll.IntType(37), ll.IntType(200)]
SCALARS = [*INTEGERS, ll.f16, f32, f64, ll.f128, ptr]
PAIR = ll.StructType(None, name="pair")
NOTE = "note"


class Generator(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.serial = count()

    def flag(self):
        return self.random() < 0.5

    def text(self):
        return "".join(self.choices('ab9._ "\\%é\udcff\n€', k=self.randrange(1, 5)))

    def name(self):
        return f"{self.text()}#{next(self.serial)}"

    def constant(self, type):
        if self.random() < 0.1:
            return self.choice([d.Poison, d.Undef])(type)
        if type == ptr:
            return self.choice([d.Null(ptr), *map(d.Global, self.symbols)])
        make = d.ConstantInt if type in INTEGERS else d.ConstantFloat
        return make(type, self.getrandbits(type.bits))

    def variable(self, name):
        types = self.choices(SCALARS, k=self.randrange(3))
        # The last field keeps LLVM from folding the whole into one zero or undef.
        struct = ll.StructType([*types, i8], packed=self.flag())
        value = d.ConstantAggregate(struct, [*map(self.constant, types), ll.const(i8, 1)])
        return d.GlobalVariable(
            name,
            struct,
            value,
            is_constant=self.flag(),
            linkage=self.choice(["external", "internal", "weak_odr"]),
            unnamed_addr=self.flag(),
            section=self.choice(["", self.text()]),
            align=self.choice([None, 1 << self.randrange(12)]),
            attributes=[ll.StringAttribute(self.text(), self.text())],
        )

    def instruction(self, values, name):
        """Return an instruction over `values`, which are by type, and the type of its result."""

        def use(type):
            return self.choice([*values.get(type, ()), self.constant(type)])

        integer, real, any = self.choice(INTEGERS), self.choice([f32, f64]), self.choice(SCALARS)
        wrapping = self.choice([d.Add, d.Sub, d.Mul, d.Shl])
        fast = self.sample(["nnan", "ninf", "nsz", "reassoc"], self.randrange(3))
        predicate = self.choice(list(ll.IntPredicate))
        instruction, type = self.choice(
            [
                (wrapping(use(integer), use(integer), self.flag(), self.flag()), integer),
                (d.AShr(use(integer), use(integer), exact=self.flag()), integer),
                (d.FDiv(use(real), use(real), fast), real),
                (d.ICmp(predicate, use(integer), use(integer), self.flag()), i1),
                (d.Select(use(i1), use(any), use(any)), any),
                (d.Freeze(use(any)), any),
                (d.UIToFP(use(integer), real, nneg=self.flag()), real),
                (d.PtrToInt(use(ptr), integer), integer),
                (d.Load(any, use(ptr), self.flag(), 1 << self.randrange(5)), any),
                (d.AtomicRMW("nand", use(ptr), use(i32), align=4, sync_scope=self.text()), i32),
                (d.GetElementPtr(PAIR, use(ptr), [use(i64), ll.const(i32, 1)]), ptr),
                (d.Call(use(ptr), [use(real)], ll.FunctionType(any, [real]), "fastcc"), any),
            ]
        )
        metadata = {NOTE: d.MetadataRef(0)} if self.flag() else {}
        return instruction.replace(name=name, metadata=metadata), type

    def function(self, name):
        """Each block dominates the next, but they are listed in any order."""
        params = [d.Parameter(t, self.name()) for t in self.choices(SCALARS, k=self.randrange(4))]
        values = {param.type: [d.Local(param.name)] for param in params}
        labels = [d.Local(self.name()) for _ in range(self.randrange(1, 6))]
        blocks = []
        for index, label in enumerate(labels):
            loops = 0 < index < len(labels) - 1 and self.flag()
            code, phi = [], self.name()
            if loops:
                values.setdefault(i32, []).append(d.Local(phi))
            for _ in range(self.randrange(8)):
                instruction, type = self.instruction(values, self.name())
                values.setdefault(type, []).append(d.Local(instruction.name))
                code.append(instruction)
            if loops:
                edges = [(self.constant(i32), labels[index - 1]), (values[i32][-1], label)]
                end = d.Br(label, self.constant(i1), labels[index + 1])
                code = [d.Phi(i32, edges, name=phi), *code, end]
            elif label == labels[-1]:
                code.append(d.Ret(self.choice([*values.get(i64, ()), self.constant(i64)])))
            else:
                code.append(d.Br(labels[index + 1]))
            blocks.append(d.Block(label.name, code))
        blocks[1:] = self.sample(blocks[1:], len(blocks) - 1)
        return d.Function(name, i64, params, blocks, vararg=self.flag(), attributes=["nounwind"])

    def table(self):
        """A graph with cycles, in which each node is first mentioned by the one before it."""
        size = self.randrange(1, 12)
        for id in range(size):
            following = [d.MetadataRef(id + 1)] * (id + 1 < size)
            earlier = [d.MetadataRef(self.randrange(id)) for _ in range(id and self.randrange(3))]
            operands = [self.name(), None, self.constant(self.choice(SCALARS))]
            yield d.MetadataNode(id, [*following, *earlier, *operands], distinct=self.flag())

    def module(self):
        variables = [self.name() for _ in range(self.randrange(4))]
        functions = [self.name() for _ in range(self.randrange(1, 4))]
        self.symbols = variables + functions
        return d.Module(
            functions=list(map(self.function, functions)),
            globals=[*map(self.variable, variables), d.GlobalVariable("pair", PAIR)],
            structs=[ll.StructType(self.choices(SCALARS, k=2), name=PAIR.name)],
            metadata=list(self.table()),
            named_metadata={self.name(): [d.MetadataRef(0)]},
            name=self.text(),
            source_filename=self.text(),
            triple="",
            data_layout="",
        )


@pytest.mark.parametrize("seed", range(150))
def test_random_module_survives_llvm_json_and_pickle(seed):
    module = Generator(seed).module()
    live = ll.from_data(module)
    assert_same(ll.to_data(live), module)
    assert_same(ll.from_json(ll.to_json(module)), module)
    assert_same(pickle.loads(pickle.dumps(module)), module)
    assert_same(eval(repr(module), dict(vars(d))), module)
