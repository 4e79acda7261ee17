"""A frozen app needs the worker, and the packages that llforge imports when they are first used."""

from PyInstaller.utils.hooks import collect_submodules

from llforge import _core
from llforge.worker.jobs import PROGRAM

# In an editable installation, PyInstaller does not find the core by itself.
binaries = [(PROGRAM, "llforge"), (_core.__file__, "llforge")]
hiddenimports = collect_submodules("llforge", lambda name: "_pyinstaller" not in name)

# Only an app that imports NumPy itself has a use for ufuncs.
excludedimports = ["numpy"]
