import re
import subprocess
import sys

from tests.support.corpus import ROOT

PAGE = (ROOT / "docs" / "checking.md").read_text()
BLOCKS = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)


def test_the_tests_on_the_page_fail_until_the_pass_is_mended(tmp_path):
    def summary(the_pass):
        (tmp_path / "test_page.py").write_text(the_pass + BLOCKS[-1])
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done.stdout.splitlines()[-1]

    assert summary(BLOCKS[0]).startswith("1 failed, 1 passed")
    assert summary(BLOCKS[0].replace("  if ", "  if inst.data.exact and ")).startswith("2 passed")


def test_the_diff_on_the_page_is_what_its_code_prints(capsys):
    showing = next(block for block in BLOCKS if ".show()" in block)
    exec("\n".join([*BLOCKS[:2], showing]), {})
    assert f"```diff\n{capsys.readouterr().out}```" in PAGE
