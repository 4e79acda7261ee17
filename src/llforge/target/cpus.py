"""The CPUs and features of each triple, and the checks on those that a user names."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache

from .. import _core
from ..data.arguments import as_tuple
from ..errors import CompileError, suggestion
from ..ir.triples import Triple

_SYSTEMS = ("linux", "windows", "darwin", "macosx", "freebsd", "wasi", "cuda", "amdhsa")
_BARE_WORDS = frozenset({"unknown", "none", "elf", "eabi", "eabihf"})

# The feature without which a CPU cannot run an architecture's code.
_WORD_SIZES = {
    "loongarch32": "32bit",
    "loongarch64": "64bit",
    "mips64": "gp64",
    "mips64el": "gp64",
    "riscv32": "32bit",
    "riscv64": "64bit",
    "x86_64": "64bit",
}


@cache
def host_features() -> tuple[str, ...]:
    """Return every feature that this CPU has or lacks."""
    return tuple(sorted(_core.host_features()))


@lru_cache(maxsize=64)
def catalogue(triple: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the CPUs and the features that LLVM knows for `triple`."""
    return _core.processors_and_features(triple)


@lru_cache(maxsize=64)
def enabled_features(triple: str, cpu: str, features: tuple[str, ...]) -> frozenset[str]:
    """Return the features that are on, with those that the CPU and other features imply."""
    return frozenset(_core.enabled_features(triple, cpu, ",".join(features)))


def check_system(triple: Triple) -> None:
    """Raise if the system is misspelt, which LLVM would take for no system at all."""
    words = set(triple.text.split("-")[1:]) - _BARE_WORDS if triple.system == "unknown" else ()
    for word in words:
        import difflib  # Slow to import.

        if near := difflib.get_close_matches(word, _SYSTEMS, n=1, cutoff=0.75):
            raise CompileError(f"LLVM knows no system {word!r}; did you mean {near[0]!r}?")


def check_cpu(triple: Triple, cpu: str) -> None:
    """Raise unless `cpu` runs code for `triple`."""
    if cpu not in (known := catalogue(triple.text)[0]):
        near = "; Target.host() is this CPU" if cpu == "native" else suggestion(cpu, known)
        raise CompileError(f"{triple.text} has no CPU {cpu!r}{near}")
    needed = _WORD_SIZES.get(triple.architecture)
    if needed and needed not in enabled_features(triple.text, cpu, ()):
        raise CompileError(
            f"the CPU {cpu!r} cannot run code for {triple.text}, as it lacks the feature {needed!r}"
        )


def parse_features(triple: Triple, features: str | Iterable[str]) -> tuple[str, ...]:
    """Return each feature with its sign, or raise if the triple has no such feature."""
    given = features.split(",") if isinstance(features, str) else as_tuple(features, "features")
    signed = tuple(f if f[:1] in "+-" else f"+{f}" for f in (str(f).strip() for f in given) if f)
    known = frozenset(catalogue(triple.text)[1]) if signed else frozenset()
    for feature in signed:
        if feature[1:] not in known:
            near = suggestion(feature[1:], known)
            raise CompileError(f"{triple.text} has no feature {feature[1:]!r}{near}")
    return signed


def without_idle_features(triple: str, cpu: str, features: Iterable[str]) -> tuple[str, ...]:
    """Drop the features that the back end does not know, and those that turn off what is off.

    Of several for one name, the last counts.
    """
    known = catalogue(triple)[1]
    kept: tuple[str, ...] = ()
    latest = {feature[1:]: feature for feature in features}
    for feature in sorted(latest.values(), key=lambda feature: feature[0] == "-"):
        name = feature[1:]
        is_needed = feature[0] == "+" or name in enabled_features(triple, cpu, kept)
        if is_needed and name in known:
            kept += (feature,)
    return kept
