"""The runnable corpus, linked and run in a root that has no compiler and no development files."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import msgspec
import pytest

import llforge as ll
from llforge import _core
from llforge.worker.jobs import PROGRAM
from tests.support.corpus import corpus_files
from tests.support.machine import needs_elf, not_emulated
from tests.support.programs import expected_of

pytestmark = [needs_elf, not_emulated("the root would need the emulator")]

RUNTIME = ["libm.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libatomic.so.1"]
# Binds its arguments, up to "--", into the root at their own paths.
ENTER = """
root=$1; shift
while [ "$1" != -- ]; do mount --bind "$1" "$root$1" || exit; shift; done
shift; exec chroot "$root" "$@"
"""
INSIDE = """
import json, os, shutil, subprocess, sys, warnings
sys.path.append("/site")
import llforge as ll
assert not shutil.which("cc") and "CC" not in os.environ
warnings.simplefilter("ignore")
os.chdir("/tmp")
for path in sys.argv[1:]:
    module = ll.load(path, isolate=False)
    module.get("main").linkage = "external"
    ll.link_executable(module, "program")
    done = subprocess.run([path], executable="./program", input=b"", capture_output=True)
    print(json.dumps([done.returncode, done.stdout.decode(errors="replace")]))
"""


def libraries_of(*files):
    listing = subprocess.run(["ldd", *files], capture_output=True, text=True, check=False).stdout
    return set(re.findall(r"(/\S+) \(0x", listing))


def run_in_bare_root(root, programs):
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.call([*unshare, "true"]):
        pytest.skip("may not make a namespace")
    python = os.path.realpath(sys.executable)
    standard = Path(sysconfig.get_path("stdlib"))
    files = {python, *libraries_of(python, _core.__file__, *standard.glob("lib-dynload/*.so"))}
    system = Path(next(iter(libraries_of(PROGRAM) & {f for f in files if "/libc.so" in f}))).parent
    files |= {str(system / name) for name in RUNTIME if (system / name).exists()}
    packages = {Path(package.__file__).parent for package in (ll, _core, msgspec)}
    folders = [standard, *packages, programs[0].parent]
    for folder in [*folders, Path("/tmp"), Path("/site"), Path("/dev")]:
        (root / folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
    for file in [*files, os.devnull]:
        (place := Path(f"{root}{file}")).parent.mkdir(parents=True, exist_ok=True)
        place.touch()
    # An editable installation keeps the core apart from the Python files.
    for package in packages:
        (root / "site" / package.name).mkdir(exist_ok=True)
        for entry in package.iterdir():
            if not (link := root / "site" / package.name / entry.name).is_symlink():
                link.symlink_to(entry)

    command = [*unshare, "sh", "-c", ENTER, "sh", root, *folders, *files, os.devnull, "--"]
    command += [python, "-I", "-S", "-B", "-c", INSIDE, *programs]
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [tuple(json.loads(line)) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("stride", [40, pytest.param(1, marks=pytest.mark.slow)])
def test_the_corpus_links_and_runs(stride, tmp_path):
    if not (programs := corpus_files("runnable")[::stride]):
        pytest.skip("needs the corpus")
    outcomes = zip(programs, run_in_bare_root(tmp_path, programs), strict=True)
    assert [path.name for path, outcome in outcomes if outcome != expected_of(path)] == []
