"""Each valid file of the corpus gets as far as an object just if it does with opt and llc."""

import subprocess

import llforge as ll
from tests.support.tools import path_of

TIMEOUT = 60


def tools_complaint(module):
    content = module.to_bitcode()
    target = ll.Target(module.triple)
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
