"""Runs jobs of the core in other processes, where a crash of LLVM is only an error."""

from .jobs import run, set_option

__all__ = ["run", "set_option"]
