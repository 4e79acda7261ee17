"""The runnable corpus lazily, from the cache and as executables."""

import subprocess

import pytest

import llforge as ll
from tests.support.compilers import gcc
from tests.support.corpus import each_file, load_quietly
from tests.support.programs import expected_of, run_in_fork

pytestmark = pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")
each_program = each_file("runnable", slow=["cov-zero-samples"])


def program_in(path):
    module = load_quietly(path, isolate=False)
    module.get("main").linkage = "external"
    return module


@each_program
def test_lazily(path, tmp_path):
    assert run_in_fork(path, tmp_path, "lazy") == expected_of(path)


@each_program
def test_from_the_cache(path, tmp_path):
    assert run_in_fork(path, tmp_path, "cached") == expected_of(path)


@each_program
def test_as_an_executable(path, tmp_path):
    module, program = program_in(path), tmp_path / "program"
    ll.link_executable(module, program, driver=gcc())
    done = subprocess.run([path], executable=program, cwd=tmp_path, input=b"", capture_output=True)
    assert (done.returncode, done.stdout.decode(errors="replace")) == expected_of(path)
