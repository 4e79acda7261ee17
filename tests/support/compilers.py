"""A C compiler that does not come from LLVM."""

import platform
import shutil
from functools import cache

from build_backend import conda


@cache
def gcc():
    """Return the machine's gcc, or else conda-forge's."""
    if found := shutil.which("gcc"):
        return found
    prefix = conda.install("gcc", ["gcc 14.*"])
    return str(prefix / "bin" / f"{platform.machine()}-conda-linux-gnu-gcc")
