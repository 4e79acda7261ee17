"""Makes random calls to the public API, valid or not, and checks what must always hold.

No call may end the process or raise anything but `ll.Error`, and one that raises must leave the
module's text as it was.
"""

import inspect
import warnings
from functools import cache
from pathlib import Path
from random import Random

from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, rule

import llforge as ll
from tests.fuzz.arguments import KINDS, Arguments

SAMPLE = Path(__file__).with_name("sample.ll")

# These touch files, or would end the run too early for it to find anything.
LEFT_OUT = {"save", "close", "context", "target"}
PIPELINES = ["dce", "simplifycfg", "instcombine", "globaldce", "mem2reg", "default<O1>"]


@cache
def sample_bitcode():
    return ll.parse(SAMPLE.read_bytes()).to_bitcode()


@cache
def public_names(cls):
    return [name for name in dir(cls) if not name.startswith("_") and name not in LEFT_OUT]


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
            call = random.choice([self.plan_build] * 4 + [self.plan_use] * 5 + [self.plan_whole])(
                arguments
            )
        except (
            ll.Error,
            AttributeError,
        ):  # Even drawing arguments can meet a stale handle or junk.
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
            instruction = arguments.instruction().data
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

    def plan_whole(self, arguments):
        pipeline, function = arguments.pick(PIPELINES), arguments.function
        first, second = arguments.draw("other"), arguments.draw("other")
        return arguments.pick(
            [
                self.module.verify,
                lambda: ll.optimize(self.module, pipeline),
                lambda: ll.parse(self.module.to_bitcode()),
                lambda: self.module.link(ll.parse("@text = global i8 0\n@more = global ptr @text")),
                lambda: ll.Module().link(self.module),
                lambda: str(self.module.clone()),
                lambda: ll.Target().emit_object(self.module),
                lambda: self.link_in_a_jit(arguments.pick([False, True]), arguments.draw("name")),
                lambda: ll.from_data(ll.from_json(ll.to_json(ll.to_data(self.module)))),
                lambda: ll.analysis.dominators(function).dominates(first, second),
                lambda: repr(list(ll.analysis.loops(function))),
                lambda: ll.analysis.call_graph(self.module).callees(function),
            ]
        )

    def link_in_a_jit(self, lazy, name):
        """Random code is not run, and so neither are constructors."""
        with self.module.clone() as copy, ll.JIT() as jit:
            if "llvm.global_ctors" in copy.globals:
                copy.globals["llvm.global_ctors"].erase()
            jit.define("personality", 1)
            unit = jit.add(copy, lazy=lazy)
            jit[name]
            unit.remove()


def plan_member(holder, arguments):
    """Return a call that reads, sets or calls one of the holder's public members."""
    name = arguments.pick(public_names(type(holder)))
    member = inspect.getattr_static(holder, name)
    if not inspect.isfunction(member):
        if getattr(member, "fset", hasattr(member, "__set__")) and arguments.random.random() < 0.6:
            value = arguments.draw(name)
            return lambda: setattr(holder, name, value)
        return lambda: repr(getattr(holder, name))

    positional, keywords = [], {}
    for parameter in list(inspect.signature(member).parameters.values())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            setting = arguments.pick(["nsw", "align", "ordering", "predicate", "tail", "fast_math"])
            keywords[setting] = arguments.draw(setting, False)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.KEYWORD_ONLY:
            positional.append(arguments.draw(parameter.name))
        elif parameter.default is parameter.empty or arguments.random.random() < 0.2:
            keywords[parameter.name] = arguments.draw(parameter.name, parameter.default)
    return lambda: getattr(holder, name)(*positional, **keywords)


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
