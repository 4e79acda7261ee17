"""Runs jobs of the core in other processes, where a crash of LLVM is only an error."""

from .jobs import limits_for_reading, run, set_option

__all__ = ["limits_for_reading", "run", "set_option"]
