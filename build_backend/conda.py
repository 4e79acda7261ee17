"""Installs conda-forge packages into the user's cache, once."""

import asyncio
import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import filelock
import platformdirs
import rattler
from rattler import exceptions


class UnavailableError(Exception):
    """conda-forge cannot be reached, or has no such packages for this platform."""


def install(purpose: str, specs: Sequence[str]) -> Path:
    """Return a prefix that holds `specs`. Concurrent callers wait for one installation."""
    # An emulated Python is better served by programs for the real machine.
    subdir = rattler.Subdir(os.environ.get("LLFORGE_CONDA_SUBDIR") or str(rattler.Subdir.current()))
    cache = platformdirs.user_cache_path("llforge", ensure_exists=True)
    digest = hashlib.sha256("\n".join(specs).encode()).hexdigest()[:8]
    prefix = cache / f"{purpose}-{subdir}-{digest}"
    # A prefix cannot be moved once installed, so a marker stands in for an atomic rename.
    complete = prefix / ".complete"
    with filelock.FileLock(f"{prefix}.lock"):
        if not complete.exists():
            print(f"llforge: installing {', '.join(specs)} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_solve_and_install(specs, subdir, prefix, cache / "packages"))
            complete.touch()
    return prefix


async def _solve_and_install(
    specs: Sequence[str], subdir: rattler.Subdir, prefix: Path, downloads: Path
) -> None:
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            platforms=[subdir, "noarch"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            prefix,
            cache_dir=downloads,
            platform=subdir,
            execute_link_scripts=False,
            show_progress=False,
        )
    except (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError) as error:
        raise UnavailableError(str(error)) from error
