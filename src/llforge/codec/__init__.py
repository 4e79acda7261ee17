"""Whole modules as plain data, and as JSON."""

__all__: list[str] = []
