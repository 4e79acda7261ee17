import re

from tests.support.command import output_of, shell
from tests.support.corpus import ROOT

PAGE = (ROOT / "docs" / "command-line.md").read_text()


def test_examples_print_what_the_page_shows(with_dot, with_cc):
    blocks = re.findall(r"(?ms)^```(sh|console)\n(.*?)^```", PAGE)
    assert len(blocks) == PAGE.count("```") // 2
    for kind, block in blocks:
        steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block)
        for command, expected in steps if kind == "console" else [(block, "")]:
            status, said = shell(command)
            said = re.sub(": qemu: uncaught target signal.*", "", said)
            assert (status, said) == (0, expected), command


def test_every_command_and_flag_is_on_the_page():
    commands = re.findall(r"(?m)^    (\w+) ", output_of("--help"))
    assert commands == re.findall(r"(?m)^## ([a-z]+)$", PAGE)
    for command in commands:
        for spellings in re.findall(r"(?m)^  (-.*?)(?:  |$)", output_of(f"{command} -help")):
            flags = re.findall(r"(?:^|, )-?(-[\w-]+)", spellings)
            assert any(flag in PAGE for flag in flags), spellings
