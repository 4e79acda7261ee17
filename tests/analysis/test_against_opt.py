"""Each analysis, beside what `opt` prints of it."""

import re
from collections import defaultdict

import pytest

import llforge as ll
from tests.support.passes import sample
from tests.support.printers import load_for_opt, printed, sampled_corpus, with_plain_names

PRINTERS = (
    "print<domtree>,print<postdomtree>,print<domfrontier>,print<loops>,print<scalar-evolution>"
)
ALIAS_RESULTS = {"NoAlias": "no", "MayAlias": "may", "PartialAlias": "partial", "MustAlias": "must"}
MOD_REFS = {"NoModRef": "none", "Just Ref": "read", "Just Mod": "write", "Both ModRef": "readwrite"}
MOST_PAIRS = 200_000  # Of instructions; `opt` prints a line for each pair of accesses.


def parents_in_trees(text, title):
    parents = {}
    for tree in re.findall(rf"(?s)Inorder {title} Tree:.*?Roots:", text):
        path = {0: None}
        for depth, name in re.findall(r"(?m)^ *\[(\d+)\] +(?:%(\S+)|<<exit node>>)", tree):
            path[int(depth)] = name or None
            parents[name] = path[int(depth) - 1]
    parents.pop("", None)
    return parents


def check_dominators(functions, text):
    for title, analyse in [
        ("Dominator", ll.analysis.dominators),
        ("PostDominator", ll.analysis.post_dominators),
    ]:
        ours = {
            block.name: getattr(tree.immediate_dominator(block), "name", None)
            for function in functions
            for tree in [analyse(function)]
            for block in function.blocks
            if block in tree
        }
        assert ours == parents_in_trees(text, title)
    frontiers = {
        block.name: {each.name for each in tree.frontier(block)}
        for function in functions
        for tree in [ll.analysis.dominators(function)]
        for block in function.blocks
        if block in tree
    }
    found = re.findall(r"DomFrontier for BB %(\S+) is:(.*)", text)
    assert frontiers == {name: set(re.findall(r"%(\S+)", rest)) for name, rest in found}


def check_loops(functions, text):
    def line(loop):
        marks = {"header": [loop.header], "latch": loop.latches, "exiting": loop.exiting_blocks}
        blocks = (
            f"%{block.name}" + "".join(f"<{mark}>" for mark in marks if block in marks[mark])
            for block in loop.blocks
        )
        return f"at depth {loop.depth} containing: {','.join(blocks)}"

    loops = [loop for function in functions for loop in ll.analysis.loops(function)]
    assert sorted(map(line, loops)) == sorted(re.findall(r"Loop (at depth.*)", text))

    def trips(found):
        constant = found and re.fullmatch(r"i(\d+) (-?\d+|true|false)", found)
        number = constant and int({"true": 1, "false": 0}.get(constant[2], constant[2]))
        return number % 2 ** int(constant[1]) + 1 if constant else None

    exact = dict(
        re.findall(r"Loop %(\S+): (?:<multiple exits> )?backedge-taken count is (.*)", text)
    )
    most = dict(re.findall(r"Loop %(\S+): constant max backedge-taken count is ([^,\n]*)", text))
    for loop in loops:
        name = loop.header.name
        assert (loop.trip_count, loop.max_trip_count) == (
            trips(exact.get(name)),
            trips(most.get(name)),
        )
        if loop.trip_count is None:
            assert (loop.backedge_count is None) == (name not in exact)


def check_ranges(functions, text):
    """Ours are at least as narrow as those of scalar evolution."""
    values = {inst.name: inst for function in functions for inst in function.instructions}
    pattern = r"(?m)^  %(\S+) = .*\n  -->.*? S: \[(-?\d+),(-?\d+)\)"
    for name, least, end in re.findall(pattern, text):
        if isinstance(values[name].type, ll.IntType) and int(least) < int(end):
            ours = ll.analysis.value_range(values[name]).signed
            assert not ours or int(least) <= ours[0] <= ours[-1] < int(end), name


def check_aliases(module, functions):
    if sum(len(function.instructions) ** 2 for function in functions) > MOST_PAIRS:
        return
    text = printed(module, "aa-eval", "-print-all-alias-modref-info", "-evaluate-aa-metadata")
    layout = ll.DataLayout(module.data_layout)
    for function, section in zip(functions, text.split("Function: ")[1:], strict=True):
        aliases = ll.analysis.alias_analysis(function)
        by_text = {str(inst).strip(): inst for inst in function.instructions}
        accessed = {}
        for inst in function.find("load", "store"):
            type, pointer = (
                (inst.type if inst.opcode == "load" else inst.operands[0].type),
                inst.operands[-1],
            )
            if isinstance(type, ll.IntType | ll.PointerType) and getattr(pointer, "name", ""):
                accessed[str(type), pointer.name] = pointer, layout.store_size_of(type)
        place = r"(\w+)\* [%@](\S+)"
        for result, *pair in re.findall(rf"(?m)^  (\w+Alias).*?:\t{place}, {place}$", section):
            first, second = accessed.get(tuple(pair[:2])), accessed.get(tuple(pair[2:]))
            if first and second:
                assert (
                    aliases.alias(first[0], second[0], first[1], second[1]) == ALIAS_RESULTS[result]
                )
        # Where it has metadata, `opt` numbers that otherwise than a lone instruction does.
        for result, load, store in re.findall(
            r"(?m)^  (\w+Alias).*?: +(%.*) <-> +(store [^!\n]*)$", section
        ):
            if load in by_text and store in by_text:
                assert (
                    aliases.accesses_alias(by_text[load], by_text[store]) == ALIAS_RESULTS[result]
                )
        for result, *key, call in re.findall(
            rf"(?m)^  ([\w ]+):  Ptr: {place}\t<->  %(\S+)", section
        ):
            if tuple(key) in accessed:
                assert (
                    aliases.mod_ref(function.instructions[call], *accessed[tuple(key)])
                    == MOD_REFS[result]
                )


def check_calls(module, text):
    theirs = defaultdict(set)
    for name, calls in re.findall(
        r"Call graph node for function: '(.*)'<<.*\n((?:  CS.*\n)*)", text
    ):
        theirs[name] |= set(re.findall(r"calls (?:function '(.*)'|external node)", calls))
    graph = ll.analysis.call_graph(module)
    for function in module.functions:
        if function.name.isascii() and function.name.isprintable() and function.name:
            ours = {callee.name for callee in graph.callees(function)}
            ours |= {""} if graph.calls_unknown(function) else set()
            # To opt, a callee is unknown if it has another type than the call, or is an alias.
            named = {named_callee(call) for call in function.find("call", "invoke", "callbr")}
            expected = theirs[function.name]
            if "" in expected and named - {None} and None not in named:
                expected = expected - {""}
            assert ours == expected | named - {None}


def named_callee(call):
    callee = call.operands[-1]
    while isinstance(callee, ll.Alias):
        callee = callee.aliasee
    return callee.name if isinstance(callee, ll.Function) else None


def check_all(module):
    functions = with_plain_names(module)
    text = printed(module, f"function({PRINTERS}),print-callgraph")
    check_dominators(functions, text)
    check_loops(functions, text)
    check_ranges(functions, text)
    check_calls(module, text)
    check_aliases(module, functions)


@pytest.mark.parametrize("stage", ["raw", "tidy", "rotated", "ir"])
def test_sample(stage):
    check_all(ll.parse(sample(stage)))


@sampled_corpus
def test_corpus(path):
    check_all(load_for_opt(path))
