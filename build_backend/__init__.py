"""The PEP 517 backend: gets hold of LLVM, then hands over to scikit-build-core."""

from scikit_build_core import build as _scikit_build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

from . import toolchain

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = dict[str, list[str] | str]


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build a wheel with LLVM linked in."""
    settings = _with_toolchain(config_settings)
    return _scikit_build.build_wheel(wheel_directory, settings, metadata_directory)


def build_editable(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the core for an editable installation."""
    settings = _with_toolchain(config_settings)
    return _scikit_build.build_editable(wheel_directory, settings, metadata_directory)


def _with_toolchain(settings: Settings | None) -> Settings:
    try:
        definitions = toolchain.find().cmake_definitions()
    except toolchain.ToolchainError as error:
        raise SystemExit(f"error: {error}") from None
    ours: Settings = {f"cmake.define.{name}": value for name, value in definitions.items()}
    return ours | (settings or {})
