import pytest

import llforge as ll
from tests.support.jit import calling
from tests.support.tools import clang_ir

PROGRAM = """
    int printf(const char *, ...);
    static int base;
    __attribute__((constructor)) static void start(void) { base = 100; }
    static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    int main(void) { printf("fib is %ld\\n", fib(10)); return base++; }
    double mix(signed char a, float b, double c) { return a * b + c; }
    int crash(int *p) { return *p; }
    int null(void) { return crash(0); }
    void spin(void) { for (;;) {} }
"""


@pytest.fixture(scope="module")
def module():
    return ll.parse(clang_ir(PROGRAM))


def test_each_run_starts_afresh_and_prints(module, capsys):
    assert (ll.interpret(module), ll.interpret(module)) == (100, 100)
    assert capsys.readouterr().out == "fib is 55\n" * 2


def test_numbers_pass_both_ways(module):
    assert ll.interpret(module, "mix", [-2, 1.5, 0.25]) == -2.75
    wide = ll.parse("define i100 @f(i100 %x) {\n %y = mul i100 %x, -2\n ret i100 %y\n}")
    assert ll.interpret(wide, "f", [2**80]) == -(2**81)


def test_whatever_goes_wrong_is_an_error(module):
    mistakes = [
        ("null", (), "crashed"),
        ("mian", (), "did you mean 'main'"),
        ("mix", (1,), "takes 3 arguments"),
        ("mix", (300, 1, 1), "not fit i8"),
        ("crash", (0,), "cannot pass ptr"),
    ]
    for name, args, reason in mistakes:
        with pytest.raises(ll.Error, match=reason):
            ll.interpret(module, name, args)
    with pytest.raises(ll.Error, match="time limit"):
        ll.interpret(module, "spin", timeout=0.3)
    with pytest.raises(ll.Error, match="unknown external function: missing"):
        ll.interpret(calling("main", "missing"))
