"""argparse, made to read flags as LLVM's tools and clang do."""

from __future__ import annotations

import argparse
import os
import re
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from ..ir.files import has_suffix
from .inputs import SUFFIXES
from .outputs import write_text


class UsageError(Exception):
    """The arguments do not go together."""


def seconds(text: str) -> float:
    """Read the value of a flag for a time."""
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")
    return float(text)


class Parser(argparse.ArgumentParser):
    """Flags and files mix freely, a long flag may have one dash, and a value may start with one."""

    def __init__(self, **settings: Any) -> None:
        self.flags: dict[str, argparse.Action] = {}
        self.flags_end_at_file = False
        super().__init__(**settings, allow_abbrev=False)

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        """Add a flag or a positional argument."""
        return self._remember(super().add_argument(*names, **settings))

    def add_one_of(self, dest: str, choices: Mapping[str, tuple[str, str]]) -> None:
        """Add flags that exclude each other. Each value of `dest` has its flags and its help."""
        group = self.add_mutually_exclusive_group()
        for value, (flags, text) in choices.items():
            settings: dict[str, Any] = {"action": "store_const", "const": value, "help": text}
            self._remember(group.add_argument(*flags.split(), dest=dest, **settings))

    def add_input(self, what: str = "the module", *, many: bool = False) -> None:
        """Add `file` or `files`, for which standard input is the default."""
        self.usage = f"%(prog)s [OPTION ...] [FILE{' ...' * many}]"
        self.add_argument(
            "files" if many else "file",
            nargs="*" if many else "?",
            metavar="FILE",
            help=f"{what}; - or nothing is standard input",
        )

    def add_output(self, default: str | None = "-", text: str = "standard output") -> None:
        """Add `-o`."""
        text = f"where to write, by default {text}"
        self.add_argument("-o", "--output", default=default, metavar="FILE", help=text)

    def add_ir_output(self) -> None:
        """Add `-o` and the flags that choose a `form` of IR."""
        self.add_output()
        forms = {
            "text": ("-S --text", "write text: the default, but for an output in .bc or .json"),
            "bitcode": ("--bitcode", "write bitcode"),
            "json": ("--json", "write JSON"),
        }
        self.add_one_of("form", forms)

    def spelt_out(self, word: str) -> str:
        """Give a long flag its second dash."""
        is_long = word.startswith("-") and f"-{word.partition('=')[0]}" in self.flags
        return f"-{word}" if is_long else word

    def parse_words(self, words: Sequence[str]) -> argparse.Namespace:
        """Parse a command's arguments. With `flags_end_at_file`, those after it are the `rest`."""
        flags: list[str] = []
        files: list[str] = []
        left, only_files = deque(words), False
        while left and not (files and self.flags_end_at_file):
            word = left.popleft()
            if only_files or word == "-" or not word.startswith("-"):
                files.append(word)
            elif word == "--":
                only_files = True
            else:
                flag = self.spelt_out(word)
                flags.append(f"{flag}={left.popleft()}" if self._takes(flag, left) else flag)
        # Parsed first and alone, a flag that is unknown or lacks its value cannot swallow a file.
        self.parse_args(flags)
        options = self.parse_args([*flags, "--", *files] if files else flags)
        options.rest = list(left)
        self._default_to_standard_input(options)
        return options

    def _remember(self, action: argparse.Action) -> argparse.Action:
        self.flags.update(dict.fromkeys(action.option_strings, action))
        return action

    def _takes(self, flag: str, left: Sequence[str]) -> bool:
        """Whether the next word is the flag's value."""
        action = self.flags.get(flag)
        if action is None or action.nargs == 0 or not left or left[0] == "--":
            return False
        word = left[0]
        is_file = has_suffix(word, *SUFFIXES) or (os.path.exists(word) and not os.path.isdir(word))
        return action.nargs != "?" or not (is_file or word.startswith("-"))

    def _default_to_standard_input(self, options: argparse.Namespace) -> None:
        for name, default in (("file", "-"), ("files", ["-"])):
            if getattr(options, name, default) in (None, []):
                if os.isatty(0):
                    self.error("name a file, or - to read from the terminal")
                setattr(options, name, default)
        if getattr(options, "files", []).count("-") > 1:
            self.error("standard input can be read only once")

    def print_help(self, file: object = None) -> None:
        """Write the help as any other output, so that a closed pipe is handled alike."""
        write_text("-", self.format_help())
