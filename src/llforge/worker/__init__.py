"""Runs jobs of the core in other processes, where a crash of LLVM is only an error."""

from .jobs import Job, Limits, limits_for_reading, run, run_all, set_option, start_early

__all__ = ["Job", "Limits", "limits_for_reading", "run", "run_all", "set_option", "start_early"]
