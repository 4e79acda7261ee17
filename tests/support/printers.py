"""What `opt` prints of its analyses, and modules that are fit to compare with that."""

import subprocess

import pytest

import llforge as ll
from tests.support.corpus import corpus_files, load_quietly
from tests.support.tools import path_of

sampled_corpus = pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.name, marks=[pytest.mark.slow] * (number % 8 > 0))
        for number, path in enumerate([*corpus_files("runnable"), *corpus_files("valid")])
    ],
)


def printed(module, passes, *flags):
    command = [path_of("opt"), "-disable-output", f"-passes={passes}", *flags]
    try:
        source = module.to_bitcode()
        done = subprocess.run(command, input=source, capture_output=True, check=True, timeout=15)
    except subprocess.TimeoutExpired:
        pytest.skip("opt prints shared formulas as trees, which can take for ever")
    return done.stderr.decode(errors="replace")


def with_plain_names(module):
    """Give everything a name that is easy to find in the printers' text."""
    functions = [f for f in module.functions if not f.is_declaration]
    for number, value in enumerate([*functions, *module.globals, *module.aliases]):
        if not value.name.startswith("llvm."):
            value.name = f"renamed.global.{number}"
    for number, function in enumerate(functions):
        function.attributes.discard("optnone")
        for index, value in enumerate([*function.args, *function.blocks, *function.instructions]):
            if value.type != ll.void:
                value.name = f"local.{number}.{index}"
    return functions


def load_for_opt(path):
    module = load_quietly(path)
    if not module.triple:  # Without one, `opt` has no model of costs.
        module.target = ll.Target()
    try:
        ll.optimize(module, [])  # `opt` would choose a layout.
    except ll.CompileError:
        pytest.skip("LLVM has no target for it")
    return module
