"""Calls to and from C."""

__all__: list[str] = []
