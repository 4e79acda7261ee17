"""Describes a front end's source for debuggers."""

__all__: list[str] = []
