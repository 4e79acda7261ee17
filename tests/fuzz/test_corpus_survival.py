"""Each valid file of the corpus gets as far as an object just if it does with opt and llc."""

import subprocess

import pytest

import llforge as ll
from tests.support.corpus import each_file, load_quietly
from tests.support.tools import path_of

# llc never ends on these, or needs minutes and gigabytes.
ENDLESS = {
    "llvm-Assembler-align-inst.ll",
    "llvm-Assembler-metadata-function-local.ll",
    "llvm-Assembler-metadata.ll",
    "llvm-Bitcode-function-local-metadata.3.5.bc",
    "llvm-Bitcode-metadata.3.5.bc",
    "llvm-Transforms-Reg2Mem-non-token-test.ll",
}
# llc drops their exception handlers without a word.
MISCOMPILED = {
    "llvm-Feature-OperandBundles-inliner-funclet-wineh.ll",
    "llvm-Feature-exception.ll",
    "llvm-Transforms-ObjCARC-contract-marker-funclet.ll",
}
# llc reads them with the target's layout in place of their own, which makes them invalid.
MISREAD = {"llvm-Bitcode-alloca-addrspace.ll"}


def tools_complaint(module):
    content = module.to_bitcode()
    for tool, *flags in (["opt", "-O2"], ["llc", "-filetype=obj"]):
        command = [path_of(tool), *flags, "-o", "-"]
        done = subprocess.run(command, input=content, capture_output=True, timeout=600)
        if done.returncode:
            return f"{tool}: " + done.stderr.decode(errors="replace")[:300]
        content = done.stdout
    return None


def our_complaint(module, timeout=600):
    try:
        ll.optimize(module, isolate=True, timeout=timeout)
        assert ll.Target(module.triple).emit_object(module, timeout=timeout)
    except (ll.CompileError, ll.VerifyError) as error:
        return str(error)
    return None


@pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")
@each_file("valid", slow=["Halide", "cji.bc"])
def test_is_optimised_and_compiled_if_the_tools_do_it(path):
    module = load_quietly(path, isolate=False)
    if path.name in ENDLESS:
        assert "time limit" in our_complaint(module, timeout=0.5)
    elif path.name in MISCOMPILED:
        assert "would never run" in our_complaint(module)
    elif path.name in MISREAD:
        assert our_complaint(module) is None
    else:
        theirs, ours = tools_complaint(module), our_complaint(module)
        assert (ours is None) == (theirs is None), ours or theirs
