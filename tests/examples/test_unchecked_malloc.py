import re
import subprocess
import sys

import pytest

import llforge as ll
from examples.unchecked_malloc import check
from tests.support.corpus import ROOT
from tests.support.tools import clang_ir

# Each use that must be reported has its variable in a comment.
SOURCE = """\
typedef __SIZE_TYPE__ size_t;
void *malloc(size_t), *memset(void *, int, size_t), free(void *), keep(void *);
char *strcpy(char *, const char *) __attribute__((nonnull));
_Noreturn void abort(void);
struct node { struct node *next; int value; char *name; };

struct node *untested(int value) {
  struct node *fresh = malloc(sizeof *fresh);
  fresh->value = value; // fresh
  return fresh;
}
struct node *tested(int value) {
  struct node *fresh = malloc(sizeof *fresh);
  if (!fresh) return 0;
  fresh->value = value;
  return fresh;
}
void *tested_on_one_path(int careful) {
  int *cell = malloc(sizeof *cell);
  if (careful && !cell) abort();
  *cell = 1; // cell
  return cell;
}
void *tested_in_vain(void) {
  int *cell = malloc(sizeof *cell);
  if (!cell) keep(0);
  *cell = 1; // cell
  return cell;
}
void both_tested(void) {
  int *a = malloc(4), *b = malloc(4);
  if (__builtin_expect(!a || 0 == b, 0)) abort();
  *a = *b = 1;
  keep(a), keep(b);
}
void other_tested(void) {
  int *a = malloc(4), *b = malloc(4);
  if (!a) abort();
  *a = 1;
  *b = 2; // b
  keep(a), keep(b);
}
void in_a_field(struct node *node, const char *name) {
  node->name = malloc(64);
  strcpy(node->name, name); // node->name
}
void tested_in_a_field(struct node *node, const char *name) {
  node->name = malloc(64);
  if (node->name) strcpy(node->name, name);
}
void *filled(size_t size) {
  char *bytes = malloc(size);
  memset(bytes, 1, size); // bytes
  return bytes;
}
void *passed_on(void) {
  free(malloc(1));
  return malloc(2);
}
"""
EXPECTED = [
    (number, found[1])
    for number, line in enumerate(SOURCE.splitlines(), 1)
    if (found := re.search("// (.*)", line))
]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_findings(level):
    module = ll.parse(clang_ir(SOURCE, "-g", level))
    before = str(module)
    assert [(finding.line, finding.variable) for finding in check(module)] == EXPECTED
    assert str(module) == before


def test_command(tmp_path):
    (tmp_path / "in.ll").write_text(clang_ir(SOURCE, "-g"))
    command = [sys.executable, ROOT / "examples" / "unchecked_malloc.py", tmp_path / "in.ll"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    first = "<stdin>:9: 'fresh' is used without a test for null (allocated on line 8)"
    assert done.stdout.splitlines()[0] == first
