import subprocess

import pytest

from tests.support.compilers import gcc
from tests.support.tools import clang_ir, path_of, run_llforge, run_tool

C_PROGRAM = r"""
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static _Thread_local int mine = 5;
static void bye(void) { puts("bye"); }
__attribute__((constructor)) static void first(void) { puts("first"); }
__attribute__((destructor)) static void last(void) { puts("last"); }
static void *other(void *result) { *(int *)result = ++mine; return 0; }
int main(int argc, char **argv, char **envp) {
  atexit(bye);
  for (int i = 1; i < argc; ++i) printf("[%s]", argv[i]);
  pthread_t thread;
  int theirs;
  mine = 100;
  pthread_create(&thread, 0, other, &theirs);
  pthread_join(thread, 0);
  fprintf(stdout, " %d %d %.3f %c %d %d\n", mine, theirs, cbrt(argc), getchar(), !argv[argc], !!*envp);
  return 256 + argc;
}
"""

CXX_PROGRAM = r"""
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
struct Noisy {
  std::string name;
  Noisy(std::string n) : name(n) { std::cout << "+" << name; }
  ~Noisy() { std::cout << "-" << name; }
};
Noisy a("a"), b("b");
thread_local Noisy per_thread("t");
int risky(int n) { Noisy local("l"); if (n) throw std::runtime_error("oops"); return 0; }
int main(int argc, char **) {
  static Noisy late("s");
  per_thread.name += "!";
  try { risky(argc); } catch (const std::exception &e) { std::cout << e.what(); }
  try { std::map<int, int>().at(1); } catch (const std::out_of_range &) { std::cout << "range"; }
  return 3;
}
"""


@pytest.mark.parametrize("flags", [["-O0", "-g"], ["-O2"], ["-O2", "-fno-pic"]], ids=" ".join)
def test_c_program(tmp_path, flags):
    (tmp_path / "a b.ll").write_text(clang_ir(C_PROGRAM, *flags))
    done = run_llforge("run", tmp_path / "a b.ll", "-x", "--help", "", "é", "--", stdin=b"Z")
    assert done.stdout.decode() == "first\n[-x][--help][][é][--] 100 6 1.817 Z 1 1\nbye\nlast\n"
    assert (done.returncode, done.stderr) == (6, b"")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx_program_as_bitcode(tmp_path, level):
    bitcode = run_tool("llvm-as", stdin=clang_ir(CXX_PROGRAM, level, language="c++"))
    (tmp_path / "program.bc").write_bytes(bitcode)
    done = run_llforge("run", tmp_path / "program.bc")
    assert (done.returncode, done.stdout) == (3, b"+a+b+s+t+l-loopsrange-t!-s-b-a")


def test_flags_end_at_the_file_and_libraries_load():
    source = b"int count(int argc) { return argc + 40; }"
    subprocess.run([gcc(), "-shared", "-fPIC", "-xc", "-", "-o", "c.so"], input=source, check=True)
    text = clang_ir("int count(int); int main(int argc, char **v) { return count(argc); }")
    done = run_llforge("run", "-load", "./c.so", "-", "--load", "x", stdin=text.encode())
    assert (done.returncode, done.stderr) == (43, b"")


@pytest.mark.parametrize(
    "source",
    [
        'int main(void) { puts("half a line"); fflush(0); exit(7); }',
        "int main(void) { return -1; }",
        "int main(void) { abort(); }",
    ],
)
def test_ends_as_under_lli(source):
    text = clang_ir(f"#include <stdio.h>\n#include <stdlib.h>\n{source}").encode()
    theirs = subprocess.run([path_of("lli")], input=text, capture_output=True, check=False)
    ours = run_llforge("run", "-", stdin=text)
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "bad.ll: cannot read this file: No such file"),
        (
            "define i32 @main() {\n  ret i32 %x\n}",
            "bad.ll:2:11: use of undefined value '%x'\n  ret i32 %x\n          ^",
        ),
        ("define i32 @main() {\n  %x = add i32 %x, 1\n  ret i32 %x\n}", "invalid IR in @main"),
        ("", "defines no function @main"),
        ("@main = global i32 0", "@main is not a function"),
        ("define i32 @main(double) {\n  ret i32 0\n}", "@main must take"),
        (
            "declare i32 @nosuch()\ndefine i32 @main() {\n  %x = call i32 @nosuch()\n  ret i32 %x\n}",
            "undefined symbol @nosuch",
        ),
        (
            'target triple = "wasm32"\ndefine i32 @main() {\n  ret i32 0\n}',
            "the module is for wasm32",
        ),
    ],
)
def test_a_mistake_is_a_message_and_status_1(tmp_path, text, reason):
    if text is not None:
        (tmp_path / "bad.ll").write_text(text)
    done = run_llforge("run", "bad.ll", cwd=tmp_path)
    assert done.returncode == 1
    assert reason in done.stderr.decode()
    assert b"Traceback" not in done.stderr
