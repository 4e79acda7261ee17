"""Which modules a target takes."""

import pytest

import llforge as ll
from tests.support.jit import returning
from tests.support.tools import clang_ir

X86 = "x86_64-linux-gnu"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (X86, "x86_64-linux-gnux32"),
        ("x86_64-linux-musl", "x86_64-linux-muslx32"),
        (X86, "x86_64-linux-android"),
        ("aarch64-linux-gnu", "aarch64-linux-gnu_ilp32"),
        ("mips64-linux-gnuabi64", "mips64-linux-gnuabin32"),
        ("armv7-linux-gnueabi", "armv7-linux-gnueabihf"),
        ("x86_64-pc-windows-msvc", "x86_64-w64-mingw32"),
        ("arm64-apple-ios", "arm64-apple-ios-simulator"),
        ("arm64-apple-ios", "arm64e-apple-ios"),
    ],
)
def test_another_abi_of_the_same_system_is_refused(one, other):
    for made_for, triple in ((one, other), (other, one)):
        with pytest.raises(ll.CompileError, match="the module is for"):
            ll.Target(triple).emit_object(ll.Module(target=made_for))


@pytest.mark.parametrize(
    ("made_for", "triple"),
    [
        ("x86_64-pc-linux-gnu", "x86_64-linux"),
        ("x86_64-alpine-linux-musl", X86),
        ("arm64-apple-macosx11", "aarch64-apple-darwin"),
        ("x86_64-pc-windows-msvc19.33", "x86_64-windows"),
        ("aarch64-linux-android28", "aarch64-linux-android"),
    ],
)
def test_vendors_versions_and_c_libraries_make_no_difference(made_for, triple):
    text = clang_ir("int f(void) { return 1; }", "--no-default-config", f"--target={made_for}")
    assert ll.ObjectFile(ll.Target(triple).emit_object(ll.parse(text))).symbols


def test_x32_is_refused_everywhere(tmp_path):
    module = returning("main", 0)
    module.target = "x86_64-linux-gnux32"
    with pytest.raises(ll.CompileError, match="gnux32"):
        ll.JIT().add(module)
    with pytest.raises(ll.CompileError, match="gnux32"):
        ll.optimize(module, target=X86)
    with pytest.raises(ll.LinkError, match="give its C compiler"):
        ll.link_executable(module, tmp_path / "main")


@pytest.mark.parametrize(
    ("layout", "body", "reason"),
    [
        ("E-i64:64", "", "order of bytes"),
        ("e-p:32:32-i64:64", "", "ptr has 4 bytes in the module, but 8"),
        ("e-i64:32", "@g = global {i8, i64} zeroinitializer", "i64 is aligned to 4"),
        ("e-i64:64-f80:32", "@g = global x86_fp80 zeroinitializer", "x86_fp80 has 12 bytes"),
        ("e-i64:64", "@g = global ptr addrspace(270) null", r"addrspace\(270\) has 8 bytes"),
    ],
)
def test_layout_that_puts_values_elsewhere_is_warned_of(layout, body, reason):
    module = ll.parse(body)
    module.data_layout = layout
    for attempt in (ll.Target(X86).emit_object, lambda m: ll.optimize(m, target=X86)):
        with pytest.warns(ll.DiagnosticWarning, match=reason):
            attempt(module)


def test_layout_may_differ_over_types_that_are_not_used():
    module = returning("f", 1)
    module.data_layout = "e-i64:64"
    jit = ll.JIT()
    jit.add(module)
    assert jit["f"]() == 1
