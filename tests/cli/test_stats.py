import json
import os
import re
from pathlib import Path

import pytest

import llforge as ll
from tests.support.command import BAD, MAIN, SCALE, on_terminal, output_of, run

SCALE_COUNTS = {
    "functions": 1,
    "declarations": 0,
    "globals": 0,
    "blocks": 3,
    "instructions": 5,
    "opcodes": {"ret": 2, "br": 1, "icmp": 1, "mul": 1},
}
# Debug info without a version is dropped with a warning.
WARNS = '!llvm.dbg.cu = !{!0}\n!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)\n!1 = !DIFile(filename: "a", directory: "")\n'


@pytest.fixture
def tree():
    """Make enough files for workers, and return those that count, in order."""
    module = ll.parse(SCALE)
    files = {
        "tree/[red] \udcff.ll": SCALE.encode(),
        "tree/a.bc": module.to_bitcode(),
        "tree/bad.ll": BAD.encode(),
        "tree/cut.bc": module.to_bitcode()[:99],
        "tree/data.json": ll.to_json(ll.to_data(module)).encode(),
        **{f"tree/deep/{index}.ll": SCALE.encode() for index in range(4)},
        "tree/warns.ll": (SCALE + WARNS).encode(),
    }
    os.makedirs("tree/deep")
    for name in reversed(files):
        Path(name).write_bytes(files[name])
    Path("tree/compile_commands.json").write_text("[]")
    Path("tree/notes.txt").write_text("no IR")
    os.symlink("..", "tree/deep/loop")
    return list(files)


def test_bad_files_are_reported_and_the_others_counted(tree):
    done = run("stats --json missing.ll tree -", SCALE)
    report = json.loads(done.stdout)
    entries = {entry.pop("path"): entry for entry in report["files"]}
    assert list(entries) == ["missing.ll", *tree, "<stdin>"]
    errors = [entries.pop(name)["error"] for name in ("missing.ll", "tree/bad.ll", "tree/cut.bc")]
    assert all(entry == SCALE_COUNTS for entry in entries.values())
    assert (report["total"]["instructions"], report["total"]["opcodes"]["ret"]) == (45, 18)
    assert errors[1].startswith("tree/bad.ll:2:11: use of undefined value")
    assert (done.returncode, done.stderr.decode()) == (1, "\n".join([*errors, ""]))


def test_progress_is_shown_on_a_terminal(tree):
    status, shown = on_terminal("stats tree")
    plain = re.sub(r"\x1b\[[\d;?]*\w", "", shown)
    assert (status, "10/10" in plain) == (1, True)
    assert "  5  tree/[red] \udcff.ll\n" in plain
    assert plain.endswith("  40  total\n")


def test_verify_takes_directories_and_shows_warnings(tree):
    said = run("verify tree").stderr.decode()
    assert re.findall(r"(?m)^tree/[\w.]+", said) == ["tree/bad.ll", "tree/cut.bc"]
    assert re.search(r"llforge: warning: .*debug info", said)


def test_tables():
    assert output_of("stats --opcodes -o table", MAIN + "@g = global i8 0") == ""
    assert Path("table").read_text().splitlines() == [
        "functions  declarations  globals  blocks  instructions  file",
        "        1             1        1       1             2  <stdin>",
        "",
        "count  share  opcode",
        "    1  50.0%  call",
        "    1  50.0%  ret",
    ]
