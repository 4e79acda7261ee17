import base64
import pickle
import re
import subprocess
from pathlib import Path

import pytest

import llforge as ll
from llforge import passes
from tests.support.compilers import gcc
from tests.support.cross import lld
from tests.support.profiles import GENERATE, by_name, profiling_clang, records_in
from tests.support.tools import path_of, run_tool

SOURCE = Path(__file__).with_name("profiled.c")
UNOPTIMISED = ("-Xclang", "-disable-llvm-passes")
BRANCH = """
@g = global i32 0
define LINKAGE void @pick(i1 %c) {
  br i1 %c, label %set, label %done
set:
  store volatile i32 1, ptr @g
  br label %done
done:
  ret void
}
"""


def branch(linkage=""):
    return ll.parse(BRANCH.replace("LINKAGE", linkage))


@pytest.fixture(scope="module")
def profile():
    jit = ll.JIT()
    jit.add(branch(), optimize=GENERATE)
    for n in range(10):
        jit["pick"](n < 3)
    return jit.profile()


def counts_in(text):
    """Return all that a profile has left in the IR of each function, in order."""
    nodes = dict(re.findall(r"(?m)^(!\d+) = (.*)", text))
    return {
        name: [nodes[number] for number in re.findall(r"!prof (!\d+)", body)]
        for name, body in re.findall(r"(?ms)^define [^@]*@([\w.]+)(.*?)^}", text)
    }


def clang_module(level, clang=None):
    command = [clang or path_of("clang"), f"-O{level}", *UNOPTIMISED, "-c", "-emit-llvm", SOURCE]
    return ll.parse(subprocess.check_output([*command, "-o", "-"]))


def trained(module, level=2):
    jit = ll.JIT()
    jit.add(module, optimize=passes.Default(level, profile_generate=True))
    return jit["main"](), jit.profile()


def run_instrumented(program):
    raw = program.with_suffix(".profraw")
    return subprocess.call([program], env={"LLVM_PROFILE_FILE": str(raw)}), raw


@pytest.mark.parametrize("level", [0, 2, 3])
def test_counts_and_weights_are_clangs(level, tmp_path):
    clang, program = profiling_clang(), tmp_path / "program"
    subprocess.check_call([clang, f"-O{level}", "-fprofile-generate", SOURCE, "-o", program])
    status, raw = run_instrumented(program)
    module = clang_module(level, clang)
    result, ours = trained(module, level)
    assert result == status
    assert records_in(ours) == records_in(raw)
    assert len(by_name(ours)["main"].sites) == 3

    run_tool("llvm-profdata", "merge", raw, "-o", theirs := tmp_path / "theirs.profdata")
    ours.save(saved := tmp_path / "ours.profdata")

    def by_clang(path):
        flags = [f"-O{level}", f"-fprofile-use={path}", "-Werror", "-S", "-emit-llvm"]
        return counts_in(subprocess.check_output([clang, *flags, SOURCE, "-o", "-"], text=True))

    expected = by_clang(theirs)
    assert any("branch_weights" in node for node in expected["main"])
    assert by_clang(saved) == expected
    for source, isolate in (ours, False), (ours, True), (theirs, False), (raw, False):
        copy = clang_module(level, clang)
        ll.optimize(copy, passes.Default(level, profile_use=source), isolate=isolate)
        assert counts_in(str(copy)) == expected


SHAPES = """
struct Shape { virtual int corners() const = 0; };
struct Square : Shape { int corners() const override { return 4; } };
template <class T> [[gnu::noinline]] T checked(T x) { if (x % 5 == 0) throw x; return x; }
int count(const Shape &shape, int n);
"""
SHAPE_FILES = {
    "count.cpp": "int count(const Shape &s, int n) { return s.corners() + checked(n); }",
    "main.cpp": """
        struct Circle : Shape { int corners() const override { return 0; } };
        int main() {
          int total = 0;
          for (int n = 0; n < 50; n++)
            try {
              total += n % 3 ? count(Square(), n) : count(Circle(), checked(n + 1));
            } catch (int) { total++; }
          return total % 100;
        }""",
}


@pytest.mark.parametrize("lazy", [False, True])
def test_counts_of_cxx_in_several_files_are_clangs(lazy, tmp_path):
    clang, jit = [profiling_clang(), "--driver-mode=g++", "-O2", "-g"], ll.JIT()
    for name, text in SHAPE_FILES.items():
        (tmp_path / name).write_text(SHAPES + text)
        command = [*clang, *UNOPTIMISED, "-c", "-emit-llvm", name, "-o", "-"]
        jit.add(ll.parse(subprocess.check_output(command, cwd=tmp_path)), lazy, optimize=GENERATE)
    subprocess.check_call([*clang, "-fprofile-generate", *SHAPE_FILES], cwd=tmp_path)
    status, raw = run_instrumented(tmp_path / "a.out")
    assert jit["main"]() == status
    assert records_in(jit.profile()) == records_in(raw)


def test_value_profiles_promote_calls_and_copies():
    module = clang_module(2)
    result, profile = trained(module)
    use = passes.Default(2, profile_use=profile)
    jit = ll.JIT()
    jit.add(module, optimize=use)
    assert jit["main"]() == result
    remarks = ll.optimize(module, use, remarks="pgo-icall-prom").remarks
    assert any("Promote indirect call to halve" in remark.message for remark in remarks)
    assert '!{!"VP", i32 1, i64 299, i64 8, i64 226' in str(module)


def test_ir_that_clang_has_instrumented_counts_the_same():
    jit = ll.JIT()
    flags = ["-O2", "-fprofile-generate", "-c", "-emit-llvm"]
    jit.add(ll.parse(run_tool("clang", *flags, SOURCE, "-o", "-")))
    assert (jit["main"](), jit.profile()) == trained(clang_module(2))


def test_a_linked_program_counts_with_clangs_runtime(tmp_path):
    module, program = clang_module(2), tmp_path / "program"
    link = {"driver": profiling_clang(), "flags": ["-fprofile-generate"], "optimize": GENERATE}
    ll.link_executable(module, program, **link)
    status, raw = run_instrumented(program)
    result, profile = trained(module)
    assert (status, records_in(raw)) == (result, records_in(profile))
    content = raw.read_bytes()
    for size in range(8, len(content), 40):
        raw.write_bytes(content[:size])
        with pytest.raises(ll.ParseError, match=r"program\.profraw"):
            ll.Profile.load(raw)


@pytest.mark.parametrize("lto", ["thin", "full"])
def test_with_lto(lto, tmp_path):
    module, program = clang_module(2), tmp_path / "program"
    result, profile = trained(module)
    link = {"driver": profiling_clang(), "lto": lto}
    ll.link_executable(module, program, **link, flags=["-fprofile-generate"], optimize=GENERATE)
    status, raw = run_instrumented(program)
    assert (status, records_in(raw)) == (result, records_in(profile))
    with pytest.raises(ll.LinkError, match="needs clang's runtime"):
        ll.link_executable(module, program, **link, optimize=GENERATE)

    use, flags = passes.Default(2, profile_use=raw), ["-Wl,-z,keep-text-section-prefix"]
    ll.link_executable(module, program, **link, flags=[f"--ld-path={lld()}", *flags], optimize=use)
    assert subprocess.call([program]) == result
    assert b".text.hot" in run_tool("llvm-readelf", "--sections", program)


@pytest.mark.parametrize("link", [ll.link_executable, ll.link_shared])
def test_linking_without_the_runtime_raises(link, tmp_path):
    module, flags = ll.parse("define i32 @main() { ret i32 0 }"), ["-Wl,--gc-sections"]
    with pytest.raises(ll.LinkError, match=r'needs clang\'s runtime; link with driver="clang"'):
        link(module, tmp_path / "out", driver=gcc(), flags=flags, optimize=GENERATE)
    assert not (tmp_path / "out").exists()


def test_a_context_sensitive_profile_is_used_as_by_clang(tmp_path):
    clang, program = profiling_clang(), tmp_path / "program"
    trained(clang_module(2, clang))[1].save(first := tmp_path / "first.profdata")
    flags = ["-O2", f"-fprofile-use={first}", "-fcs-profile-generate"]
    subprocess.check_call([clang, *flags, SOURCE, "-o", program])
    both = ll.Profile.load(first).merge(ll.Profile.load(run_instrumented(program)[1]))
    both.save(path := tmp_path / "both.profdata")
    module = clang_module(2, clang)
    ll.optimize(module, passes.Default(2, profile_use=both))
    command = [clang, "-O2", f"-fprofile-use={path}", "-S", "-emit-llvm", SOURCE, "-o", "-"]
    assert "CSProfileSummary" in module.flags
    assert counts_in(str(module)) == counts_in(subprocess.check_output(command, text=True))


@pytest.mark.parametrize(
    "spec", [passes.Default(2), passes.LTO(2, pre_link=True), passes.LTO(thin=True, pre_link=True)]
)
def test_weights(spec, profile):
    module = branch()
    ll.optimize(module, spec.replace(profile_use=profile))
    entry, weights = '!{!"function_entry_count", i64 10}', '!{!"branch_weights", i32 3, i32 7}'
    assert counts_in(str(module)) == {"pick": [entry, weights]}


@pytest.mark.parametrize("linkage", ["", "weak", "weak_odr"])
@pytest.mark.parametrize("way", ["here", "isolated", "with remarks"])
def test_a_changed_function_is_named(profile, linkage, way):
    module = ll.parse(f"define {linkage} void @pick(i1 %c) {{ ret void }}")
    options = {"isolate": way == "isolated", "remarks": way == "with remarks"}
    with pytest.warns(ll.DiagnosticWarning, match="the profile does not fit @pick") as caught:
        ll.optimize(module, passes.Default(2, profile_use=profile), **options)
    assert len(caught) == 1
    assert counts_in(str(module)) == {"pick": []}


def test_functions_without_counts_are_named_also_from_the_cache(profile, tmp_path):
    module = branch()
    module.link(ll.parse("".join(f"define void @new{n}() {{ ret void }}\n" for n in range(12))))
    for _ in range(2):
        with pytest.warns(ll.DiagnosticWarning, match="no counts for @new0, .*@new9 and 2 more$"):
            ll.JIT(cache=tmp_path).add(module, optimize=passes.Default(2, profile_use=profile))


def test_a_wrong_number_of_counters_is_named(profile, tmp_path):
    ((_, hash),) = records_in(profile)
    (path := tmp_path / "short.proftext").write_text(f":ir\npick\n{hash}\n1\n5\n")
    with pytest.warns(ll.DiagnosticWarning, match="pick"):
        ll.optimize(branch(), passes.Default(2, profile_use=path))


def test_files_and_merging_agree_with_llvm_profdata(profile, tmp_path):
    profile.save(path := tmp_path / "a.profdata")
    assert b"Total functions: 1" in run_tool("llvm-profdata", "show", path)
    for form in "--binary", "--text":
        run_tool("llvm-profdata", "merge", form, path, path, "-o", tmp_path / "sum")
        assert ll.Profile.load(tmp_path / "sum") == profile.merge(profile) != profile
    assert ll.Profile.load(path) == profile
    assert (profile.functions, repr(profile)) == (("pick",), "<Profile of 1 function>")


def test_profiles_whose_counters_lie_elsewhere_do_not_merge(profile, tmp_path):
    (tmp_path / "entry").write_text(":ir\n:entry_first\nf\n1\n1\n5\n")
    with pytest.raises(ll.OperandError, match=r"cannot merge .* different options"):
        profile.merge(ll.Profile.load(tmp_path / "entry"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"\x7fELF\2\1\1" + bytes(200), "unrecognized instrumentation profile"),
        (b"int main() {}\nreturn 0;\n", "malformed"),
        (b":fe\nf\n1\n1\n5\n", "front-end profile"),
        (b"main:100:1\n 1: 100\n", "sample profile"),
        (b":ir\n:single_byte_coverage\nf\n1\n1\n1\n", "not how often"),
        (b":ir\nf\n1\n3\n5\n", "truncated"),
        (b":ir\nf\n1\n1\n5\n\nf\n1\n2\n5\n5\n", "two records of 'f' disagree"),
        (b":ir\nf\n1\n99999999999999\n5\n", "damaged"),
    ],
)
def test_a_file_that_cannot_be_used(content, cause, tmp_path):
    (path := tmp_path / "odd.profdata").write_bytes(content)
    with pytest.raises(ll.ParseError, match=rf"odd\.profdata: .*{cause}") as caught:
        passes.Default(2, profile_use=path)
    assert caught.value.filename == str(path)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("main:100:1\n 1: 100\n", ["--sample", "--extbinary"], "sample profile"),
        ("main:100:1\n 1: 100\n", ["--sample", "--binary"], "sample profile"),
        (":fe\nf\n1\n1\n5\n", [], "-fprofile-instr-generate"),
    ],
)
def test_a_binary_profile_of_another_kind(text, flags, cause, tmp_path):
    (tmp_path / "text").write_text(text)
    run_tool("llvm-profdata", "merge", *flags, tmp_path / "text", "-o", tmp_path / "binary")
    with pytest.raises(ll.ParseError, match=f"binary: .*{cause}"):
        ll.Profile.load(tmp_path / "binary")


def test_a_missing_file_or_a_directory(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"cannot read the profile .*none"):
        ll.Profile.load(tmp_path / "none")
    with pytest.raises(ll.FileError, match="directory"):
        ll.Profile.load(tmp_path)


def test_a_file_that_is_cut_off_raises(profile, tmp_path):
    profile.save(path := tmp_path / "cut.profdata")
    content = path.read_bytes()
    for size in [*range(1, len(content), 7), len(content) - 1]:
        path.write_bytes(content[:size])
        with pytest.raises(ll.ParseError, match=r"cut\.profdata"):
            ll.Profile.load(path)


@pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")
def test_damage_raises_or_leaves_a_profile_that_is_safe_to_use(profile, tmp_path):
    profile.save(path := tmp_path / "damaged.profdata")
    content, outcomes = path.read_bytes(), set()
    for place in [*range(0, 80, 5), *range(len(content) - 160, len(content), 5)]:
        path.write_bytes(content[:place] + b"\x7f" + content[place + 1 :])
        try:
            outcomes.add(ll.optimize(branch(), passes.Default(2, profile_use=path)).changed)
        except ll.ParseError as error:
            outcomes.add(error.filename)
    assert outcomes == {True, str(path)}


def test_a_spec_holds_the_content_of_its_profile(profile, tmp_path):
    profile.save(path := tmp_path / "a.profdata")
    spec = passes.Default(2, profile_use=path)
    path.unlink()
    pipeline = pickle.loads(pickle.dumps(passes.Pipeline(spec)))
    assert pipeline.passes == (passes.Default(2, profile_use=profile),)
    assert len({spec, *pipeline.passes, spec.replace(profile_use=profile.merge(profile))}) == 2
    pipeline.run(module := branch())
    assert "branch_weights" in str(module)


def test_a_pickle_from_before_profiles_opens():
    stored = base64.b64decode(
        "gASVogEAAAAAAACMDm1zZ3NwZWMuX3V0aWxzlIwHcmVidWlsZJSTlIwXbGxmb3JnZS5wYXNzZXMuc3RhbmRhcmSU"
        "jAdEZWZhdWx0lJOUfZQojAVsZXZlbJRLA4wPdmVjdG9yaXplX2xvb3BzlE6MDXZlY3Rvcml6ZV9zbHCUTowQaW50"
        "ZXJsZWF2ZV9sb29wc5SIjAx1bnJvbGxfbG9vcHOUiYwRc2ltcGxpZnlfbGliY2FsbHOUiIwQaW5saW5lX3RocmVz"
        "aG9sZJROjA5waXBlbGluZV9zdGFydJQpjBRlYXJseV9zaW1wbGlmaWNhdGlvbpQpjApjZ3NjY19sYXRllCmMCHBl"
        "ZXBob2xllIwVbGxmb3JnZS5wYXNzZXMuc2NhbGFylIwDRENFlJOUKVKUhZSMCWxvb3BfbGF0ZZQpjAhsb29wX2Vu"
        "ZJQpjAtzY2FsYXJfbGF0ZZQpjA9vcHRpbWl6ZXJfZWFybHmUKYwQdmVjdG9yaXplcl9zdGFydJQpjA52ZWN0b3Jp"
        "emVyX2VuZJQpjA5vcHRpbWl6ZXJfbGFzdJQpdYaUUpQu"
    )
    assert pickle.loads(stored) == passes.Default(3, unroll_loops=False, peephole=passes.DCE())


def test_mistakes(profile):
    use, module = passes.Default(2, profile_use=profile), branch()
    for mistake, complaint in [
        (ll.Profile, r"comes from jit\.profile"),
        (lambda: profile.merge("file"), "expected a Profile"),
        (lambda: passes.Default(2, profile_use=True), "a Profile or a path"),
        (lambda: passes.Default(2, profile_generate="directory"), "does not fit"),
        (lambda: use.replace(profile_generate=True), "not both"),
        (lambda: passes.LTO(2, profile_use=profile), "pre_link=True"),
        (lambda: ll.optimize(module, str(use)), "text holds no profile"),
        (lambda: ll.optimize(module, GENERATE, GENERATE), "not instrumented yet"),
        (lambda: ll.optimize(module.functions["pick"], GENERATE), "cannot run on one function"),
    ]:
        with pytest.raises(ll.OperandError, match=complaint):
            mistake()
    assert str(module) == str(branch())
    ll.optimize(module, GENERATE)
    for spec in GENERATE, use:
        with pytest.raises(ll.OperandError, match="not instrumented yet; instrument a clone"):
            ll.optimize(module, spec)
