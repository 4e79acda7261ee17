"""Tries each transformation at every place in a module, one after the other."""

from collections import Counter
from contextlib import suppress
from functools import partial

import llforge as ll
from llforge import analysis, transform

# Checks after each step take time with the square of a function's size. So larger functions are
# checked this many times, at even distances.
CHECKED_INSTRUCTIONS = 100_000


def defined(module):
    return [f for f in module.functions if not f.is_declaration]


def edges(f):
    for block in list(f.blocks):
        for target in dict.fromkeys(block.successors):
            yield partial(transform.split_edge, block, target)


def simplify_and_replace(inst):
    simpler = transform.simplify(inst)
    if simpler is None:
        raise ll.TransformError("nothing is simpler")
    inst.replace_all_uses_with(simpler)


def duplicate_for_one_edge(block):
    """Tail duplication: one predecessor gets a copy of its own."""
    copies = transform.clone_blocks([block])
    copy = copies[block]
    plain = [each for each in block.predecessors if each.terminator.opcode == "br"]
    source = next((each for each in plain if each not in (block, copy)), None)
    if source is None or source.successors.count(block) != 1 or block in block.successors:
        return
    jump = source.terminator
    jump.operands[list(jump.operands).index(block)] = copy
    for phi in [inst for inst in block.instructions if inst.opcode == "phi"]:
        value = next(value for value, origin in phi.incoming if origin == source)
        copies[phi].add_incoming(value, source)
        phi.remove_incoming(source)
    for inst in list(block.instructions):
        uses = [u for u in inst.uses if u.user.block != block or u.user.opcode == "phi"]
        if uses and inst.type != ll.token:
            variable = transform.SSAUpdater(inst.type)
            variable.define(block, inst)
            variable.define(copy, copies[inst])
            for use in uses:
                use.user.operands[use.operand_index] = variable.value_at(use)


def duplicable(f):
    for block in list(f.blocks):
        # A phi of slots is not a slot, which markers of lifetime need.
        has_slot = any(inst.opcode == "alloca" for inst in block.instructions)
        yield (
            partial(transform.clone_blocks, [block])
            if has_slot
            else partial(duplicate_for_one_edge, block)
        )


def dominated(f):
    """For each block, all that it dominates. The outlined ones go on in their new function."""

    def outline_from(block):
        tree, region = analysis.dominators(block.function), [block]
        for each in region:
            region.extend(tree.children(each))
        transform.outline(region[::-1], "")

    return [partial(outline_from, block) for block in list(f.blocks)[:50]]


def on_loops(change):
    def places(f):
        return [partial(change, loop) for loop in reversed(analysis.loops(f))]

    return places


def on_each(view, change):
    return lambda f: [partial(change, item) for item in view(f)]


def on_whole(change):
    return lambda f: [partial(change, f)]


def own_parameters(f):
    """From the last, as each removal gives a new function."""
    holder = [f]

    def remove(index):
        holder[0] = transform.remove_parameter(holder[0].args[index])

    return [partial(remove, i) for i in reversed(range(len(f.args))) if f.name != "main"]


def extract_and_drop(f, recursive):
    with transform.extract(f.module, [f.name], recursive) as part:
        assert not part.functions[f.name].is_declaration


def copy_elsewhere(f):
    with ll.Module() as into:
        into.triple, into.data_layout = f.module.triple, f.module.data_layout
        copy = transform.copy_function(f, into)
        into.verify()
        assert (copy.name, len(copy.instructions)) == (f.name, len(f.instructions))


def named(places):
    return lambda f: places(f) if f.name else []


PLACES = {
    "split_edge": edges,
    "merge_into_predecessor": on_each(lambda f: f.blocks, transform.merge_into_predecessor),
    "remove_unreachable_blocks": on_whole(transform.remove_unreachable_blocks),
    "clone_blocks, SSAUpdater": duplicable,
    "clone_blocks of loops": on_loops(lambda loop: transform.clone_blocks(loop.blocks)),
    "simplify": on_each(lambda f: f.instructions, simplify_and_replace),
    "remove_dead_code": on_whole(transform.remove_dead_code),
    "demote": on_each(lambda f: [i for i in f.instructions if i.type != ll.void], transform.demote),
    "promote": on_each(lambda f: f.find("alloca"), transform.promote),
    "inline": on_each(lambda f: f.find("call", "invoke", "callbr"), transform.inline),
    "outline of blocks": on_each(lambda f: f.blocks, lambda block: transform.outline([block], "")),
    "outline of loops": on_loops(lambda loop: transform.outline(loop.blocks, "")),
    "outline of subtrees": dominated,
    "add_parameter": on_whole(lambda f: transform.add_parameter(f, ll.i64, 7, "extra")),
    "remove_parameter": own_parameters,
    "unroll": on_loops(lambda loop: transform.unroll(loop, 3)),
    "peel": on_loops(lambda loop: transform.peel(loop, 2)),
    "copy_function": on_whole(copy_elsewhere),
    "extract": named(on_whole(partial(extract_and_drop, recursive=False))),
    "extract, recursive": named(on_whole(partial(extract_and_drop, recursive=True))),
}
READ_ONLY = {"copy_function", "extract", "extract, recursive"}


def state_of(module, f):
    return str(f) if f.is_alive else "", len(module.functions)


def sweep(module, name, thorough=True):
    """Return how often it applied, and how often it refused. A refusal must change nothing."""
    counts = Counter()
    whole_text = str(module) if name in READ_ONLY else None
    for f in defined(module):
        size = len(f.instructions)
        period = size * size // CHECKED_INSTRUCTIONS + 1
        for number, step in enumerate(PLACES[name](f)):
            is_checked = thorough and number % period == 0
            before = state_of(module, f) if is_checked else None
            try:
                with suppress(ll.StaleHandleError):  # An earlier step has taken the place away.
                    step()
                    counts["applied"] += 1
            except ll.TransformError as error:
                is_unchanged = not is_checked or state_of(module, f) == before
                if isinstance(error, ll.VerifyError) or not is_unchanged:
                    raise
                counts["refused"] += 1
    module.verify()
    assert whole_text in (None, str(module))
    return counts
