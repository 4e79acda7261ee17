"""Ordinary mistakes, each for a process of its own: `python -m tests.mistakes NAME`."""

from . import analyses, compiling, handles, inputs, internals, processes  # noqa: F401
