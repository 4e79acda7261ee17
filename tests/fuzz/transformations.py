"""Random calls of `ll.transform`, which must also keep a valid module valid."""

import llforge as ll
from llforge import transform


def is_valid(module):
    try:
        module.verify()
    except ll.VerifyError:
        return False
    return True


def plan_transformation(arguments):
    function, pick = arguments.function, arguments.pick
    module, block = function.module, arguments.draw("block")
    blocks, inst = [block, *arguments.some(arguments.block)], arguments.draw("instruction")
    type, value, name = (arguments.draw(each) for each in ("type", "value", "name"))
    count = pick([0, 1, 2, 3, 40, -1, 2**40, None])

    def loop():
        return pick([*ll.analysis.loops(function)] or [None])

    def successor():
        return pick([*getattr(block, "successors", ()), arguments.block()])

    def call():
        return pick([*function.find("call", "invoke"), inst])

    def copy_into_another():
        with ll.Module(context=pick([None, module.context])) as into:
            into.triple, into.data_layout = module.triple, module.data_layout
            transform.copy_function(function, into)
            into.verify()

    def copy_from_another():
        source = ll.parse("@text = external global i8  define ptr @x() { ret ptr @text }")
        return transform.copy_function(source.functions[0], module)

    def update():
        variable = transform.SSAUpdater(pick([type, ll.i32]))
        for each in blocks:
            variable.define(each, pick([value, 1, 2]))
        return variable.value_at(pick([inst, *getattr(inst, "uses", ())]))

    change = pick(
        [
            lambda: transform.split_edge(block, successor()),
            lambda: transform.merge_into_predecessor(block),
            lambda: transform.remove_unreachable_blocks(function),
            lambda: transform.clone_blocks(blocks),
            lambda: transform.simplify(inst),
            lambda: transform.remove_dead_code(function),
            lambda: transform.demote(inst),
            lambda: transform.promote(pick([function, inst, [*function.find("alloca")]])),
            lambda: transform.inline(call()),
            lambda: transform.outline(blocks, name),
            lambda: transform.add_parameter(function, type, pick([value, lambda _: value]), name),
            lambda: transform.remove_parameter(pick([*function.args, value])),
            lambda: transform.unroll(loop(), count),
            lambda: transform.peel(loop(), count),
            lambda: transform.extract(module, [function.name, name], pick([False, True])).close(),
            lambda: transform.extract(module, arguments.global_value().name, True).close(),
            copy_into_another,
            copy_from_another,
            update,
        ]
    )

    def run():
        was_valid = is_valid(module)
        result = change()
        # The updater takes the user's word that a definition is available.
        assert is_valid(module) or not was_valid or change is update
        return result

    return run
