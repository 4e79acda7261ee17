import subprocess
import sys

import pytest

from tests.support.machine import not_emulated

APP = """
import llforge as ll

with open("starts", "a") as file:
    file.write("started ")
module = ll.parse("define i32 @twice(i32 %x) {\\n %y = add i32 %x, %x\\n ret i32 %y\\n}")
ll.optimize(module, isolate=True)
jit = ll.JIT()
jit.add(ll.from_data(ll.from_json(ll.to_json(ll.to_data(module)))))
print(jit["twice"](21))
"""


@pytest.mark.slow
@not_emulated("PyInstaller needs the machine's own tools")
@pytest.mark.parametrize(("form", "program"), [("--onedir", "app/app"), ("--onefile", "app")])
def test_an_app_frozen_by_pyinstaller_compiles_and_calls(form, program, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    unused = [f"--exclude-module={name}" for name in ("numpy", "distributed", "IPython")]
    command = [sys.executable, "-m", "PyInstaller", "--log-level=ERROR", form, *unused, "app.py"]
    subprocess.run(command, cwd=tmp_path, check=True)
    app = [tmp_path / "dist" / program]
    done = subprocess.run(app, cwd=tmp_path, env={"PATH": ""}, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")
    assert (tmp_path / "starts").read_text() == "started "
