"""Archives, files of several modules and objects with embedded bitcode."""

import re
import subprocess
from pathlib import Path

import pytest

import llforge as ll
from tests.support.containers import archived, compiled, rlib
from tests.support.cross import lld
from tests.support.tools import run_tool

TOP = "int base(void); int top(void) { return base() + 2; }"
BASE = "int base(void) { return 40; }"
RUST = '#![no_std]\n#[no_mangle] pub extern "C" fn triple(x: i32) -> i32 { x.wrapping_mul(3) }'
MACOS = ["--no-default-config", "--target=arm64-apple-macos12"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def defined(module):
    return {function.name for function in module.functions if not function.is_declaration}


def both(*flags):
    return compiled("top.c", TOP, *flags), compiled("base.c", BASE, *flags)


def saved(name, text):
    ll.parse(text).save(name)
    return name


@pytest.mark.parametrize("option", ["--format=gnu", "--format=bsd", "--format=darwin", "--thin"])
def test_an_archive_gives_all_of_its_members(option, monkeypatch):
    members = compiled("top.c", TOP, "-flto"), compiled("base.c", BASE, "-flto=thin")
    Path("out").mkdir()
    path = Path(archived("out/lib.a", *members, options=[option])).resolve()
    monkeypatch.chdir("/")
    context = ll.Context()
    module = ll.load(path, context=context)
    assert (defined(module), module.name, module.context) == ({"top", "base"}, str(path), context)
    jit = ll.JIT()
    jit.add(module)
    assert jit["top"]() == 42


def test_bytes_are_read_as_files_are_but_lead_to_no_other_file():
    members = both("-flto")
    assert defined(ll.parse(Path(archived("lib.a", *members)).read_bytes())) == {"top", "base"}
    thin = Path(archived("thin.a", *members, options=["--thin"]))
    with pytest.raises(ll.ParseError, match="load it by its path"):
        ll.parse(thin.read_bytes())
    Path("base.o").unlink()
    with pytest.raises(FileNotFoundError, match=r"thin.a\(base.o\)"):
        ll.load(thin)


@pytest.mark.parametrize("flags", [["-flto"], [*MACOS, "-flto"]])
def test_a_file_of_several_modules_gives_all(flags):
    top, base = both(*flags)
    run_tool("llvm-cat", top, base, "-o", "written.bc")
    run_tool("llvm-cat", "-b", top, base, "-o", "copied.bc")
    Path("joined.bc").write_bytes(Path(top).read_bytes() + Path(base).read_bytes())
    for name in "written.bc", "copied.bc", "joined.bc":
        assert defined(ll.load(name)) == {"top", "base"}
        whole = Path(name).read_bytes()
        with pytest.raises(ll.ParseError, match=r"cut.bc"):
            ll.parse(whole[: len(whole) * 3 // 4], name="cut.bc")


def test_a_split_unit_in_an_archive_keeps_what_only_its_vtable_uses():
    source = "struct S { virtual int f() { return 4; } }; S *make() { return new S; }"
    flags = ["-flto=thin", "-fsplit-lto-unit", "-fwhole-program-vtables", "-fvisibility=hidden"]
    members = compiled("base.c", BASE, "-flto=thin"), compiled("shape.cpp", source, *flags)
    module = ll.load(archived("lib.a", *members))
    assert "_ZN1S1fEv" in defined(module)
    assert not module.globals["_ZTV1S"].is_declaration


def test_an_inline_definition_stays_for_a_later_member():
    members = [
        saved("a.bc", "@a = global i8 0"),
        saved("b.bc", "define linkonce_odr void @inline() { ret void }"),
        saved("c.bc", "declare void @inline()  @c = global ptr @inline"),
    ]
    assert defined(ll.load(archived("lib.a", *members))) == {"inline"}


@pytest.mark.parametrize(
    "flags",
    [
        ["-fembed-bitcode"],
        ["-flto", "-ffat-lto-objects"],
        [*MACOS, "-fembed-bitcode"],
        ["--no-default-config", "--target=x86_64-windows-msvc", "-fembed-bitcode"],
    ],
)
def test_objects_give_their_embedded_bitcode(flags):
    top, base = both(*flags)
    assert defined(ll.load(top)) == {"top"}
    assert defined(ll.load(archived("lib.a", top, base))) == {"top", "base"}


def test_a_partial_link_gives_all_its_modules_and_tells_of_code_without_ir():
    subprocess.run([lld(), "-r", *both("-fembed-bitcode"), "-o", "all.o"], check=True)
    assert defined(ll.load("all.o")) == {"top", "base"}
    subprocess.run([lld(), "-r", "top.o", compiled("base.c", BASE), "-o", "some.o"], check=True)
    with pytest.warns(ll.DiagnosticWarning, match=r"some.o: .*no IR for base"):
        assert defined(ll.load("some.o")) == {"top"}


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([], "only machine code"),
        (MACOS, "only machine code"),
        (["-fembed-bitcode=marker"], "only the marker"),
        ([*MACOS, "-fembed-bitcode=marker"], "only the marker"),
    ],
)
def test_an_object_without_ir_says_how_to_get_some(flags, reason):
    base = compiled("base.c", BASE, *flags)
    with pytest.raises(ll.ParseError, match=f"base.o: .*no IR.*{reason}.*-fembed-bitcode"):
        ll.load(base)
    with pytest.raises(ll.ParseError, match=r"lib.a\(base.o\): .*no IR"):
        ll.load(archived("lib.a", saved("first.bc", "@a = global i8 0"), base))


def test_members_that_clash_are_named():
    members = saved("a.bc", "@x = global i8 0"), saved("b.bc", "@x = global i8 1")
    with pytest.raises(ll.LinkError, match=r"lib.a\(b.bc\): .*'x'"):
        ll.load(archived("lib.a", *members))


def test_damage_names_the_file_and_member():
    members = saved("a.bc", "@a = global i8 0"), saved("b.bc", "@b = global i8 1")
    whole = Path(archived("lib.a", *members)).read_bytes()
    second = whole.rindex(b"BC\xc0\xde")
    for content, place in [
        (whole[:-100], "lib.a: .*b.bc"),
        (whole[: second - 60], "lib.a: "),
        (whole[: second + 60] + b"\xff" * 200 + whole[second + 260 :], re.escape("lib.a(b.bc): ")),
        (whole[:second] + b"junk" + whole[second + 4 :], re.escape("lib.a(b.bc): ")),
        (whole[:8], "lib.a: .*no members"),
    ]:
        with pytest.raises(ll.ParseError, match=place):
            ll.parse(content, name="lib.a")
    with pytest.raises(ll.ParseError, match=r"cut.o: "):
        ll.parse(Path(compiled("base.c", BASE, "-fembed-bitcode")).read_bytes()[:-99], name="cut.o")


def test_a_rust_library():
    assert defined(ll.load(rlib(RUST))) == {"triple"}
    jit = ll.JIT()
    jit.add_archive("libcrate.rlib")
    assert jit["triple"](5) == 15
    with pytest.raises(ll.ParseError, match=r"libcrate.rlib\(.*embed-bitcode=yes"):
        ll.load(rlib(RUST, "-Cembed-bitcode=no"))


@pytest.mark.parametrize("options", [[], ["--thin"]])
def test_the_jit_compiles_only_the_members_that_it_needs(options):
    uncompilable = 'define void @bad() { call void asm "no such instruction", ""() ret void }'
    members = compiled("top.c", TOP, "-flto=thin"), compiled("base.c", BASE, "-fPIC")
    jit = ll.JIT()
    jit.add_archive(archived("lib.a", saved("bad.bc", uncompilable), *members, options=options))
    assert jit["top"]() == 42
    with pytest.raises(ll.LinkError, match=r"cannot compile bad.bc of lib.a"):
        jit["bad"]
    assert jit["top"]() == 42


def test_the_jit_takes_an_object_of_bitcode_and_names_a_damaged_member():
    jit = ll.JIT()
    jit.add_object(compiled("base.c", BASE, "-flto"))
    assert jit["base"]() == 40
    Path("cut.o").write_bytes(Path("base.o").read_bytes()[:200])
    run_tool("llvm-ar", "rcS", "lib.a", "cut.o")
    with pytest.raises(ll.LinkError, match=r"cut.o of lib.a"):
        jit.add_archive("lib.a")
