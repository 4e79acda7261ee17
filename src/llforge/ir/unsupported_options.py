"""The options that work in `opt` or `llc` but not in a library, and what to use instead."""

from __future__ import annotations

_REASONS = {
    # The library has these, and would take them in silence or to the harm of its process.
    (
        "stats",
        "stats-json",
    ): "a release build of LLVM keeps no statistics; use optimize(remarks=True)",
    ("print-pipeline-passes",): "only opt acts on it; use Pipeline.expand()",
    ("print-options", "print-all-options"): "only LLVM's programs act on it; run opt with it",
    ("print-on-crash", "print-on-crash-path", "crash-diagnostics-dir", "disable-symbolication"): (
        "it needs LLVM's signal handlers in place of Python's; set print-before-all, or bisect "
        "with opt-bisect-limit and optimize(isolate=True)"
    ),
    ("print-debug-counter",): "it prints only at exit; use print-debug-counter-queries",
    ("debug-counter-break-on-last",): "it ends the process; use print-debug-counter-queries",
    ("verify-analysis-invalidation",): (
        "it follows one set of analyses, and a pipeline here may have several; run opt with it"
    ),
    ("exec-on-ir-change",): "LLVM keeps the first program for good; use optimize(changes=True)",
    ("print-changed-diff-path", "print-changed-dot-path"): (
        "LLVM keeps the first program for good; put yours on the PATH"
    ),
    ("remarks-section",): "it needs a file of remarks; use optimize(remarks=True)",
    # These belong to the programs, or to a build of LLVM with assertions.
    ("debug", "debug-only"): "a release build of LLVM has no debug output; set print-changed",
    ("verify-each",): "it is opt's own; put the pass 'verify' wherever the IR is to be checked",
    ("debugify-each", "enable-debugify"): "it is opt's own; use passes.Debugify()",
    ("debug-pass-manager",): "it is opt's own; set print-pass-numbers",
    ("time-trace", "time-trace-file"): "it is opt's own; use optimize(timings=True)",
    ("pass-remarks-output", "pass-remarks-filter"): "it is opt's own; use optimize(remarks=True)",
    ("disable-loop-unrolling",): "it is opt's own; use passes.Default(unroll_loops=False)",
    ("disable-simplify-libcalls", "disable-builtin", "vector-library"): (
        "it is opt's own; use optimize(library_info=LibraryInfo(...))"
    ),
    (
        "passes",
        "O0",
        "O1",
        "O2",
        "O3",
        "Os",
        "Oz",
    ): "it is opt's own; give optimize passes or a level",
    ("mtriple", "march", "mcpu", "mattr"): "it belongs to opt and llc; use a Target",
}


def why_unsupported(name: str) -> str | None:
    """Return why llforge cannot honour the option, or None if it can."""
    return next((reason for names, reason in _REASONS.items() if name in names), None)
