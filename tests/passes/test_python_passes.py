import traceback

import pytest
from msgspec.structs import replace

import llforge as ll
from llforge import i64
from llforge import passes as p
from tests.support.corpus import comparable
from tests.support.modules import compiled, refused, start
from tests.support.passes import c_module, optimised, sample
from tests.support.tools import clang_ir

FUNCTION_POINTS = ["cgscc_late", "peephole", "scalar_late", "vectorizer_start", "vectorizer_end"]
MODULE_POINTS = ["pipeline_start", "early_simplification", "optimizer_early", "optimizer_last"]

# `twice` is inlined and emptied before the inliner comes to `f`, which has an indirect call.
CALLS = """
static int twice(int x) { return x * 2; }
__attribute__((noinline)) int g(int x) { return twice(x) + 1; }
int f(int x, int (*h)(int)) { int y = g(x); return h ? h(y) : y; }
int last(int x) { return f(x, 0) + 1; }
"""


def at(point, each):
    return each if point is None else p.Default(**{point: each})


def everywhere(*points):
    return pytest.mark.parametrize("point", [None, *points])


def count_in(function):
    counter = function.module.globals["counter"]
    b = ll.Builder.before(function.blocks[0].instructions[0])
    b.store(b.add(b.load(i64, counter), 1), counter)


def test_pass_after_mem2reg_is_called_once_and_sees_no_alloca():
    seen = []

    @ll.function_pass
    def look(function):
        seen.append((function.name, len(function.find("alloca"))))

    ll.optimize(c_module("int g(void); int f(int x) { return x + g(); }"), "mem2reg", look)
    assert seen == [("f", 0)]


def test_module_pass_runs_between_the_others():
    sizes = []
    look = ll.module_pass(lambda module: sizes.append(len(module.functions)))
    ll.optimize(ll.parse(sample("ir")), look, p.GlobalDCE(), look)
    assert sizes[0] - 1 == sizes[1]


@pytest.mark.parametrize("point", FUNCTION_POINTS + MODULE_POINTS)
def test_pass_that_only_looks_runs_at_each_point_and_changes_no_outcome(point):
    seen = set()
    look = ll.function_pass(lambda f: seen.add((f.name, len(ll.analysis.loops(f)))))
    assert optimised(sample("raw"), at(point, look)) == optimised(sample("raw"))
    assert ("twin", 0) in seen


@pytest.mark.parametrize("point", FUNCTION_POINTS + MODULE_POINTS)
def test_pass_that_edits_runs_at_each_point(point):
    @ll.function_pass
    def split_blocks(function):
        for block in function.blocks:
            block.split(block.terminator)
        if function.name == "last":
            function.find("ret")[0].operands[0] = 202

    module = c_module(CALLS)
    ll.optimize(module, at(point, split_blocks))
    assert compiled(module)["last"](1) == 202
    ll.optimize(ll.parse(sample("debug")), replace(at(point, split_blocks), level=3))


@pytest.mark.parametrize("point", ["lto_early", "lto_last"])
def test_points_of_lto(point):
    seen = []
    ll.optimize(c_module(CALLS), p.LTO(**{point: ll.module_pass(seen.append)}))
    assert len(seen) == 1


def test_passes_are_refused_where_they_cannot_run():
    with pytest.raises(ll.OperandError, match="python<print> is a module pass"):
        p.Default(peephole=ll.module_pass(print))
    with pytest.raises(ll.OperandError, match="cannot run on one loop"):
        p.Default(loop_end=ll.function_pass(print))
    with refused(module := c_module(CALLS), "cannot have isolate=True"):
        ll.optimize(module, ll.function_pass(print), isolate=True)


def test_changed_tells_whether_the_pass_edited():
    def rename(function):
        function.args[0].name = "renamed"

    module = c_module(CALLS)
    assert not ll.optimize(module, ll.function_pass(str)).changed
    assert ll.optimize(module, ll.function_pass(rename)).changed


def test_optnone_functions_are_visited_unless_told():
    module, seen = ll.parse(clang_ir("void f(void) {}", "-O0")), []
    ll.optimize(module, ll.function_pass(skip_optnone=True)(seen.append))
    assert not seen
    ll.optimize(module, ll.function_pass(seen.append))
    assert seen == [module.functions["f"]]


def test_decorated_function_can_still_be_called():
    @ll.function_pass
    def size(function):
        return len(function.blocks)

    assert (size(c_module(CALLS).functions["g"]), repr(size)) == (1, "<FunctionPass size>")


def test_what_is_no_plain_function_is_refused():
    def lazy(function):
        yield function

    with pytest.raises(ll.OperandError, match="needs a function"):
        ll.function_pass("dce")
    with pytest.raises(ll.OperandError, match="would never run"):
        ll.optimize(c_module(CALLS), ll.function_pass(lazy))


@pytest.mark.parametrize("through", ["the function", "another function", "the module"])
def test_cached_dominators_are_dropped(through):
    module = ll.parse("""
        define void @first() { ret void }
        define i32 @f(i1 %c, i32 %x) {
        entry:
          br label %left
        left:
          %a = mul i32 %x, %x
          store i32 %a, ptr @sink
          br label %join
        join:
          %b = mul i32 %x, %x
          ret i32 %b
        }
        @sink = global i32 0
    """)
    f = module.functions["f"]

    def bypass_left(unit):
        if unit in (module, module.functions["f" if through == "the function" else "first"]):
            f.blocks["entry"].terminator.erase()
            ll.Builder(f.blocks["entry"]).cond_br(f.args[0], f.blocks["left"], f.blocks["join"])

    make = ll.module_pass if through == "the module" else ll.function_pass
    ll.optimize(module, "function(require<domtree>)", make(bypass_left), "early-cse")
    assert len(f.find("mul")) == 2


@pytest.mark.parametrize("make", [ll.module_pass, ll.function_pass])
def test_cached_knowledge_of_globals_is_dropped(make):
    module = ll.parse("""
        @counter = internal global i64 0
        define internal void @quiet() { ret void }
        define i64 @f() {
          store i64 5, ptr @counter
          call void @quiet()
          %after = load i64, ptr @counter
          ret i64 %after
        }
    """)
    quiet = module.functions["quiet"]
    add_counter = make(lambda unit: unit in (module, quiet) and count_in(quiet))
    ll.optimize(module, "require<globals-aa>", add_counter, "gvn")
    assert compiled(module)["f"]() == 6


def test_counter_in_a_function_that_was_free_of_effects():
    source = (
        "__attribute__((noinline)) int f(int x) { return x * 3; } int g(int x) { return f(x); }"
    )
    module = ll.parse(clang_ir(source, "-O2") + "@counter = global i64 0\n")
    (b,) = start(i64, name="read", module=module)
    b.ret(b.load(i64, module.globals["counter"]))
    assert "memory(none)" in str(module)

    @ll.module_pass
    def add_counter(module):
        count_in(module.functions["f"])
        module.functions["f"].drop_inferred_attributes()

    ll.optimize(module, add_counter, p.Default())
    jit = compiled(module)
    assert (jit["g"](1), jit["f"](2), jit["read"]()) == (3, 6, 2)


def test_pass_is_not_run_on_the_functions_that_it_adds():
    module = c_module(CALLS)
    declared, before = len(module.functions), sum(not f.is_declaration for f in module.functions)
    ll.optimize(module, ll.function_pass(lambda f: f.clone(f"{f.name}.copy")))
    assert len(module.functions) == declared + before


@everywhere(*FUNCTION_POINTS, *MODULE_POINTS)
def test_exception_comes_out_with_its_traceback_and_leaves_a_usable_module(point):
    def helper():
        raise ZeroDivisionError("mine")

    @ll.function_pass
    def failing(function):
        if function.name == "f":
            helper()

    module = c_module(CALLS)
    with pytest.raises(ZeroDivisionError, match="mine") as caught:
        ll.optimize(module, at(point, failing), remarks=True, timings=True)
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][-2:] == ["failing", "helper"]
    assert caught.value.__notes__ == ["in the pass 'failing' on @f"]
    ll.optimize(module)
    assert compiled(module)["last"](1) == 4
    module.close()


@everywhere(*FUNCTION_POINTS, *MODULE_POINTS)
@pytest.mark.parametrize("victim", ["f", "last"])
def test_invalid_ir_is_blamed_on_the_pass_before_another_sees_it(point, victim):
    done, seen = [], []

    @ll.function_pass
    def careless(function):
        if function.name == "f" and not done:
            done.append(function.module.functions[victim].blocks[-1].terminator.erase())

    look = ll.function_pass(lambda function: seen.append(function.name) if done else None)
    with pytest.raises(ll.VerifyError, match=f"pass 'careless' left invalid IR in @{victim}"):
        ll.optimize(c_module(CALLS), at(point, [careless, look]), "licm")
    assert victim not in seen


ESCAPING = """
define void @parent() {
  %slot = alloca i32
  call void (...) @llvm.localescape(ptr %slot)
  ret void
}
define void @child(ptr %frame) {
  call ptr @llvm.localrecover(ptr @parent, ptr %frame, i32 0)
  ret void
}"""


def test_edit_that_only_the_whole_module_shows_to_be_invalid():
    @ll.function_pass
    def careless(function):
        if function.name == "parent":
            function.find("call")[0].erase()

    with pytest.raises(ll.VerifyError, match="pass 'careless' left invalid IR"):
        ll.optimize(ll.parse(ESCAPING), careless)


def test_pass_on_its_own_that_breaks_a_function_which_it_has_left():
    @ll.function_pass
    def careless(function):
        ll.Builder.before(function.entry.terminator).alloca(i64)
        if function.previous:
            function.previous.entry.terminator.erase()

    m = ll.parse("define void @a() { ret void }\ndefine void @b() { ret void }")
    with pytest.raises(ll.VerifyError, match="pass 'careless' left invalid IR in @a"):
        ll.optimize(m, careless)


@pytest.mark.parametrize("then", [(), ("default<O2>",)])
def test_module_pass_that_leaves_invalid_ir(then):
    @ll.module_pass(name="detacher")
    def detach(module):
        module.functions["g"].instructions[-1].detach()

    with pytest.raises(ll.VerifyError, match="pass 'detacher' left invalid IR in @g"):
        ll.optimize(c_module(CALLS), detach, *then)


@everywhere("peephole", "optimizer_last")
@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda f: f.erase(), "erased @last while running on it"),
        (lambda f: f.delete_body(), "erased @last's body"),
        (lambda f: f.module.close(), "cannot be closed while passes are running"),
        (lambda f: f.module.context.close(), "cannot be closed while passes are running"),
        (lambda f: f.module.link(f.module.clone()), "cannot be linked"),
        (lambda f: ll.optimize(f.module), "cannot be optimised again"),
        (lambda f: ll.optimize(f), "cannot be optimised again"),
        (lambda f: ll.optimize(f.module, isolate=True), "cannot be optimised again"),
    ],
)
def test_re_entry_raises(point, action, message):
    module = c_module(CALLS)
    meddle = ll.function_pass(lambda f: f.name == "last" and action(f))
    with pytest.raises(ll.Error, match=message):
        ll.optimize(module, at(point, meddle))
    ll.optimize(module)
    assert compiled(module)["g"](1) == 3


def test_function_pass_may_erase_another_function():
    module = c_module(CALLS)
    erase = ll.function_pass(lambda f: f.name == "g" and module.functions["last"].erase())
    ll.optimize(module, "function(require<memoryssa>)", erase, "gvn")
    assert "last" not in module.functions


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda b, last: b.call(last, [1]), "made @g refer to @last"),
        (lambda b, last: b.call(last.clone("new"), [1]), "made @g refer to @new"),
        (lambda b, last: last.erase(), "erased a function"),
        (lambda b, last: last.delete_body(), "deleted the body of @last"),
    ],
)
def test_call_graph_cannot_be_changed_under_the_inliner(action, message):
    module, done = c_module(CALLS), []

    @ll.function_pass
    def meddle(function):
        if function.name == "g" and not done:
            b = ll.Builder.before(function.blocks[-1].terminator)
            done.append(action(b, module.functions["last"]))

    with pytest.raises(ll.Error, match=message):
        ll.optimize(module, p.Default(scalar_late=meddle))
    module.verify()


def test_calls_of_declarations_can_be_added_under_the_inliner():
    @ll.function_pass
    def trace(function):
        hook = function.module.declare_function("hook", ll.FunctionType(ll.void))
        ll.Builder.before(function.blocks[-1].terminator).call(hook, [])
        function.drop_inferred_attributes()

    module = c_module(CALLS)
    ll.optimize(module, p.Default(scalar_late=trace))
    assert "call void @hook" in str(module.functions["g"])


def test_pass_may_optimise_a_copy():
    copies = []

    @ll.module_pass
    def try_out(module):
        copies.append(module.clone())
        assert ll.optimize(copies[0], remarks="inline").remarks

    module = c_module(CALLS)
    assert ll.optimize(module, try_out, p.Default(), remarks="inline").remarks
    assert comparable(module) == comparable(copies[0])
