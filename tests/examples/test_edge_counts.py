import pytest

import llforge as ll
from examples.edge_counts import count
from tests.support.machine import not_emulated
from tests.support.tools import clang_ir

SOURCE = """\
static int odd(int n);
static int even(int n) { return n ? odd(n - 1) : 1; }
static int odd(int n) { return n ? even(n - 1) : 0; }
static int is_small(int n) {
  if (n < 3)
    return 1;
  return 0;
}
int (*volatile test)(int) = is_small;
__attribute__((constructor)) static void early(void) { is_small(0); }
int main(int argc, char **argv) {
  int found = 0;
  for (int i = 0; i < 10; ++i)
    found += even(i) + test(i);
  return found;
}
"""


@not_emulated("clang's output is for another machine")
@pytest.mark.parametrize("flags", [["-O0"], ["-O1", "-Xclang", "-disable-llvm-passes"]])
def test_each_edge_is_counted_through_recursion_and_pointers(flags):
    counts = count(ll.parse(clang_ir(SOURCE, "-g", *flags)), ["program"])

    def taken(function, line):
        return sorted(n for n, e in counts if e.function == function and e.source.startswith(line))

    assert taken("is_small", "5:") == [3, 7]
    assert taken("even", "2:33")[-1] == sum((i + 1) // 2 for i in range(10))
    assert 10 in taken("main", "13:")
