"""Tells PyInstaller what it cannot see for itself. It finds this through an entry point."""

import os


def get_hook_dirs() -> list[str]:
    """Return the folders that hold hooks."""
    return [os.path.dirname(__file__)]
