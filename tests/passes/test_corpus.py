import json

import pytest

import llforge as ll
from tests.support.corpus import comparable, corpus_files, each_file, load_quietly
from tests.support.passes import opt
from tests.support.tools import run_llforge

pytestmark = pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")

LEVELS = ["O0", "O1", "O2", "O3", "Os", "Oz"]
KINDS = ["lto", "lto-pre-link", "thinlto", "thinlto-pre-link"]


def assert_like_opt(path, pipelines):
    module = load_quietly(path)
    ll.optimize(module, [])  # Gives it the target, which `opt` is to see too.
    source = module.to_bitcode()
    for pipeline in pipelines:
        module = ll.parse(source, isolate=False)
        ll.optimize(module, pipeline)
        assert comparable(module) == comparable(opt(source, pipeline)), pipeline


@each_file("runnable")
def test_o2_gives_what_opt_gives(path):
    assert_like_opt(path, ["default<O2>"])


@pytest.mark.slow
@each_file("runnable")
def test_all_standard_pipelines_give_what_opt_gives(path):
    others = [f"default<{level}>" for level in LEVELS if level != "O2"]
    assert_like_opt(path, others + [f"{kind}<O2>" for kind in KINDS])


@each_file(
    "runnable",
    slow=[path.name for n, path in enumerate(corpus_files("runnable")) if n % 4]
    + ["cov-zero-samples"],
)
def test_program_gives_its_expected_output_after_o3(path, tmp_path):
    if "print-shift" in path.name:
        pytest.skip("its shift is undefined")
    module = load_quietly(path)
    ll.optimize(module, level=3)
    module.save(tmp_path / "program.bc")
    done = run_llforge("run", "program.bc", cwd=tmp_path)
    actual = {"exit_status": done.returncode, "stdout": done.stdout.decode(errors="replace")}
    assert actual == json.loads(path.with_name(f"{path.name}.expected").read_text()), done.stderr
