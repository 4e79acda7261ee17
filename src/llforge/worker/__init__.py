"""Runs jobs of the core in other processes, where a crash of LLVM is only an error."""

from .jobs import job, limits_for_reading, run, set_option

__all__ = ["job", "limits_for_reading", "run", "set_option"]
