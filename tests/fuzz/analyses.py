"""Random questions to the analyses."""

import llforge as ll
from llforge import analysis

TARGETS = [None, None, "aarch64-linux-gnu", "riscv64-linux-gnu", "wasm32", "x86_64-linux-gnu"]
SYMBOLS = ["_ZN1a1bIiEEvT_PS0_", "_RINvCs1_1a1bTlB9_EE", "?b@a@@YAXPEAU1@0@Z"]


def plan_analysis(arguments):
    function, value, at = arguments.function, arguments.value(), arguments.instruction()
    first, second, size = arguments.draw("other"), arguments.draw("other"), arguments.draw("align")
    index, target = arguments.draw("index"), arguments.pick(TARGETS)
    symbol = list(arguments.pick(SYMBOLS))
    symbol[arguments.random.randrange(len(symbol))] = arguments.pick(symbol)

    def loops():
        return [(each.trip_count, each.backedge_count) for each in analysis.loops(function)]

    def evolution():
        formula = analysis.evolution(value)
        assert formula == analysis.evolution(value)
        return repr(formula), hash(formula), getattr(formula, "loop", None)

    return arguments.pick(
        [
            loops,
            evolution,
            lambda: analysis.dominators(function).dominates(first, second),
            lambda: analysis.post_dominators(function).frontier(first),
            lambda: analysis.call_graph(function.module).callees(function),
            lambda: analysis.call_graph(function.module).possible_callees(at),
            lambda: analysis.control_flow(function).to_dot(),
            lambda: (analysis.control_flow(function).edges, analysis.dominators(function).edges),
            lambda: analysis.known_bits(value, at),
            lambda: analysis.value_range(value, at),
            lambda: analysis.alias_analysis(function).alias(value, first, size),
            lambda: analysis.alias_analysis(function).accesses_alias(first, at),
            lambda: analysis.alias_analysis(function).mod_ref(at, value, size),
            lambda: analysis.pointer_base(value),
            lambda: analysis.memory_ssa(function).clobber(at),
            lambda: analysis.dependence(at, first),
            lambda: analysis.block_frequency(function)[first],
            lambda: analysis.cost(at, target),
            lambda: analysis.source_variables(value),
            lambda: analysis.describe_address(value),
            lambda: analysis.describe_address(value, at),
            lambda: ll.demangle("".join(symbol)),
            lambda: [function.instructions[index], function.blocks[index]],
        ]
    )
