"""Runs the `llforge` command as a user does: in a process, a shell or a terminal."""

import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

from tests.support.tools import run_llforge

COMMAND = [sys.executable, "-m", "llforge"]

SCALE = """\
define i32 @scale(i32 %x) {
entry:
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %zero, label %twice
zero:
  ret i32 0
twice:
  %product = mul i32 %x, 2
  ret i32 %product
}
"""

MAIN = """\
declare i32 @scale(i32)
define i32 @main() {
  %answer = call i32 @scale(i32 21)
  ret i32 %answer
}
"""

BAD = "define i32 @f() {\n  ret i32 %x\n}\n"


def _decoded(content):
    return content.decode(errors="surrogateescape")


def run(line, stdin=b""):
    """Run a command, whose words are split as a shell would."""
    return run_llforge(*shlex.split(line), stdin=stdin.encode() if type(stdin) is str else stdin)


def output_of(line, stdin=b""):
    """Return the text from a command that must succeed, with no message."""
    done = run(line, stdin)
    assert (done.returncode, done.stderr) == (0, b"")
    return _decoded(done.stdout)


def error_of(line, stdin=b"", status=1):
    """Return the message of a command that must fail, with no output and no traceback."""
    done = run(line, stdin)
    assert (done.returncode, done.stdout) == (status, b""), done.stderr
    assert b"Traceback" not in done.stderr
    return _decoded(done.stderr)


def shell(script):
    """Return the status of a script, and what it wrote to both streams."""
    prelude = f'llforge() {{ {shlex.join(COMMAND)} "$@"; }}\n'
    done = subprocess.run(
        ["sh", "-c", prelude + script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=300,
        check=False,
    )
    return done.returncode, _decoded(done.stdout)


def on_terminal(line, program=COMMAND):
    """Return the status of a command whose three streams are a terminal, and what that shows."""
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([*program, *shlex.split(line)], **streams) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # This is how Linux says that the other end has closed.
            while chunk := os.read(screen, 1 << 16):
                shown += chunk
        os.close(screen)
    return process.returncode, _decoded(shown).replace("\r\n", "\n")
