"""The promises of docs/safety.md: a call that raises has changed nothing, and a call is atomic."""

import sys
import threading
import warnings

import pytest

import llforge as ll
from llforge import data, i8, i32, i64, ptr, void
from tests.support.modules import refused, start

OPAQUE = "%handle = type opaque\n@current = external global %handle"
HANDLE = ll.StructType([i64, i64], name="handle")
FRESH = ll.StructType([i64], name="fresh")
FOLDABLE = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 0\n  ret i32 %y\n}"


@pytest.mark.parametrize("struct", [HANDLE, FRESH], ids=["opaque", "new"])
@pytest.mark.parametrize(
    "call",
    [
        lambda b, x, t: b.emit(data.Add(data.Alloca(t), x)),
        lambda b, x, t: b.alloca(t, name=5),
        lambda b, x, t: b.malloc(t, x, name=5),
        lambda b, x, t: b.ptrdiff(t, ll.const(ptr, None), x),
        lambda b, x, t: b.variable(t, ll.const(t, None), name=5),
        lambda b, x, t: b.struct_gep(t, x, 0),
        lambda b, x, t: b.intrinsic("is.constant", [ll.const(t, None)], name=5),
        lambda b, x, t: b.return_(ll.const(t, None)),
        lambda b, x, t: b.module.add_global("g", t, linkage="nonsense"),
        lambda b, x, t: b.function.attributes.update([ll.Attribute("byval", t), "nonsense"]),
        lambda b, x, t: b.function.metadata.update(a=[ll.const(t, None)], b=5),
        lambda b, x, t: b.module.named_metadata.update(a=[[ll.const(t, None)]], b=[5]),
        lambda b, x, t: b.module.flags.update(a=ll.ModuleFlag("error", ll.const(t, None)), b=5),
        lambda b, x, t: ll.from_data(
            data.Module([data.Function("g", ll.FunctionType(void))] * 2, structs=[t]),
            context=b.module.context,
        ),
    ],
)
def test_failed_call_leaves_no_struct_behind(call, struct):
    b, x = start(void, i32, module=ll.parse(OPAQUE))
    with refused(b.module, None):
        call(b, x, struct)
    assert b.module.get_struct("fresh") is None
    b.alloca(ll.StructType([i8], name=struct.name))
    b.ret_void()
    b.module.verify()


def test_builder_stands_where_it_stood_after_a_failed_tree():
    b, x = start(i32, i32)
    first = b.add(x, 1)
    b.ret(first)
    b.position_after(first)
    with refused(b.module, "one type"):
        b.emit(data.Add(data.Mul(x, x), ll.const(i64, 1)))
    assert b.sub(x, 1).previous == first


def test_link_that_cannot_consume_links_nothing():
    module, other = ll.Module(), ll.parse(FOLDABLE)
    with refused(module, "while passes are running", ll.Error):
        ll.optimize(other, ll.module_pass(lambda busy: module.link(busy, consume=True)))


def test_pipeline_that_stops_halfway_keeps_what_the_earlier_passes_did():
    module = ll.parse(FOLDABLE)
    with pytest.raises(ZeroDivisionError):
        ll.optimize(module, "instsimplify", ll.module_pass(lambda _: 1 / 0), "strip")
    assert [str(inst).strip() for inst in module.functions["f"].instructions] == ["ret i32 %x"]


@pytest.mark.parametrize("passes", ["instsimplify,no-such-pass", "instsimplify,function-import"])
def test_pipeline_that_is_refused_does_not_even_set_the_target(passes):
    module = ll.parse(FOLDABLE)
    with refused(module, None):
        ll.optimize(module, passes)


UNVECTORISABLE = """
declare void @g()
define void @f() {
  br label %loop
loop:
  call void @g()
  br label %loop, !llvm.loop !0
}
!0 = distinct !{!0, !{!"llvm.loop.vectorize.enable", i1 true}}"""


def test_warning_that_is_an_error_stops_an_isolated_pipeline_before_it_counts():
    module = ll.parse(UNVECTORISABLE)
    strict = warnings.catch_warnings(action="error")
    with strict, refused(module, "not vectorized", ll.DiagnosticWarning):
        ll.optimize(module, isolate=True)


def test_edit_during_an_isolated_pipeline_is_not_lost():
    module = ll.parse(UNVECTORISABLE)
    with warnings.catch_warnings(action="always"):
        # The warning comes between the worker's start and the use of its result.
        warnings.showwarning = lambda *_: module.declare_function("late", ll.FunctionType(void))
        with pytest.raises(ll.CompileError, match="edited while a worker"):
            ll.optimize(module, isolate=True)
    assert "late" in module.functions


def in_threads(*jobs):
    """Run the jobs at once, with as many switches between them as Python will make."""
    failures = []

    def run(job):
        try:
            job()
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=run, args=[job]) for job in jobs]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert not failures


def test_no_thread_loses_another_one_s_edit():
    module = ll.Module()
    function = module.add_function("f", ll.FunctionType(void))

    def edits(thread):
        for turn in range(40):
            name = f"n-{thread}-{turn}"
            module.declare_function(f"shared{turn}", ll.FunctionType(void))
            module.add_constructor(function)
            module.named_metadata.add("list", [name])
            module.flags[name] = ll.ModuleFlag("error", turn)
            function.attributes.add(name, "yes")
            function.metadata.add("kind", [name])

    in_threads(*(lambda thread=thread: edits(thread) for thread in range(3)))
    lists = [
        module.globals["llvm.global_ctors"].initializer.operands,
        module.named_metadata["list"],
        module.flags,
        function.attributes,
        function.metadata.get_all("kind"),
    ]
    assert [len(each) for each in lists] == [120] * 5
    assert len(module.functions) == 41


def test_no_thread_sees_half_of_a_call():
    b, p, x = start(void, ptr, i32)
    b.position_before(b.ret_void())
    module = b.module

    def build():
        for _ in range(40):
            b.ptrdiff(i32, p, p)
            with pytest.raises(ll.OperandError):
                b.emit(data.Add(data.Mul(x, x), p))
            module.declare_function(f"g{len(module.functions)}", ll.FunctionType(void))

    def look():
        for _ in range(40):
            assert len(b.function.instructions) % 4 == 1
            assert len(ll.to_data(module).functions[0].blocks[0].instructions) % 4 == 1
            assert ll.analysis.call_graph(module).callees(b.function) == ()

    in_threads(build, look)
