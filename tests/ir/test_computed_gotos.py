"""A copy of a function must never jump into the original."""

import pytest

import llforge as ll
from llforge import i32
from tests.support.modules import compiled, refused
from tests.support.tools import clang_ir

JUMPS = {
    "constant table": "static void *const t[] = {&&first, &&second}; goto *t[op];",
    "plain table": "static void *t[] = {&&first, &&second}; goto *t[op];",
    "local table": "void *t[] = {&&first, &&second}; goto *t[op];",
    "offsets": "static const int t[] = {0, &&second - &&first}; goto *(&&first + t[op]);",
    "structs": "static const struct { int n; void *to; } t[] = {{1, &&first}, {2, &&second}};"
    "goto *t[op].to;",
    "table of tables": "static void *const a[] = {&&first}, *const b[] = {&&second};"
    "static void *const *const t[] = {a, b}; goto **t[op];",
    "filled at run time": "static void *t[2]; if (!t[0]) t[0] = &&first, t[1] = &&second;"
    "goto *t[op];",
}


def module_with(jump, before=""):
    body = f"{jump} first: return 10; second: return 20;"
    return ll.parse(clang_ir(f"{before} int step(int op) {{ {body} }}", "-O0", "-w"))


def add_one_to_results(function):
    for store in function.find("store"):
        if store.operands[0] in (ll.const(i32, 10), ll.const(i32, 20)):
            store.operands[0] = store.operands[0].signed + 1


@pytest.mark.parametrize("jump", JUMPS.values(), ids=JUMPS)
def test_copy_of_a_function_runs_its_own_blocks(jump):
    module = module_with(jump)
    add_one_to_results(module.functions["step"].clone("copy"))
    jit = compiled(module)
    assert [jit[name](op) for name in ("step", "copy") for op in (0, 1)] == [10, 20, 11, 21]


def test_copy_of_a_module_runs_its_own_blocks():
    with module_with(JUMPS["constant table"]) as original:
        copy = original.clone()
    add_one_to_results(copy.functions["step"])
    assert compiled(copy)["step"](1) == 21


@pytest.mark.parametrize(
    "jump",
    [
        "shared[0] = &&first, shared[1] = &&second; goto *shared[op];",
        "static void *t[] = {&&first, &&second}; patch(t); goto *t[op];",
    ],
)
def test_table_that_others_can_write_is_refused(jump):
    module = module_with(jump, "void *shared[2]; void patch(void **);")
    with refused(module, "would jump into the original"):
        module.functions["step"].clone("copy")
