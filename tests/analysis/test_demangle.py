"""`demangle`, beside llvm-cxxfilt and llvm-undname."""

import re
import shutil
import subprocess

import pytest

import llforge as ll
from tests.support.corpus import corpus_files
from tests.support.tools import clang_ir, run_tool

CPP = """
namespace outer { inline namespace v1 {
template <class... T> struct Tuple { virtual ~Tuple() {} static inline int count; };
struct Shape { Shape(); operator bool() const; int area(double (&)[3], Shape &&) volatile; };
Shape::Shape() { static Tuple<int, Shape, Tuple<char, Tuple<Shape, long double>>> made; }
Shape::operator bool() const { return [](auto x) { return x; }(Tuple<>::count); }
int Shape::area(double (&)[3], Shape &&) volatile { throw Tuple<Shape *, int Shape::*>(); }
}}
"""
RUST = """
pub trait Área { fn área(&self) -> f64; }
impl<const N: usize> Área for [(f64, &str); N] { fn área(&self) -> f64 { self.iter().map(|x| x.0).sum() } }
pub fn total(all: &[(f64, &str); 3]) -> f64 { all.área() }
"""


def symbols(text):
    module = ll.parse(text)
    return [value.name for value in (*module.functions, *module.globals) if value.name]


def by_cxxfilt(names):
    lines = "\n".join(names)
    return run_tool("llvm-cxxfilt", "--no-strip-underscore", stdin=lines).decode().splitlines()


def test_cpp():
    names = symbols(clang_ir(CPP, "-std=c++20", "--target=x86_64-linux-gnu", language="c++"))
    names += ["__Z1fv", "._Z1fv", "_Z1fv.cold.1", "__imp__Z1fv", "_Z", "_Z9short", "i", "_D1a1bi"]
    names += ["_ZN" + "5inner" * 20 + "1fEv", "_Z" + "x" * 100]  # These go to a worker.
    assert [ll.demangle(name) for name in names] == by_cxxfilt(names)


def test_msvc():
    text = clang_ir(CPP, "-std=c++20", "--target=x86_64-windows-msvc", language="c++")
    names = [name for name in symbols(text) if name.startswith("?")]
    printed = run_tool("llvm-undname", stdin="\n".join(names) + "\n").decode()
    assert len(names) > 10
    assert [ll.demangle(name) for name in names] == printed.splitlines()[1::3]


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(flags):
    command = ["rustc", "-", "--crate-type=lib", "--emit=llvm-ir=-", *flags]
    names = symbols(subprocess.run(command, input=RUST.encode(), capture_output=True).stdout)
    ours = [ll.demangle(name) for name in names]
    assert ours == by_cxxfilt(names)
    assert any("rust_out::total" in name for name in ours)


def test_the_corpus():
    texts = (path.read_bytes() for folder in ("valid", "runnable") for path in corpus_files(folder))
    found = {name for text in texts for name in re.findall(rb'@"?(_+[ZR][\w.$]+)', text)}
    names = sorted(name.decode() for name in found)
    if not names:
        pytest.skip("needs the corpus")
    assert [ll.demangle(name) for name in names] == by_cxxfilt(names)


@pytest.mark.parametrize("name", ["", "main", "?", "?x", ".str", "a\0b", "\udc80", "_Z1f\0"])
def test_other_names_stay(name):
    assert ll.demangle(name) == name


def test_the_mark_of_a_literal_name_is_dropped():
    assert ll.demangle("\x01_Z1fv") == "f()"


def test_only_strings():
    with pytest.raises(ll.OperandError, match="expected a symbol's name"):
        ll.demangle(b"_Z1fv")
