"""clang's flags for profile-guided optimisation."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from ..data import ArrayType, ConstantData, i8
from ..errors import FileError
from ..ir import GlobalVariable, Module
from ..ir.files import unwritable
from ..target.instrumented import FILE_NAME
from .arguments import Parser, UsageError

if TYPE_CHECKING:
    from ..passes import Default, Profile

_DEFAULT_FILE = "default.profdata"


def add_arguments(parser: Parser) -> None:
    """Add the flags for `profile_generate` and `profile_use`."""
    for flag, dest, metavar, text in (
        ("-fprofile-generate", "profile_generate", "DIRECTORY", "count what the program does"),
        ("-fprofile-use", "profile_use", "PATH", f"optimise by a profile, or by {_DEFAULT_FILE}"),
    ):
        parser.add_argument(flag, dest=dest, nargs="?", const="", metavar=metavar, help=text)


def standard_pipeline(level: str | None, options: argparse.Namespace) -> Default | None:
    """Return the pipeline of `-O`, if the flags give it a part in profiling."""
    generate, use = options.profile_generate, options.profile_use
    if generate is None and use is None:
        return None
    if generate is not None and use is not None:
        raise UsageError("-fprofile-generate and -fprofile-use do not go together")
    from ..passes import Default
    from ..passes.standard import as_level

    if use == "" or (use and os.path.isdir(use)):
        use = os.path.join(use, _DEFAULT_FILE)
    return Default(as_level(level or 0), profile_generate=use is None, profile_use=use)


def set_directory(module: Module, directory: str) -> None:
    """Tell clang's runtime where an instrumented module's program is to write its profile."""
    if not isinstance(old := module.get(FILE_NAME), GlobalVariable):
        return
    linkage, visibility, comdat = old.linkage, old.visibility, old.comdat
    old.erase()
    path = os.fsencode(os.path.join(directory, "default_%m.profraw")) + b"\0"
    text = ConstantData(ArrayType(i8, len(path)), path)
    new = module.add_global(FILE_NAME, text.type, text, linkage=linkage, constant=True)
    new.visibility, new.comdat = visibility, comdat


def prepare_directory(directory: str) -> str:
    """Return the file for a run's counts. Raise now if they could not be added to it."""
    from ..passes import Profile

    path = os.path.abspath(os.path.join(directory, _DEFAULT_FILE))  # The program may move.
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except OSError as error:
        raise unwritable(path, error) from None
    if not os.access(os.path.dirname(path), os.W_OK):
        raise FileError(f"cannot write {path}: its directory is read-only")
    if os.path.exists(path):
        Profile.load(path)
    return path


def add_to_file(profile: Profile, path: str) -> None:
    """Runs add up, as those of clang's programs do, also if they end at the same time."""
    import fcntl

    try:
        directory = os.open(os.path.dirname(path), os.O_RDONLY)
    except OSError as error:
        raise unwritable(path, error) from None
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        (profile.merge(profile.load(path)) if os.path.exists(path) else profile).save(path)
    finally:
        os.close(directory)
