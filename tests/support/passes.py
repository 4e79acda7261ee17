"""Samples for passes to work on, and `opt` to compare with."""

from functools import cache
from pathlib import Path

import llforge as ll
from tests.support.corpus import comparable
from tests.support.tools import clang_ir, run_tool

SAMPLES = Path(__file__).parents[1] / "passes"

UNOPTIMISED = ("-O2", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names")
_STAGES = {
    "ssa": ("raw", "mem2reg"),
    "tidy": ("raw", "sroa,simplifycfg,instcombine<no-verify-fixpoint>"),
    "rotated": ("tidy", "function(loop(loop-rotate),loop-mssa(licm),loop(indvars),simplifycfg)"),
    "debug, dead": ("debug", "internalize,globaldce"),
}


def opt(source, passes, *flags):
    """Return the text that `opt` makes of `source`."""
    # Otherwise it makes types distinct as it reads them, which is no pass's doing.
    flags = ("-disable-debug-info-type-map", *flags)
    return run_tool("opt", "-S", f"-passes={passes}", *flags, stdin=source).decode()


def c_module(source, *flags):
    """Return C as clang hands it to the optimiser."""
    return ll.parse(clang_ir(source, *UNOPTIMISED, *flags))


@cache
def sample(stage):
    """Return bitcode: of sample.ll for "ir", or else of sample.c at some stage of optimisation."""
    if stage == "ir":
        text = (SAMPLES / "sample.ll").read_text()
    elif stage in _STAGES:
        text = opt(sample(_STAGES[stage][0]), _STAGES[stage][1])
    else:
        flags = ["-g"] if stage == "debug" else []
        text = clang_ir((SAMPLES / "sample.c").read_text(), *UNOPTIMISED, *flags)
    return ll.parse(text).to_bitcode()


def optimised(source, *passes, **options):
    """Return the text that llforge makes of `source`, fit for comparing."""
    module = ll.parse(source, name="<stdin>", isolate=False)
    ll.optimize(module, *passes, **options)
    return comparable(module)
