"""Executables and shared libraries."""

from .programs import link_executable, link_shared

__all__ = ["link_executable", "link_shared"]
