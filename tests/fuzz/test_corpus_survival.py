"""Each valid file of the corpus gets as far as an object just if it does with opt and llc."""

import subprocess

import pytest

import llforge as ll
from tests.support.corpus import each_file, load_quietly
from tests.support.tools import path_of

TIMEOUT = 60


def tools_complaint(module):
    content = module.to_bitcode()
    for tool, *flags in (["opt", "-O2"], ["llc", "-filetype=obj"]):
        command = [path_of(tool), *flags, "-o", "-"]
        done = subprocess.run(command, input=content, capture_output=True, timeout=TIMEOUT)
        if done.returncode:
            return f"{tool}: " + done.stderr.decode(errors="replace")[:300]
        content = done.stdout
    return None


def our_complaint(module):
    try:
        ll.optimize(module, isolate=True, timeout=TIMEOUT)
        ll.Target(module.triple).emit_object(module, timeout=TIMEOUT)
    except ll.CompileError as error:
        return str(error)
    return None


@pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")
@each_file("valid")
def test_is_optimised_and_compiled_if_the_tools_do_it(path):
    module = load_quietly(path, isolate=False)
    theirs, ours = tools_complaint(module), our_complaint(module)
    assert (ours is None) == (theirs is None), ours or theirs
