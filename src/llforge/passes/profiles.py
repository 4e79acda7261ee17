"""Profiles: how often each part of a program has run."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Self

from .. import _core, worker
from ..errors import (
    Diagnostic,
    Error,
    FileError,
    OperandError,
    ParseError,
    counted,
    describe,
    with_os_error,
)
from ..ir.files import StrPath, as_path, write_file

__all__ = ["Profile"]


class Profile:
    """How often each branch of a program was taken, and what its indirect calls reached.

    One comes from `JIT.profile` or from `Profile.load`, and goes to `Default(profile_use=...)`.
    It is immutable, and can be compared and pickled.

    Examples:
        >>> m = ll.parse("define i32 @f() { ret i32 7 }")
        >>> jit = ll.JIT()
        >>> unit = jit.add(m, optimize=ll.passes.Default(2, profile_generate=True))
        >>> [jit["f"]() for _ in range(3)]
        [7, 7, 7]
        >>> result = ll.optimize(m, ll.passes.Default(2, profile_use=jit.profile()))
        >>> '"function_entry_count", i64 3' in str(m)
        True
    """

    __slots__ = ("_content", "_digest")

    _content: bytes
    """In the indexed format, as the core has written it. So LLVM can read it in this process."""
    _digest: str

    def __init__(self) -> None:
        raise OperandError("a Profile comes from jit.profile() or Profile.load(path)")

    @classmethod
    def _of(cls, content: bytes) -> Self:
        import hashlib  # Slow to import.

        profile = cls.__new__(cls)
        profile._content, profile._digest = content, hashlib.sha256(content).hexdigest()
        return profile

    @classmethod
    def _of_counts(cls, functions: Iterable[_core.FunctionCounts]) -> Self:
        return cls._of(_core.WriteProfile(functions=tuple(functions)).run_here())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a `.profdata` file, a `.profraw` file of LLVM 22, or `llvm-profdata`'s text.

        Raises `FileError` if the file cannot be read, and `ParseError` if it is damaged or of
        another kind, such as a sample profile or one from `-fprofile-instr-generate`.
        """
        name = as_path(path)
        try:
            if os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name)):
                raise FileError(f"cannot read the profile {name}: it is not a regular file")
            with open(name, "rb") as file:
                content = file.read()
        except FileError:
            raise
        except OSError as error:
            unreadable = FileError(f"cannot read the profile {name}: {error.strerror}")
            raise with_os_error(unreadable, error, name) from None
        return cls._of(_sound_copy(content, name))

    def save(self, path: StrPath) -> None:
        """Write it in `llvm-profdata`'s indexed format, which clang's `-fprofile-use=` takes.

        If that fails, an older file stays as it was.
        """
        write_file(path, self._content)

    def merge(self, *others: Profile) -> Profile:
        """Return the sum of this profile and `others`, as `llvm-profdata merge` would."""
        for other in others:
            if not isinstance(other, Profile):
                raise OperandError(f"expected a Profile, not {describe(other)}")
        job = _core.MergeProfiles(contents=tuple(each._content for each in (self, *others)))
        try:
            return self._of(job.run_here())
        except Error as error:
            raise OperandError(f"cannot merge these profiles: {error.message}") from None

    @property
    def functions(self) -> tuple[str, ...]:
        """The names of the functions in it, sorted. An internal one is `source_filename;name`."""
        return tuple(sorted(set(_core.profiled_functions(self._content))))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Profile) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._content,)

    def __repr__(self) -> str:
        return f"<Profile of {counted(len(self.functions), 'function')}>"


def _restore(content: bytes) -> Profile:
    """Every stored pickle calls this. A later LLVM reads the format of an earlier one."""
    return Profile._of(_sound_copy(content, "<pickle>"))


def _sound_copy(content: bytes, name: str) -> bytes:
    """Have a worker read a profile and write it again, since damage can crash LLVM's readers."""
    try:
        return worker.run(
            _core.MergeProfiles(contents=(content,)),
            failure=ParseError,
            doing="reading it",
            limits=worker.limits_for_reading(content, isolate=True),
        )
    except Error as error:
        cause = f"it is damaged; {error}" if isinstance(error, ParseError) else error.message
        message = f"cannot use this profile: {cause}"
        raise ParseError(message, [Diagnostic("error", message, name)]) from None
