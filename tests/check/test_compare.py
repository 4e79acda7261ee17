import math
import re
import signal
import subprocess
import sys
from array import array

import numpy as np
import pytest

import llforge as ll
from llforge.check import compare
from tests.support.checking import function, optimized, pair
from tests.support.tools import clang_ir, run_python

UNARY, BINARY = "i32 @f(i32 %x)", "i32 @f(i32 %x, i32 %y)"
SAME = "ret i32 %x"
LIBC = "declare void @abort()\ndeclare void @exit(i32)\ndeclare i32 @pause()\ndeclare i32 @putchar(i32)\ndeclare i32 @rand()"


def unless(test, code):
    """Return a body that gives its argument, unless that passes the test."""
    return f"%c = icmp {test}; br i1 %c, label %odd, label %out; odd:; {code}; out:; {SAME}"


def from_c(source):
    text = clang_ir(source, "-Xclang", "-disable-O0-optnone")
    return ll.parse(text).functions["f"]


def test_a_difference_has_signed_integers_and_can_be_run_again():
    before, after = pair(
        UNARY, "%r = sdiv i32 %x, 2; ret i32 %r", "%r = ashr i32 %x, 1; ret i32 %r"
    )
    found = compare(before, after)
    assert (found.args, found.before, found.after, found.where) == ((-1,), 0, -1, "result")
    assert str(found) == "for %x = -1, before gives 0, but after gives -1"
    assert compare(before, after, [(4,), (2**32 - 1,)]) == found


def test_constants_of_the_code_are_edge_values():
    found = compare(*pair(UNARY, SAME, unless("eq i32 %x, 123456789", "ret i32 0")))
    assert found.args == (123456789,)


def test_the_seed_decides_the_inputs():
    product = "%p = mul i32 %x, %y; %h = lshr i32 %p, 29; " + unless("eq i32 %h, 5", "ret i32 %h")
    functions = pair(BINARY, SAME, product)
    first, again, other = (compare(*functions, seed=seed).args for seed in (7, 7, 8))
    assert first == again != other


def test_few_bits_are_tried_in_full():
    odd = "%a = zext i3 %x to i9; %b = zext i6 %y to i9; %p = mul i9 %a, %b; %c = icmp eq i9 %p, 265; ret i1 %c"
    found = compare(*pair("i1 @f(i3 %x, i6 %y)", "ret i1 false", odd))
    assert (found.args, found.before, found.after) == ((-3, -11), False, True)


def test_wide_integers_vectors_and_aggregates():
    t = "{i200, <3 x i1>}"
    head = f"internal fastcc {t} @f(i200 %x, <3 x i1> %v)"
    body = "%s = {} i200 %x, 199; %a = insertvalue T poison, i200 %s, 0; %r = insertvalue T %a, <3 x i1> %v, 1; ret T %r"
    found = compare(*pair(head, *(body.format(op).replace("T", t) for op in ("lshr", "ashr"))))
    assert (found.args[0] < 0, found.before, found.after) == (
        True,
        (1, found.args[1]),
        (-1, found.args[1]),
    )


@pytest.mark.parametrize("type", ["half", "float", "fp128"])
def test_floats_are_compared_by_bits_but_all_nans_are_equal(type):
    head = f"{type} @f({type} %x, {type} %y)"
    flipped = f"%a = fadd {type} %y, %x; %n = fneg {type} %a; %c = fcmp uno {type} %a, %a; %r = select i1 %c, {type} %n, {type} %a"
    bodies = [f"{code}; ret {type} %r" for code in (f"%r = fadd {type} %x, %y", flipped)]
    assert compare(*pair(head, *bodies), runs=200) is None


def test_a_float_keeps_the_bits_that_python_lacks():
    rounded = "%d = fptrunc fp128 %x to double; %r = fpext double %d to fp128; ret fp128 %r"
    third = ll.ConstantFloat(ll.f128, 0x3FFD5555555555555555555555555555)
    found = compare(*pair("fp128 @f(fp128 %x)", "ret fp128 %x", rounded), [(0.5,), (third,)])
    assert (found.args, found.before, found.after) == ((third,), third, 1 / 3)


def test_nan_is_an_edge_value():
    found = compare(
        *pair("i1 @f(double %x)", "%r = fcmp oeq double %x, %x; ret i1 %r", "ret i1 true")
    )
    assert math.isnan(found.args[0])


SCALE = "float f(float *to, const float *from, int n) {{ for (int i = 0; i < n{}; i++) to[i] = from[i] * 2; return 0; }}"


def test_buffers_are_made_up_and_what_is_written_is_compared():
    before = from_c(SCALE.format(""))
    assert compare(before, optimized(before, "default<O3>"), runs=300) is None
    found = compare(before, from_c(SCALE.format(" && i < 5")))
    to, source, _ = found.args
    assert (found.where, to.typecode) == ("argument 1", "f")
    assert found.before[:5] == pytest.approx(found.after[:5], nan_ok=True)
    assert found.after[5] == pytest.approx(to[5], nan_ok=True)
    assert found.before[5] == pytest.approx(np.float32(2) * np.float32(source[5]), nan_ok=True)


def test_given_buffers_are_copied_and_may_alias():
    swap = "%x = load i32, ptr %a; %y = load i32, ptr %b; store i32 %y, ptr %a; store i32 %x, ptr %b; ret void"
    xor = "; ".join(
        f"%p{n} = load i32, ptr %a; %q{n} = load i32, ptr %b; %r{n} = xor i32 %p{n}, %q{n}; store i32 %r{n}, ptr %{to}"
        for n, to in enumerate("aba")
    )
    one, two = np.array([1, 9], np.int32), array("i", [2])
    found = compare(
        *pair("void @f(ptr %a, ptr %b)", swap, f"{xor}; ret void"), [(one, two), (one, one)]
    )
    assert (found.before, found.after, list(one), list(two)) == ((1, 9), (0, 9), [1, 9], [2])
    assert str(found).endswith("before leaves 1 in element 0 of argument 1, but after leaves 0")
    assert found.args[0] is found.args[1]


@pytest.mark.parametrize(
    "access",
    [
        "%q = getelementptr i8, ptr %p, i64 3; %v = load volatile i8, ptr %q",
        "%q = getelementptr i8, ptr %p, i64 -1; store i8 0, ptr %q",
    ],
)
def test_an_access_beside_a_buffer_is_a_trap(access):
    found = compare(*pair("void @f(ptr %p)", "ret void", f"{access}; ret void"), [(b"abc",)])
    assert found.after.kind == "memory"


def test_returned_pointers_are_places_in_buffers():
    step = "%r = getelementptr i32, ptr %p, i64 {}; ret ptr %r".format
    found = compare(*pair("ptr @f(ptr %p)", step(1), step(2)))
    assert (found.before, found.after) == ("argument 1 + 4", "argument 1 + 8")


def test_variables_start_afresh_and_are_compared():
    rest = "@n = thread_local global {i8, i32} {i8 0, i32 5}\n@table = global ptr @missing\ndeclare void @missing()"
    body = "%p = getelementptr i8, ptr @n, i64 4; %o = load i32, ptr %p; %s = {} i32 %o, %x; store i32 %s, ptr %p; ret i32 %o".format
    found = compare(*pair(UNARY, body("add"), body("or"), rest), [(2,), (8,), (1,)])
    assert (found.args, found.where, found.before, found.after) == ((1,), "@n", (0, 6), (0, 5))


def test_what_is_printed_is_compared(capfd):
    found = compare(
        *pair(UNARY, SAME, unless("eq i32 %x, 65", f"call i32 @putchar(i32 %x); {SAME}"), LIBC)
    )
    assert (found.where, found.before, found.after) == ("output", b"", b"A")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("store volatile i32 0, ptr null", "memory"),
        ("call void @abort()", "Aborted"),
        ("call void @exit(i32 0)", "exited with 0"),
        ("br label %odd; never:", "timeout"),
        ("call i32 @pause()", "timeout"),
    ],
)
def test_a_crash_or_hang_of_after_is_a_finding(code, said):
    found = compare(
        *pair(UNARY, SAME, unless("eq i32 %x, -1", f"{code}; {SAME}"), LIBC), timeout=0.1
    )
    assert (found.args, found.before) == ((-1,), -1)
    assert said in getattr(found.after, "kind", found.after.message)


@pytest.mark.parametrize("code", ["call void @abort()", "br label %odd; never:"])
def test_so_is_one_of_before_unless_after_does_the_same(code):
    before, after = pair(UNARY, unless("slt i32 %x, -5", f"{code}; {SAME}"), SAME, LIBC)
    found = compare(before, after, timeout=0.1)
    assert isinstance(found.before, ll.Error)
    assert found.after == found.args[0] < -5
    assert compare(before, before, runs=40, timeout=0.05) is None


def test_counting_to_a_huge_number_is_not_a_hang():
    before = from_c(
        "unsigned long f(unsigned long n) { unsigned long s = 0; while (n) s += n--; return s; }"
    )
    after = optimized(before, "default<O2>")
    assert not ll.analysis.loops(after)
    assert compare(before, after, runs=40, timeout=0.1) is None


def test_inputs_on_which_before_traps_do_not_count():
    load = "%v = load volatile i32, ptr null; ret i32 %v"
    assert compare(*pair(UNARY, unless("slt i32 %x, 0", load), SAME), runs=50) is None


@pytest.mark.parametrize(
    ("head", "before", "after"),
    [
        ("i1 @f(i32 %x)", "%a = add nsw i32 %x, 1; %b = freeze i32 %a; %r = icmp sgt i32 %b, %x; ret i1 %r", "ret i1 true"),
        (BINARY, "%r = shl i32 %x, %y; ret i32 %r", "%s = shl i32 %x, %y; %c = icmp ult i32 %y, 32; %r = select i1 %c, i32 %s, i32 7; ret i32 %r"),
        (UNARY, "%c = icmp ult i32 %x, 9; call void @llvm.assume(i1 %c); ret i32 %x", "%r = and i32 %x, 15; ret i32 %r"),
        ("i32 @f(i32 range(i32 1000, 1010) %x, float %y)", "%z = fneg float %y; ret i32 %x", "%r = and i32 %x, 1023; ret i32 %r"),
        ("<2 x i8> @f(i8 %x)", "%r = insertelement <2 x i8> poison, i8 %x, i32 0; ret <2 x i8> %r", "%r = insertelement <2 x i8> splat (i8 3), i8 %x, i32 0; ret <2 x i8> %r"),
    ],
)  # fmt: skip
def test_nor_do_those_on_which_it_is_poison_or_undefined(head, before, after):
    assert compare(*pair(head, before, after), runs=200) is None


def test_poison_in_one_lane_hides_nothing_in_another():
    body = "%r = insertelement <2 x i8> poison, i8 {}, i32 1; ret <2 x i8> %r".format
    assert compare(*pair("<2 x i8> @f(i8 %x)", body("%x"), body(0))).args == (1,)


def test_the_model_follows_loops_and_unoptimised_variables():
    source = "int f(int x) {{ {} s = x; for (int i = 0; i < 3; i++) s += 1; return s > x; }}".format
    assert compare(from_c(source("int")), from_c(source("long")), runs=100) is None


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("%v = load volatile i32, ptr null; ret i32 %v", "traps (memory) on 5 inputs"),
        ("ret i32 poison", "gives poison on 5 inputs"),
        ("br label %a; a:; br label %a", "takes too long on 5 inputs"),
        ("%r = call i32 @rand(); ret i32 %r", "does not do the same twice"),
    ],
)
def test_it_is_an_error_if_no_input_counts(body, said):
    with pytest.raises(
        ll.OperandError, match=re.escape(f"nothing was compared, since @f (before) {said}")
    ):
        compare(*pair(UNARY, body, body, LIBC), runs=5, timeout=0.02)


def test_it_needs_neither_a_main_guard_nor_z3(tmp_path):
    (tmp_path / "z3.py").write_text("raise ImportError")
    (tmp_path / "script.py").write_text("""
import llforge as ll
m = ll.parse('''
define i8 @f(i8 %x) { %a = add nuw i8 %x, 1  ret i8 %a }
define i8 @g(i8 %x) { %a = call i8 @llvm.uadd.sat(i8 %x, i8 1)  ret i8 %a }''')
f, g = m.functions["f"], m.functions["g"]
print(ll.check.compare(f, g), ll.check.compare(g, f).args)
""")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("None (-1,)\n", "")


def test_ctrl_c_leaves_no_process_behind():
    done = run_python("""
        import os, signal, threading, time, psutil
        from tests.support.checking import ll, pair
        def interrupt():
            while not any(c.children() for c in psutil.Process().children()):
                time.sleep(0.05)
            seen.extend(psutil.Process().children(recursive=True))
            os.kill(os.getpid(), signal.SIGINT)
        seen = []
        threading.Thread(target=interrupt).start()
        try:
            ll.check.compare(*pair("void @f()", "ret void", "br label %a; a:; br label %a"), timeout=100)
        finally:
            alive = psutil.wait_procs(seen, 5)[1]
            print(len(seen) > 1, [p for p in alive if p.status() != "zombie"])
    """)
    assert (done.returncode, done.stdout) == (-signal.SIGINT, "True []\n")


@pytest.mark.parametrize(
    ("head", "options", "said"),
    [
        (UNARY, {"inputs": []}, "inputs is empty"),
        (UNARY, {"inputs": [1, 2]}, "one value for each parameter"),
        (UNARY, {"inputs": [(1, 2)]}, "has 2 values, but the functions take 1"),
        (UNARY, {"inputs": [(2**32,)]}, "argument 1 of the input (4294967296,): 4294967296 does not fit i32"),
        (UNARY, {"inputs": [(None,)]}, "needs a number"),
        (UNARY, {"runs": 0}, "runs must be from 1"),
        ("i32 @f(<2 x i8> %x)", {"inputs": [((1,),)]}, "has 2 elements, but 1 were given"),
        ("i32 @f(ptr %p)", {"inputs": [([1, 2],)]}, "a pointer needs None or a buffer"),
        ("i32 @f(ptr dereferenceable(8) %p)", {"inputs": [(b"1234",)]}, "must have 8 bytes"),
        ("i32 @f({ptr, i64} %slice)", {}, "cannot pass the type { ptr, i64 }"),
        ("i32 @f(<vscale x 2 x i8> %x)", {}, "cannot pass the type <vscale x 2 x i8>"),
    ],
)  # fmt: skip
def test_bad_inputs_are_named(head, options, said):
    f = function(head, "ret i32 0")
    with pytest.raises(ll.OperandError, match=re.escape(said)):
        compare(f, f, **options)


def test_a_function_that_cannot_be_linked_is_an_error():
    functions = pair(UNARY, SAME, "%r = call i32 @nowhere(); ret i32 %r", "declare i32 @nowhere()")
    with pytest.raises(ll.LinkError, match=r"(?s)cannot run the function after: .*nowhere"):
        compare(*functions)
