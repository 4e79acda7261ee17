import threading

import pytest

import llforge as ll
from llforge import passes
from tests.support.profiles import GENERATE, by_name, records_in

DISPATCH = """
source_filename = "dispatch"
@table = global [2 x ptr] [ptr @inner, ptr @outer]
@sink = global [600 x i8] zeroinitializer
define internal i32 @inner(i32 %x) {
  %y = add i32 %x, 1
  ret i32 %y
}
define i32 @outer(i32 %x) {
  %y = mul i32 %x, 2
  ret i32 %y
}
define i32 @dispatch(i32 %which, i64 %size) {
  call void @llvm.memset.p0.i64(ptr @sink, i8 1, i64 %size, i1 false)
  %place = getelementptr ptr, ptr @table, i32 %which
  %callee = load ptr, ptr %place
  %result = call i32 %callee(i32 10)
  ret i32 %result
}
"""
CALLER = """
define i32 @call(ptr %callee) {
  %result = call i32 %callee()
  ret i32 %result
}
"""
UNKNOWN = "** External Symbol **"


def returning(name, value=1):
    return ll.parse(f"define i32 @{name}() {{ ret i32 {value} }}")


def check_dispatch(jit, unit):
    dispatch = unit["dispatch"]
    calls = [(0, 0), (0, 8), (0, 9), (0, 15), (0, 16), (1, 17), (1, 512), (1, 600)]
    assert [dispatch(*call) for call in calls] == [11] * 5 + [20] * 3
    records = by_name(jit.profile())
    sizes = {"0": 1, "8": 1, "9": 2, "16": 1, "17": 1, "512": 1, "513": 1}
    assert records["dispatch"] == ([8], [{"dispatch;inner": 5, "outer": 3}, sizes])
    assert (records["dispatch;inner"].counters, records["outer"].counters) == ([5], [3])


@pytest.mark.parametrize("mode", ["", "lazy", "replaceable", "private", "lazy replaceable"])
@pytest.mark.parametrize("level", [0, 2])
def test_counts_in_each_mode(mode, level):
    jit, module = ll.JIT(), ll.parse(DISPATCH)
    before, how = str(module), passes.Default(level, profile_generate=True)
    check_dispatch(jit, jit.add(module, optimize=how, **dict.fromkeys(mode.split(), True)))
    assert str(module) == before


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("again", [None, 2])
def test_a_module_that_was_instrumented_before(isolate, again):
    jit, module = ll.JIT(isolate=isolate), ll.parse(DISPATCH)
    ll.optimize(module, GENERATE, isolate=isolate)
    before = str(module)
    check_dispatch(jit, jit.add(module, optimize=again))
    assert str(module) == before


def test_beside_a_python_pass():
    seen = []
    note = ll.module_pass(lambda module: seen.append("__profc_outer" in module.globals))
    jit = ll.JIT()
    how = passes.Default(2, profile_generate=True, optimizer_last=note)
    check_dispatch(jit, jit.add(ll.parse(DISPATCH), optimize=how))
    assert seen == [True]


def test_a_module_in_parts():
    stores = "".join(f"store volatile i32 {n}, ptr @sink\n" for n in range(150))
    filler = "".join(f"define void @f{n}() {{ {stores} ret void }}\n" for n in range(60))
    jit = ll.JIT()
    unit = jit.add(ll.parse(DISPATCH + filler), optimize=GENERATE)
    assert len(unit._unit.objects) > 1
    for n in range(60):
        for _ in range(n % 3):
            jit[f"f{n}"]()
    check_dispatch(jit, unit)
    records = by_name(jit.profile())
    assert [records[f"f{n}"].counters for n in range(60)] == [[n % 3] for n in range(60)]


def test_the_cache_keeps_instrumented_code_and_tells_profiles_apart(tmp_path):
    for is_cached in (False, True):
        jit = ll.JIT(cache=tmp_path / "cache")
        check_dispatch(jit, jit.add(ll.parse(DISPATCH), optimize=GENERATE))
        assert (jit.cache.misses == 0) == is_cached

    def misses(profile):
        profile.save(path := tmp_path / "same.profdata")
        user = ll.JIT(cache=tmp_path / "cache")
        user.add(ll.parse(DISPATCH), optimize=passes.Default(2, profile_use=path))
        return user.cache.misses > 0

    first = jit.profile()
    jit["dispatch"](0, 0)
    assert [misses(each) for each in (first, first, jit.profile())] == [True, False, True]


def test_counts_run_on_and_a_unit_that_is_not_linked_has_zeros():
    jit = ll.JIT()
    jit.add(returning("f"), optimize=GENERATE)
    early = jit.profile()
    jit["f"]()
    assert [by_name(each)["f"].counters for each in (early, jit.profile())] == [[0], [1]]


def test_a_removed_unit_keeps_its_counts_and_its_name_as_a_target():
    jit, addresses = ll.JIT(), set()
    jit.add(ll.parse(CALLER), optimize=GENERATE)
    for name, calls, how in [("a", 2, GENERATE), ("plain", 4, None), ("b", 3, GENERATE)] * 2:
        unit = jit.add(returning(name), optimize=how)
        addresses.add(jit.address(name))
        for _ in range(calls):
            jit["call"](jit.address(name))
        unit.remove()
    assert len(addresses) < 3  # Or this would not show that they are told apart.
    records = by_name(jit.profile())
    assert records["call"].sites == [{"a": 4, "b": 6, UNKNOWN: 8}]
    assert (records["a"].counters, records["b"].counters) == ([4], [6])


def test_the_destructors_of_a_removed_unit_count():
    module = ll.parse(
        "@g = global i8 0\ndefine void @end() { store volatile i8 1, ptr @g ret void }"
    )
    module.add_destructor(module.functions["end"])
    jit = ll.JIT()
    unit = jit.add(module, optimize=GENERATE)
    jit.address("end")
    unit.remove()
    assert by_name(jit.profile())["end"].counters == [1]


def test_each_version_of_a_replaced_function_has_its_record():
    branching = """
    @g = global i1 0
    define i32 @f() {
      %c = load volatile i1, ptr @g
      br i1 %c, label %set, label %done
    set:
      store volatile i1 0, ptr @g
      br label %done
    done:
      ret i32 2
    }"""
    jit = ll.JIT()
    jit.add(ll.parse(CALLER), optimize=GENERATE)
    old = jit.add(returning("f"), replaceable=True, optimize=GENERATE)
    assert jit["call"](jit.address("f")) == 1
    jit.add(ll.parse(branching), replaceable=True, optimize=GENERATE)
    assert [jit["call"](jit.address("f")) for _ in range(2)] == [2, 2]
    profile = jit.profile()
    records = records_in(profile).items()
    assert sorted(sum(each.counters) for (name, _), each in records if name == "f") == [1, 2]
    assert [each.sites for (name, _), each in records if name == "call"] == [[{"f": 3}]]
    old.remove()
    assert jit.profile() == profile


@pytest.mark.parametrize("lazy", [False, True])
def test_copies_of_a_linkonce_function_add_up_and_internal_ones_do_not(lazy):
    text = """
    source_filename = "NAME"
    $shared = comdat any
    define linkonce_odr void @shared() noinline comdat { fence seq_cst  ret void }
    define internal void @own() noinline { fence seq_cst  ret void }
    define void @NAME() { call void @shared()  call void @own()  ret void }
    """
    jit = ll.JIT()
    for name, calls in ("a", 2), ("b", 5):
        jit.add(ll.parse(text.replace("NAME", name)), lazy, optimize=GENERATE)
        for _ in range(calls):
            jit[name]()
    counts = {name: record.counters for name, record in by_name(jit.profile()).items()}
    assert counts == {"a": [2], "a;own": [2], "b": [5], "b;own": [5], "shared": [7]}


def test_instrumented_units_do_not_need_each_other():
    jit = ll.JIT()
    first, _ = (jit.add(returning(name), optimize=GENERATE) for name in "fg")
    jit["g"]()
    first.remove()
    jit["g"]()
    assert by_name(jit.profile())["g"].counters == [2]


def test_instrumented_modules_that_were_linked_into_one():
    whole, other = ll.parse(DISPATCH), returning("f")
    for module in whole, other:
        ll.optimize(module, GENERATE)
    whole.link(other)
    jit = ll.JIT()
    check_dispatch(jit, jit.add(whole))
    assert "f" in jit.profile().functions


def test_threads_lose_no_count():
    loop = """
    define void @repeat(i32 %which, i32 %times) {
    start:
      br label %loop
    loop:
      %n = phi i32 [0, %start], [%next, %loop]
      call i32 @dispatch(i32 %which, i64 3)
      %next = add i32 %n, 1
      %more = icmp ult i32 %next, %times
      br i1 %more, label %loop, label %done
    done:
      ret void
    }
    declare i32 @dispatch(i32, i64)"""
    jit = ll.JIT()
    jit.add(ll.parse(DISPATCH), optimize=GENERATE)
    jit.add(ll.parse(loop))
    threads = [threading.Thread(target=jit["repeat"], args=(n % 2, 500_000)) for n in range(4)]
    for thread in threads:
        thread.start()
    jit.profile()
    for thread in threads:
        thread.join()
    targets = {"dispatch;inner": 1_000_000, "outer": 1_000_000}
    assert by_name(jit.profile())["dispatch"] == ([2_000_000], [targets, {"3": 2_000_000}])


def test_a_frequent_target_is_found_after_many_rare_ones():
    jit = ll.JIT()
    callees = "".join(f"define i32 @f{n}() {{ ret i32 {n} }}\n" for n in range(40))
    jit.add(ll.parse(CALLER + callees), optimize=GENERATE)
    for n in [*range(39), *[39] * 100]:
        assert jit["call"](jit.address(f"f{n}")) == n
    (site,) = by_name(jit.profile())["call"].sites
    assert (len(site), site["f39"]) == (24, 100)


def test_a_timeout_keeps_the_counts():
    jit = ll.JIT()
    endless = "define void @spin() { br label %loop\nloop: fence seq_cst  br label %loop }"
    jit.add(ll.parse(endless), optimize=GENERATE)
    with pytest.raises(ll.TrapError):
        jit.function("spin", timeout=0.05)()
    assert max(by_name(jit.profile())["spin"].counters) > 1


def test_without_counters_there_is_no_profile(tmp_path):
    jit = ll.JIT()
    jit.add(returning("f"))
    with pytest.raises(ll.LinkError):
        jit.add(returning("f"), optimize=GENERATE)
    with pytest.raises(ll.Error, match="no module in this JIT is instrumented"):
        jit.profile()
    jit.add(ll.parse("@only = global i8 0"), optimize=GENERATE)
    jit.profile().save(tmp_path / "empty")
    assert ll.Profile.load(tmp_path / "empty").functions == ()
    jit.close()
    with pytest.raises(ll.StaleHandleError):
        jit.profile()


def test_instrumentation_of_another_kind_runs_but_cannot_be_read():
    module, jit = returning("f"), ll.JIT()
    ll.set_llvm_option("pgo-block-coverage")
    try:
        ll.optimize(module, GENERATE)
    finally:
        ll.set_llvm_option("pgo-block-coverage", None)
    jit.add(module)
    assert jit["f"]() == 1
    with pytest.raises(ll.Error, match="only clang's runtime can read"):
        jit.profile()
