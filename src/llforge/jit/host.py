"""The process around JIT code: its CPU, its output and its profiler."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

from ..errors import CompileError
from ..ir.triples import host_triple, parse_triple
from ..target import Target
from ..target.cpus import host_features

# How the features start whose instructions may turn up in any code, with no intrinsic asking.
_USED_UNASKED = (
    "avx",
    "bmi",
    "egpr",
    "f16c",
    "fma",
    "lse",
    "lzcnt",
    "movbe",
    "sse",
    "sve",
    "tbm",
    "xop",
)


def require_runnable(target: Target) -> None:
    """Raise unless this process can run whatever is compiled for `target`."""
    is_own = parse_triple(target.triple).fits(parse_triple(host_triple()))
    if not is_own or target.layout != Target().layout:
        raise CompileError(f"code for {target.triple} cannot run in this {host_triple()} process")
    lacking = {feature[1:] for feature in host_features() if feature.startswith("-")}
    if needed := sorted(
        f for f in lacking & target.enabled_features if f.startswith(_USED_UNASKED)
    ):
        raise CompileError(
            f"this CPU cannot run code for the target, as it lacks {', '.join(needed)}"
        )


def flush_output() -> None:
    """Write out what Python has printed, so that what C prints comes after it."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except (AttributeError, ValueError, OSError):
        return


def tell_perf(functions: Iterable[tuple[str, int, int]]) -> None:
    """Add names, with their addresses and sizes, to the file in which `perf` looks for them."""
    lines = "".join(
        f"{start:x} {size:x} {' '.join(name.split())}\n" for name, start, size in functions
    )
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
    with (
        suppress(OSError),
        open(os.open(f"/tmp/perf-{os.getpid()}.map", flags, 0o600), "ab") as file,
    ):
        file.write(lines.encode(errors="replace"))
