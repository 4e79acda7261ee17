"""Modules that are large enough to be compiled in parts."""

import pytest

import llforge as ll
from llforge import i64
from tests.support.modules import compiled
from tests.support.tools import clang_ir, run_llforge

LINKS = 40


def chain(entry):
    """Each private function adds 400 and calls the next; the last adds what `outside` gives."""
    module = ll.parse("""
        @count = internal global i64 0
        @mine = internal thread_local global i64 7
        declare i64 @outside()
        define linkonce_odr i64 @shared() {
          ret i64 1000000
        }
        define private void @start() {
          store i64 1, ptr @count
          ret void
        }""")
    module.add_constructor(module.functions["start"])
    count, previous = module.globals["count"], module.functions["outside"]
    for link in range(LINKS):
        name, linkage = (entry, "external") if link == LINKS - 1 else (f"link{link}", "internal")
        function = module.add_function(name, ll.FunctionType(i64), linkage=linkage)
        b = ll.Builder(function.append_block())
        total = b.call(previous)
        for _ in range(400):
            total = b.add(total, b.load(i64, count))
        if link in (0, 1):
            total = b.add(
                total,
                b.load(i64, module.globals["mine"]) if link else b.call(module.functions["shared"]),
            )
        b.ret(total)
        previous = function
    return module


SUM = LINKS * 400 + 1000000 + 7
OUTSIDE = """
declare i64 @first()
@keeps_a_circle = global ptr @first
define i64 @outside() {
  ret i64 5
}"""


@pytest.mark.parametrize("cached", [False, True])
def test_parts_act_as_one_module(tmp_path, cached):
    for _ in range(1 + cached):
        jit = compiled(cache=tmp_path if cached else None)
        jit.add(chain("first"))
        second = jit.add(chain("second"))
        assert len(second._unit.objects) > 1
        with pytest.raises(ll.LinkError, match="undefined symbol @outside,"):
            jit["first"]
        jit.add(ll.parse(OUTSIDE))
        assert jit["first"]() == jit["second"]() == SUM + 5
        assert "link0" not in jit
        assert "ret" in jit.disassemble("second")
        second.remove()
        assert ("second" in jit, jit["first"]()) == (False, SUM + 5)


def test_parts_reach_a_replacement():
    module, jit = chain("first"), ll.JIT()
    module.functions["link9"].linkage = "external"
    assert len(jit.add(module, replaceable=True)._unit.objects) > 1
    jit.add(ll.parse(OUTSIDE))
    first = jit["first"]
    assert first() == SUM + 5
    jit.add(ll.parse("define i64 @link9() { ret i64 0 }"))
    assert first() == (LINKS - 10) * 400


REGEX_PROGRAM = r"""
#include <cstdio>
#include <regex>
static const std::regex vowels("[aeiou]");
int main() {
  std::puts(std::regex_replace("in parts", vowels, "_").c_str());
  try { std::regex("("); } catch (const std::regex_error &) { return 3; }
}
"""


def test_large_cxx_program_throws_across_parts():
    text = clang_ir(REGEX_PROGRAM, "-O0", "-g", language="c++")
    done = run_llforge("run", "-", stdin=text.encode())
    assert (done.returncode, done.stdout) == (3, b"_n p_rts\n"), done.stderr
