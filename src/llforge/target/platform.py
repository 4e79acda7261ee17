"""A triple, taken apart further than code that only compares triples needs."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from .. import _core
from ..ir.triples import parse_triple

_APPLE = ("macosx", "ios", "tvos", "watchos", "bridgeos", "driverkit", "xros")

# The back end of each architecture, by how its name starts. The others are named alike.
_FAMILIES = {
    "thumb": "arm",
    "i386": "x86",
    "r600": "amdgcn",
    **{
        start: start
        for start in (
            *("aarch64", "arm", "bpf", "loongarch", "mips", "nvptx"),
            *("powerpc", "riscv", "sparc", "spirv", "wasm", "x86"),
        )
    },
}


class Platform(NamedTuple):
    """The parts of a triple by LLVM's names, and what LLVM itself concludes from them.

    Of `armv7-apple-ios9`, the `spelling` is `armv7`, the `architecture` is `arm`, and the `version`
    is (9, 0). The `family` is the back end, whatever the word size and byte order.
    """

    triple: str
    spelling: str
    architecture: str
    family: str
    vendor: str
    system: str
    version: tuple[int, int] | None
    environment: str
    object_format: str
    emulates_tls: bool
    exception_model: str | None

    @property
    def is_apple(self) -> bool:
        """Whether the system is one of Apple's."""
        return self.system in _APPLE

    @property
    def is_android(self) -> bool:
        """Whether the environment is Android."""
        return self.environment == "android"

    @property
    def is_harmony(self) -> bool:
        """Whether the system is one of OpenHarmony's."""
        return self.environment == "ohos" or self.system == "liteos"

    @property
    def is_musl(self) -> bool:
        """Whether the C library is musl."""
        return self.environment.startswith("musl") or self.is_harmony

    def is_older_than(self, *version: int) -> bool:
        """Whether the triple names a version of its system, and one before this."""
        return self.version is not None and self.version < version

    def is_at_least(self, *version: int) -> bool:
        """Whether the triple names this version of its system, or a later one."""
        return self.version is not None and self.version >= version


@lru_cache(maxsize=256)
def platform_of(triple: str) -> Platform:
    """Raise `CompileError` unless LLVM has a target for `triple`."""
    text, architecture, system, object_format = parse_triple(triple)
    spelling, vendor, release = [*text.split("-"), "", ""][:3]
    family = next((f for start, f in _FAMILIES.items() if architecture.startswith(start)), None)
    environment, emulates_tls, exception_model = _core.triple_details(text)
    return Platform(
        text,
        spelling,
        architecture,
        family or architecture,
        vendor,
        system,
        _version_in(release),
        environment,
        object_format,
        emulates_tls,
        exception_model,
    )


def _version_in(release: str) -> tuple[int, int] | None:
    if not (found := re.search(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?", release)):
        return None
    major, minor = int(found[1]), int(found[2] or 0)
    if release.startswith("darwin"):  # That is the kernel, and this the macOS that has it.
        return (10, major - 4) if major < 20 else (major - 9, 0)
    return major, minor
