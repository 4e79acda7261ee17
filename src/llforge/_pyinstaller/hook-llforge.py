"""A frozen app needs the worker, and the packages that llforge imports when they are first used."""

from PyInstaller.utils.hooks import collect_submodules

from llforge.worker.jobs import PROGRAM

binaries = [(PROGRAM, "llforge")]
hiddenimports = collect_submodules("llforge", lambda name: "_pyinstaller" not in name)
