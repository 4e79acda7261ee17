import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import llforge as ll
from llforge.check import prove
from tests.support.checking import function, optimized, pair
from tests.support.tools import run_python

UNARY, BINARY = "i32 @f(i32 %x)", "i32 @f(i32 %x, i32 %y)"
TEST, LOGIC = "i1 @f(i32 %x, i32 %y)", "i1 @f(i1 %x, i1 %y)"
V = "<2 x i32>"
VECTOR = f"{V} @f({V} %x, {V} %y)"
GUARDED = "%z = icmp eq i32 %y, 0; br i1 %z, label %a, label %b; a:; ret i32 0; b:; %r = udiv i32 %x, %y; ret i32 %r"
# This is right, but a solver for bits takes for ever to see it.
HARD = (
    "i64 @f(i64 %x, i64 %y)",
    "%q = udiv i64 %x, %y; %p = mul i64 %q, %y; %r = sub i64 %x, %p; ret i64 %r",
    "%r = urem i64 %x, %y; ret i64 %r",
)


def returning(head, *bodies):
    """Finish each body that has no `ret` by returning `%r`."""
    result = head.partition(" @f")[0]
    return [body if "ret " in body else f"{body}; ret {result} %r" for body in bodies]


WRONG = {
    "sdiv to ashr": (UNARY, "%r = sdiv i32 %x, 4", "%r = ashr i32 %x, 2"),
    "srem to and": (UNARY, "%r = srem i32 %x, 8", "%r = and i32 %x, 7"),
    "x + 1 > x": (TEST, "%a = add i32 %x, 1; %r = icmp sgt i32 %a, %x", "ret i1 true"),
    "x * 2 / 2": (UNARY, "%a = mul i32 %x, 2; %r = sdiv i32 %a, 2", "ret i32 %x"),
    "shl then lshr": (UNARY, "%a = shl i32 %x, 3; %r = lshr i32 %a, 3", "ret i32 %x"),
    "compare by subtracting": (TEST, "%r = icmp slt i32 %x, %y", "%d = sub i32 %x, %y; %r = icmp slt i32 %d, 0"),
    "abs is not negative": (TEST, "%a = call i32 @llvm.abs(i32 %x, i1 0); %r = icmp sge i32 %a, 0", "ret i1 true"),
    "midpoint": (BINARY, "%a = lshr i32 %x, 1; %b = lshr i32 %y, 1; %r = add i32 %a, %b", "%s = add i32 %x, %y; %r = lshr i32 %s, 1"),
    "new nsw": (BINARY, "%r = add i32 %x, %y", "%r = add nsw i32 %x, %y"),
    "new exact": (UNARY, "%r = lshr i32 %x, 1", "%r = lshr exact i32 %x, 1"),
    "new disjoint": (BINARY, "%r = or i32 %x, %y", "%r = or disjoint i32 %x, %y"),
    "new samesign": (TEST, "%r = icmp ult i32 %x, %y", "%r = icmp samesign ult i32 %x, %y"),
    "new nneg": ("i32 @f(i8 %x)", "%r = zext i8 %x to i32", "%r = zext nneg i8 %x to i32"),
    "new nuw on trunc": ("i8 @f(i32 %x)", "%r = trunc i32 %x to i8", "%r = trunc nuw i32 %x to i8"),
    "reassociation keeps nsw": ("i32 @f(i32 %x, i32 %y, i32 %z)", "%a = add nsw i32 %x, %y; %r = add nsw i32 %a, %z", "%a = add nsw i32 %y, %z; %r = add nsw i32 %x, %a"),
    "mul nsw by the least to shl nsw": (UNARY, "%r = mul nsw i32 %x, -2147483648", "%r = shl nsw i32 %x, 31"),
    "sub nsw to add of the negation": (BINARY, "%r = sub nsw i32 %x, %y", "%n = sub i32 0, %y; %r = add nsw i32 %x, %n"),
    "select to and": (LOGIC, "%r = select i1 %x, i1 %y, i1 false", "%r = and i1 %x, %y"),
    "select to branch": (LOGIC, "%r = select i1 %x, i1 %y, i1 false", "br i1 %x, label %a, label %b; a:; ret i1 %y; b:; ret i1 false"),
    "hoisted division": (BINARY, GUARDED, "%q = udiv i32 %x, %y; %z = icmp eq i32 %y, 0; %r = select i1 %z, i32 0, i32 %q"),
    "negation by sdiv": (UNARY, "%r = sub i32 0, %x", "%r = sdiv i32 %x, -1"),
    "dropped freeze": (UNARY, "%r = freeze i32 %x", "ret i32 %x"),
    "duplicated freeze": (UNARY, "%a = freeze i32 %x; %r = sub i32 %a, %a", "%a = freeze i32 %x; %b = freeze i32 %x; %r = sub i32 %a, %b"),
    "freeze moved past a mask": (UNARY, "%a = freeze i32 %x; %r = and i32 %a, 1", "%a = and i32 %x, 1; %r = freeze i32 %a"),
    "zero from poison": (UNARY, "ret i32 0", "%r = mul i32 %x, 0"),
    "rotation by shifts": (BINARY, "%r = call i32 @llvm.fshl(i32 %x, i32 %x, i32 %y)", "%n = sub i32 32, %y; %a = shl i32 %x, %y; %b = lshr i32 %x, %n; %r = or i32 %a, %b"),
    "ctlz of zero": (UNARY, "%r = call i32 @llvm.ctlz(i32 %x, i1 0)", "%r = call i32 @llvm.ctlz(i32 %x, i1 1)"),
    "range on a call": (UNARY, "%r = call i32 @llvm.ctpop(i32 %x)", "%r = call range(i32 0, 32) i32 @llvm.ctpop(i32 %x)"),
    "noundef on a call": (UNARY, "%r = call i32 @llvm.ctpop(i32 %x)", "%r = call i32 @llvm.ctpop(i32 noundef %x)"),
    "new assumption": (LOGIC, "ret i1 %x", "call void @llvm.assume(i1 %y); ret i1 %x"),
    "new unreachable": ("void @f()", "ret void", "unreachable; dead:; ret void"),
    "lost case": (UNARY, "switch i32 %x, label %a [i32 7, label %b i32 9, label %b]; a:; ret i32 0; b:; ret i32 1", "%c = icmp eq i32 %x, 7; %r = zext i1 %c to i32"),
    "poison lane": (VECTOR, f"ret {V} %x", f"%r = shufflevector {V} %x, {V} %y, {V} <i32 0, i32 poison>"),
    "through a wide integer": (VECTOR, f"ret {V} %x", f"%w = bitcast {V} %x to i64; %r = bitcast i64 %w to {V}"),
}  # fmt: skip

RIGHT = {
    "mul to shl": ("i64 @f(i64 %x)", "%r = mul nsw nuw i64 %x, 8", "%r = shl nsw nuw i64 %x, 3"),
    "exact sdiv to ashr": (UNARY, "%r = sdiv exact i32 %x, 4", "%r = ashr exact i32 %x, 2"),
    "x + 1 > x": (TEST, "%a = add nsw i32 %x, 1; %r = icmp sgt i32 %a, %x", "ret i1 true"),
    "dropped flags": (BINARY, "%r = mul nsw nuw i32 %x, %y", "%r = mul i32 %y, %x"),
    "x / x": (UNARY, "%r = sdiv i32 %x, %x", "ret i32 1"),
    "and to select": (LOGIC, "%r = and i1 %x, %y", "%r = select i1 %x, i1 %y, i1 false"),
    "select to and of a freeze": (LOGIC, "%r = select i1 %x, i1 %y, i1 false", "%z = freeze i1 %y; %r = and i1 %x, %z"),
    "safe divisor": (BINARY, GUARDED, "%z = icmp eq i32 %y, 0; %d = select i1 %z, i32 1, i32 %y; %q = udiv i32 %x, %d; %r = select i1 %z, i32 0, i32 %q"),
    "new freeze": (UNARY, "ret i32 %x", "%r = freeze i32 %x"),
    "frozen poison is any number": (UNARY, "%r = freeze i32 poison", "ret i32 42"),
    "frozen poison is any function": (UNARY, "%p = freeze i32 poison; %r = add i32 %p, 5", "%a = freeze i32 %x; %r = mul i32 %a, 3"),
    "freeze moved to the operand": (UNARY, "%a = add nsw i32 %x, 1; %r = freeze i32 %a", "%a = freeze i32 %x; %r = add i32 %a, 1"),
    "freeze moved to the result": (UNARY, "%a = freeze i32 %x; %r = add i32 %a, 1", "%a = add i32 %x, 1; %r = freeze i32 %a"),
    "freezes merged": (UNARY, "%a = freeze i32 %x; %b = freeze i32 %x; %r = mul i32 %a, %b", "%c = freeze i32 %x; %r = mul i32 %c, %c"),
    "freezes swapped": (BINARY, "%1 = freeze i32 %x; %2 = freeze i32 %y; %r = mul i32 %1, %2", "%1 = freeze i32 %y; %2 = freeze i32 %x; %r = mul i32 %2, %1"),
    "freeze of a branch's condition": (LOGIC, "br i1 %x, label %a, label %a; a:; %r = freeze i1 %x", "ret i1 %x"),
    "assumption": (UNARY, "%c = icmp ult i32 %x, 8; call void @llvm.assume(i1 %c); %r = and i32 %x, 7", "ret i32 %x"),
    "unreachable arm": (LOGIC, "br i1 %x, label %a, label %b; a:; unreachable; b:; ret i1 %x", "ret i1 false"),
    "store to poison": (UNARY, "store i1 true, ptr poison; ret i32 1", "ret i32 2"),
    "poison by -1": (UNARY, "%a = sdiv i32 poison, -1; ret i32 1", "ret i32 2"),
    "overflowing srem": ("i1 @f()", "%a = srem i1 1, 1; ret i1 0", "ret i1 1"),
    "one lane divides by zero": (VECTOR, f"%r = udiv {V} %x, <i32 1, i32 0>", f"ret {V} %y"),
    "two cases, one block": (UNARY, "e:; switch i32 %x, label %a [i32 1, label %b i32 3, label %b]; a:; br label %b; b:; %r = phi i32 [0, %a], [1, %e], [1, %e]", "%m = and i32 %x, -3; %c = icmp eq i32 %m, 1; %r = zext i1 %c to i32"),
    "dead code may be anything": (UNARY, "e:; br label %out; dead:; %v = load i32, ptr null; br i1 undef, label %dead, label %out; out:; %r = phi i32 [%x, %e], [%v, %dead]", "ret i32 %x"),
    "overflow flag": (TEST, "%p = call {i32, i1} @llvm.uadd.with.overflow(i32 %x, i32 %y); %r = extractvalue {i32, i1} %p, 1", "%s = add i32 %x, %y; %r = icmp ult i32 %s, %x"),
    "any lane": ("i1 @f(<8 x i1> %x)", "%r = call i1 @llvm.vector.reduce.or(<8 x i1> %x)", "%b = bitcast <8 x i1> %x to i8; %r = icmp ne i8 %b, 0"),
    "power of two": (TEST, "%n = call i32 @llvm.ctpop(i32 %x); %r = icmp ult i32 %n, 2", "%d = add i32 %x, -1; %a = and i32 %x, %d; %r = icmp eq i32 %a, 0"),
    "wide": ("i1000 @f(i1000 %x)", "%r = add i1000 %x, %x", "%r = shl i1000 %x, 1"),
}  # fmt: skip


def functions(head, *bodies):
    return pair(head, *returning(head, *bodies))


def has_poison(value):
    return any(map(has_poison, value)) if isinstance(value, tuple) else isinstance(value, ll.Poison)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_rewrite_is_refuted(name):
    before, after = functions(*WRONG[name])
    proof = prove(before, after)
    assert proof.verdict == "refuted"
    assert not proof
    assert proof.before != proof.after
    if not has_poison((proof.args, proof.before, proof.after)) and not isinstance(proof.after, str):
        ran = [ll.JIT().add(each.module)["f"](*proof.args) for each in (before, after)]
        assert ran == [proof.before, proof.after]


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rewrite_is_proved(name):
    proof = prove(*functions(*RIGHT[name]))
    assert (proof.verdict, proof.reason, proof.args, bool(proof)) == ("proved", None, None, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ctlz of zero", "for %x = 0, before gives 32, but after gives poison"),
        ("negation by sdiv", "for %x = -2147483648, before gives -2147483648, but after has undefined behaviour"),
        ("select to and", "for %x = false, %y = poison, before gives false, but after gives poison"),
        ("new unreachable", "with no arguments, before returns, but after has undefined behaviour"),
        ("dropped freeze", "for %x = poison, before gives 0, or whatever else its freeze allows, but after gives poison"),
    ],
)  # fmt: skip
def test_a_refutation_prints_the_arguments_and_both_results(name, text):
    assert str(prove(*functions(*WRONG[name]))) == f"refuted: {text}"


def test_a_counterexample_has_poison_only_if_it_must():
    proof = prove(*functions(BINARY, "ret i32 %x", "%a = and i32 %y, 1; %r = add nsw i32 %x, %a"))
    assert not has_poison((proof.args, proof.after))
    (x, _), after = (proof := prove(*functions(*WRONG["through a wide integer"]))).args, proof.after
    assert [isinstance(lane, ll.Poison) for lane in x].count(True) == 1
    assert after == (ll.Poison(ll.i32),) * 2


@pytest.mark.parametrize(
    ("weak", "strong"),
    [
        ("i8 @f(i8 %x)", "i8 @f(i8 noundef %x)"),
        ("i8 @f(i8 %x)", "noundef i8 @f(i8 %x)"),
        ("i8 @f(i8 range(i8 0, 11) %x)", "i8 @f(i8 range(i8 0, 10) %x)"),
        ("i8 @f(i8 range(i8 -3, 3) %x)", "range(i8 -3, 2) i8 @f(i8 range(i8 -3, 3) %x)"),
        ("i8 @f(i8 range(i8 100, -100) %x)", "i8 @f(i8 noundef range(i8 100, -100) %x)"),
        ("i8 @f(i8 %x)", "i8 @f(i8 range(i8 0, 0) %x)"),
        ("i8 @f(i8 %x)", "i8 @f(i8 %x) noreturn"),
    ],
)
def test_an_attribute_may_be_dropped_but_not_added(weak, strong):
    weaker, stronger = function(weak, "ret i8 %x"), function(strong, "ret i8 %x")
    assert prove(stronger, weaker).verdict == "proved"
    assert prove(weaker, stronger).verdict == "refuted"


def test_range_metadata_may_have_gaps():
    body = "%r = call i8 @llvm.ctpop(i8 %x){}; ret i8 %r".format
    ranges = "!0 = !{i8 0, i8 3, i8 4, i8 9}"
    proof = prove(*pair("i8 @f(i8 %x)", body(""), body(", !range !0"), ranges))
    assert (proof.before, proof.after) == (3, ll.Poison(ll.i8))


@pytest.mark.parametrize(
    ("setting", "lane"),
    [("", 0), ('target datalayout = "E"', 1), ('target triple = "s390x-linux-gnu"', 1)],
)
def test_a_bitcast_follows_the_byte_order(setting, lane):
    low = "%w = bitcast <2 x i8> %x to i16; %r = trunc i16 %w to i8; ret i8 %r"
    picked = [f"%r = extractelement <2 x i8> %x, i32 {n}; ret i8 %r" for n in (lane, 1 - lane)]
    verdicts = [prove(*pair("i8 @f(<2 x i8> %x)", low, each, setting)).verdict for each in picked]
    assert verdicts == ["proved", "refuted"]


def test_what_the_optimiser_infers_is_proved():
    body = "%a = xor i8 %x, 5; %b = xor i8 %a, 5; ret i8 %b"
    before = function("i8 @f(i8 noundef %x)", body)
    after = optimized(before, "default<O2>")
    assert "returned" in after.args[0].attributes
    assert prove(before, after)


@pytest.mark.parametrize(
    ("head", "body", "reason"),
    [
        ("i32 @f(ptr %p)", "%r = load i32, ptr %p, !noundef !0", "load, and the model has no memory"),
        (UNARY, "%p = alloca i32; ret i32 0", "memory"),
        (UNARY, "store volatile i32 1, ptr poison; ret i32 0", "memory"),
        (UNARY, "store i32 1, ptr @v; ret i32 0", "memory"),
        (UNARY, "ret i32 ptrtoint (ptr @v to i32)", "memory"),
        ("i32 @f(ptr %p)", "ret i32 0", "pointers"),
        ("i1 @f(ptr %p)", "%r = icmp eq ptr %p, null", "pointers"),
        ("float @f(float %x)", "%r = fadd float %x, 1.0", "floats"),
        ("i32 @f(float %x)", "%r = bitcast float %x to i32", "floats"),
        ("float @f(float %x)", "%r = call float @llvm.fabs(float %x)", "floats"),
        (UNARY, "%r = add i32 %x, undef", "undef"),
        (VECTOR, f"%r = add {V} %x, <i32 1, i32 undef>", "undef"),
        (UNARY, "br label %a; a:; br label %a; b:; ret i32 0", "a loop through %a"),
        (UNARY, "%r = call i32 @g(i32 %x)", "a call of @g"),
        (UNARY, '%r = call i32 asm "", "=r"()', "inline assembly"),
        (UNARY, "call void @llvm.trap(); ret i32 0", "@llvm.trap"),
        (UNARY, "%r = call i32 @llvm.smul.fix(i32 %x, i32 %x, i32 2)", "@llvm.smul.fix.i32"),
        (UNARY, 'call void @llvm.assume(i1 true) ["noundef"(i32 %x)]; ret i32 0', 'bundle "noundef"'),
        (UNARY, "%r = call i32 @llvm.ctpop(i32 %x) noreturn", "attribute noreturn"),
        (UNARY, "%r = call i32 @llvm.ctpop(i32 returned %x)", "attribute returned"),
        (UNARY, "%r = add i32 %x, 1, !mine !0", "metadata !mine"),
        (f"{UNARY} speculatable", "ret i32 0", "attribute speculatable"),
        (f"{UNARY} prologue i8 0", "ret i32 0", "prologue"),
        ("i32 @f(i32 returned %x)", "ret i32 0", "marked returned"),
        ("i32 @f(<vscale x 2 x i32> %x)", "ret i32 0", "scalable"),
        ("i32 @f(i5000 %x)", "ret i32 0", "4096 bits"),
        ("i32 @f([1000000000 x i8] %x)", "ret i32 0", "4096 lanes"),
    ],
)  # fmt: skip
def test_what_is_not_modelled_is_unknown_even_against_itself(head, body, reason):
    (body,) = returning(head.partition(")")[0], body)
    f = function(head, body, "declare i32 @g(i32)\n@v = global i32 0\n!0 = !{}")
    proof = prove(f, f)
    assert (proof.verdict, proof.args, bool(proof)) == ("unknown", None, False)
    assert reason in proof.reason


def test_the_reason_names_the_side():
    proof = prove(*pair(UNARY, "ret i32 0", "ret i32 undef"))
    assert str(proof) == "unknown: @f (after) has an undef value, which is not modelled"


def test_another_way_of_passing_is_not_proved():
    before, after = (function(f"{how} i8 @f(i8 %x)", "ret i8 %x") for how in ("zeroext", "signext"))
    assert "zeroext" in prove(before, after).reason


def test_structs_may_have_other_names():
    before, after = (
        function(f"%{t} @f(%{t} %x)", f"%r = {code}; ret %{t} %r", f"%{t} = type {{i8, i1}}")
        for t, code in (("a", "insertvalue %a %x, i8 1, 0"), ("b", "insertvalue %b %x, i8 2, 0"))
    )
    proof = prove(before, after)
    assert (proof.before[0], proof.after[0]) == (1, 2)


def test_long_functions_need_no_recursion():
    steps = [f"br label %b{n}; b{n}:; %v{n + 1} = add i32 %v{n}, 1" for n in range(3000)]
    long = "; ".join(["%v0 = add i32 %x, 0", *steps, "ret i32 %v3000"])
    assert prove(*functions(UNARY, long, "%r = add i32 %x, 3000"), timeout=60)


def test_threads_may_prove_at_once():
    pairs = [functions(*each) for each in list(WRONG.values())[:8]]
    with ThreadPoolExecutor(4) as pool:
        assert {proof.verdict for proof in pool.map(lambda p: prove(*p), pairs)} == {"refuted"}


def test_running_out_of_time_is_unknown():
    proof = prove(*pair(*HARD), timeout=0.2)
    assert str(proof) == "unknown: the solver ran out of time (timeout=0.2)"


def test_ctrl_c_is_not_a_verdict():
    script = f"""
import llforge as ll, os, signal, threading, z3
from tests.support.checking import pair
functions = pair(*{HARD!r})
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
print(ll.check.prove(*functions, timeout=100), flush=True)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=90)
    assert (done.returncode, done.stdout) == (-signal.SIGINT, b"")


def test_without_z3_the_error_says_how_to_get_it():
    done = run_python("""
        import sys
        sys.modules["z3"] = None
        import llforge as ll
        f = ll.parse("define void @f() { ret void }").functions["f"]
        for call in lambda: ll.check.prove(f, f), lambda: ll.check.proving(ll.function_pass(id)):
            try:
                call()
            except ll.Error as error:
                print(error)
    """)
    assert done.stdout.count('pip install "llforge[prove]"') == 2


@pytest.mark.parametrize("check", [prove, ll.check.compare])
def test_bad_arguments_are_named(check):
    f = function(UNARY, "ret i32 0", "declare i32 @g(i32)")
    cases = [
        (
            function("i64 @f(i32 %x)", "ret i64 0"),
            "@f is i32 (i32) before, but @f is i64 (i32) after",
        ),
        (f.module, "pick one with .functions[name]"),
        (f.module.functions["g"], "@g is only declared"),
    ]
    for after, message in cases:
        with pytest.raises(ll.OperandError, match=re.escape(message)):
            check(f, after)
    for timeout in 0, -1, "1", float("nan"), None:
        with pytest.raises(ll.OperandError, match="timeout must be a positive number"):
            check(f, f, timeout=timeout)
    f.blocks[0].terminator.erase()
    with pytest.raises(ll.VerifyError):
        check(f, f)
