import json

from tests.support.corpus import each_file
from tests.support.tools import run_llforge


@each_file("runnable", slow=["cov-zero-samples"])
def test_program_gives_its_expected_status_and_output(path, tmp_path):
    expected = json.loads(path.with_name(f"{path.name}.expected").read_text())
    done = run_llforge("run", path, cwd=tmp_path)
    actual = {"exit_status": done.returncode, "stdout": done.stdout.decode(errors="replace")}
    assert actual == expected, done.stderr
