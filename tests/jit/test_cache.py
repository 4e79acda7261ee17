import shutil
import subprocess
import sys

import pytest

import llforge as ll
from tests.support.jit import returning
from tests.support.tools import run_python


def result_of(value, cache, target=None, **options):
    jit = ll.JIT(target, cache)
    jit.add(returning("f", value), **options)
    return jit["f"]()


@pytest.fixture
def cache(tmp_path):
    for target in (None, ll.Target(), ll.Target.host(level=0)):
        result_of(0, None, target)  # The trampolines are then made, and stay out of the counts.
    return ll.CodeCache(tmp_path)


def test_whatever_affects_the_code_is_in_the_key(cache):
    variants = [
        {"value": 1},
        {"value": 2},
        {"value": 1, "target": ll.Target()},
        {"value": 1, "target": ll.Target.host(level=0)},
        {"value": 1, "replaceable": True},
    ]
    for variant in variants * 2:
        assert result_of(cache=cache, **variant) == variant["value"]
    assert (cache.hits, cache.misses) == (5, 5)


def test_another_process_finds_the_code_unless_llvm_has_other_options(tmp_path):
    script = """
        import sys, llforge as ll
        if sys.argv[2] == "option":
            ll.set_llvm_option("align-all-functions", 6)
        jit = ll.JIT(cache=sys.argv[1])
        jit.add(ll.parse("define i32 @f() { ret i32 4 }"), lazy=True)
        print(jit["f"](), jit.cache.hits > 0, jit.cache.misses > 0)
    """
    runs = [run_python(script, tmp_path, way).stdout for way in ("plain", "plain", "option")]
    assert runs == ["4 False True\n", "4 True False\n", "4 False True\n"]


def test_damaged_entry_is_compiled_again(cache, tmp_path):
    result_of(1, cache)
    (entry,) = tmp_path.iterdir()
    sound = entry.read_bytes()
    result_of(2, cache)
    (other,) = set(tmp_path.iterdir()) - {entry}
    flipped = [sound[:n] + bytes([sound[n] ^ 1]) + sound[n + 1 :] for n in range(0, len(sound), 50)]
    for damaged in (b"", sound[:-1], sound + b"\0", other.read_bytes(), *flipped):
        entry.write_bytes(damaged)
        assert (result_of(1, cache), cache.hits, entry.read_bytes()) == (1, 0, sound)


def test_size_is_bounded_and_what_was_used_last_stays(cache, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    small = ll.CodeCache(tmp_path, max_size=8000)
    for value in range(1, 30):
        assert (result_of(0, small), result_of(value, small)) == (0, value)
        assert sum(entry.stat().st_size for entry in tmp_path.glob("*.llforge")) <= 8000
    assert (small.hits, (tmp_path / "notes.txt").read_text()) == (28, "mine")


def test_processes_share_a_cache_that_keeps_overflowing(tmp_path):
    script = """if True:
        import sys, llforge as ll
        cache = ll.CodeCache(sys.argv[1], max_size=6000)
        for n in [*range(12)] * 4:
            jit = ll.JIT(cache=cache)
            jit.add(ll.parse(f"define i32 @f() {{ ret i32 {n} }}"))
            assert jit["f"]() == n
    """
    children = [subprocess.Popen([sys.executable, "-c", script, tmp_path]) for _ in range(3)]
    assert [child.wait() for child in children] == [0, 0, 0]


def test_directory_that_goes_or_cannot_be_made(cache, tmp_path):
    shutil.rmtree(tmp_path)
    tmp_path.write_text("a file")
    assert result_of(3, cache) == 3
    with pytest.raises(ll.FileError, match="cannot keep a cache"):
        ll.JIT(cache=tmp_path)


def test_code_does_not_depend_on_what_was_compiled_before():
    plain = "define i32 @f() { ret i32 1 }"
    kept = plain + '@llvm.used = appending global [1 x ptr] [ptr @f], section "llvm.metadata"'
    objects = set()
    for _ in range(20):
        jit = ll.JIT(isolate=False)
        jit.add(ll.parse(kept, isolate=False), private=True)
        objects.add(jit.add(ll.parse(plain, isolate=False))._unit.objects)
    assert len(objects) == 1
