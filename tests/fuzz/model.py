"""Makes random calls to the public API, valid or not, and checks what must always hold.

No call may end the process or raise anything but `ll.Error`, and one that raises must leave the
module's text as it was.
"""

import contextlib
import warnings
from functools import cache
from pathlib import Path
from random import Random

from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, rule

import llforge as ll
from tests.fuzz.analyses import plan_analysis
from tests.fuzz.arguments import KINDS, Arguments
from tests.fuzz.front_end import plan_c_call, plan_construct, plan_debug_info, plan_intrinsic
from tests.fuzz.members import plan_member
from tests.fuzz.transformations import plan_transformation

SAMPLE = Path(__file__).with_name("sample.ll")

OVERRIDING = "define i32 @sum(ptr %list, i32 %n) {\n  ret i32 %n\n}"
PATIENCE = 20  # Seconds. LLVM's code generator does not finish with some valid IR.
PIPELINES = ["dce", "simplifycfg", "instcombine", "globaldce", "mem2reg", "default<O1>"]


@cache
def sample_bitcode():
    return ll.parse(SAMPLE.read_bytes()).to_bitcode()


def text_of(module):
    try:
        return str(module)
    except ll.Error as error:
        return str(error)


class World:
    """A module, a builder, and handles that earlier calls gave."""

    def __init__(self):
        self.module = ll.parse(sample_bitcode(), isolate=False)
        self.builder = ll.Builder.before(self.module.functions["sum"].instructions["next"])
        self.kept = [ll.parse(sample_bitcode(), isolate=False).functions["sum"].args[1]]
        self.accepted = self.refused = 0

    def step(self, seed):
        random = Random(seed)
        try:
            arguments = Arguments(random, self.pick_function(random), self.kept)
            plans = [self.plan_build] * 7 + [self.plan_use] * 9 + [self.plan_whole] * 2
            plans += [plan_analysis, plan_transformation] * 2
            call = random.choice([*plans, self.plan_around_steps, self.plan_edge])(arguments)
        except ll.Error:  # Even drawing arguments can meet a stale handle.
            return
        before = text_of(self.module)
        try:
            with warnings.catch_warnings(action="ignore", category=ll.DiagnosticWarning):
                result = call()
        except ll.Error:
            self.refused += 1
            assert text_of(self.module) == before
        else:
            self.accepted += 1
            if isinstance(result, ll.Value | ll.Metadata):
                self.kept = [*self.kept[-20:], result]

    def pick_function(self, random):
        if random.random() < 0.9:
            try:
                return self.builder.function
            except ll.Error:
                pass
        function = random.choice([*self.module.functions] or [None])
        if function is None:
            function = self.module.add_function("", ll.FunctionType(ll.void))
        places = [*function.instructions]
        if places and random.random() < 0.8:
            self.builder.position_before(random.choice(places))
        else:
            self.builder.position_at_end(function.append_block())
        return function

    def plan_build(self, arguments):
        if arguments.random.random() < 0.1:
            return arguments.pick([plan_intrinsic, plan_c_call])(self.builder, arguments)
        if arguments.random.random() < 0.1:
            instruction = getattr(arguments.instruction(), "data", None)
            return lambda: self.builder.emit(instruction)
        return plan_member(self.builder, arguments)

    def plan_use(self, arguments):
        holders = [arguments.instruction] * 5 + [arguments.block, arguments.global_value] * 2
        holders += [
            lambda: arguments.pick(self.kept),
            lambda: self.module,
            lambda: arguments.function,
        ]
        holder = arguments.pick(holders)()
        index, value, node = arguments.draw("index"), arguments.value(), arguments.metadata()
        kind, attribute = arguments.pick(KINDS), arguments.draw("attribute")
        if not isinstance(holder, ll.Value | ll.Metadata | ll.Module):
            holder = self.module
        edits = {
            "operands": lambda: holder.operands.__setitem__(index, value),
            "metadata": lambda: holder.metadata.__setitem__(kind, node),
            "attributes": lambda: holder.attributes.add(attribute),
            "named_metadata": lambda: holder.named_metadata.add("llvm.ident", node),
        }
        part = arguments.pick([*edits] + [None] * 8)
        return (
            edits[part] if part and hasattr(type(holder), part) else plan_member(holder, arguments)
        )

    def plan_edge(self, arguments):
        """Phis and switches are few, and a random block or value is seldom one that they have."""
        found = [inst for f in self.module.functions for inst in f.find("phi", "switch")]
        inst, value = arguments.pick(found or [None]), arguments.value()
        if isinstance(inst, ll.PhiInstruction) and inst.incoming:
            _, block = arguments.pick(inst.incoming)
            return lambda: inst.set_incoming(block, value)
        if isinstance(inst, ll.SwitchInstruction) and inst.cases:
            case, _ = arguments.pick(inst.cases)
            return lambda: inst.remove_case(case)
        return plan_member(inst or self.module, arguments)

    def plan_around_steps(self, arguments):
        """Return what has further steps inside it, and so may fail after it has made changes."""

        def steps(*_):
            for _ in range(arguments.random.randrange(4)):
                self.step(arguments.random.getrandbits(32))

        def python_pass():
            kind = arguments.pick([ll.function_pass, ll.module_pass])
            pipelines = [
                [arguments.pick(PIPELINES), kind(steps), arguments.pick(PIPELINES)],
                ll.passes.Default(1, peephole=ll.function_pass(steps)),
            ]
            ll.optimize(
                arguments.pick([self.module, arguments.function]), arguments.pick(pipelines)
            )

        call = arguments.pick(
            [
                python_pass,
                plan_construct(self.builder, arguments, steps),
                plan_debug_info(self.builder, arguments, steps),
            ]
        )

        def run():
            with contextlib.suppress(ll.Error):
                call()

        return run

    def plan_whole(self, arguments):
        pipeline, function = arguments.pick(PIPELINES), arguments.function
        return arguments.pick(
            [
                self.module.verify,
                lambda: ll.optimize(self.module, pipeline),
                lambda: ll.parse(self.module.to_bitcode()),
                lambda: self.module.link(ll.parse("@text = global i8 0\n@more = global ptr @text")),
                lambda: ll.Module().link(self.module),
                lambda: str(self.module.clone()),
                lambda: ll.Target().emit_object(self.module, timeout=PATIENCE),
                lambda: self.link_in_a_jit(arguments.pick([False, True]), arguments.draw("name")),
                lambda: ll.from_data(ll.from_json(ll.to_json(ll.to_data(self.module)))),
                lambda: ll.optimize(function, pipeline),
                lambda: self.module.link(ll.parse(OVERRIDING)),
            ]
        )

    def link_in_a_jit(self, lazy, name):
        """Random code is not run, and so neither are constructors."""
        with self.module.clone() as copy, ll.JIT(timeout=PATIENCE) as jit:
            if "llvm.global_ctors" in copy.globals:
                copy.globals["llvm.global_ctors"].erase()
            jit.define("personality", 1)
            unit = jit.add(copy, lazy=lazy)
            jit[name]
            unit.remove()


class Model(RuleBasedStateMachine):
    """Each step is one seed, so that Hypothesis shrinks a failure to the few steps that matter."""

    def __init__(self):
        super().__init__()
        self.world = World()

    @rule(seed=strategies.integers(0, 2**32))
    def start_afresh_now_and_then(self, seed):
        """Edits soon make a module invalid, and much of the API takes only valid ones."""
        if seed % 8 == 7:
            self.world = World()

    @rule(seed=strategies.integers(0, 2**32))
    def call(self, seed):
        self.world.step(seed)
