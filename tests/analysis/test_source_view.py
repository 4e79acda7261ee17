"""Variables and addresses in the source's terms, for the output of clang and rustc."""

import re
import shutil
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

import llforge as ll
from llforge.analysis import SourceVariable, describe_address, source_variables
from tests.support.corpus import corpus_files, load_quietly
from tests.support.tools import clang_ir

SOURCES = Path(__file__).with_name("sources")
LEVELS = pytest.mark.parametrize("level", [0, 2])


@cache
def compiled(source, level, language="c"):
    if language != "rs":
        return clang_ir(source, "-g", f"-O{level}", "-fno-discard-value-names", language=language)
    if not shutil.which("rustc"):
        pytest.skip("needs rustc")
    command = ["rustc", "-", "--crate-type=lib", "--crate-name=demo", "--emit=llvm-ir=-", "-g"]
    flags = [f"-Copt-level={level}", "-Cdebug-assertions=off", "-Awarnings"]
    return subprocess.run(
        [*command, *flags], input=source, capture_output=True, text=True, check=True
    ).stdout


def function(source, level, language="c", name="f"):
    return ll.parse(compiled(source, level, language)).functions[name]


def pointer_of(access):
    return access.operands[1 if access.opcode == "store" else 0]


def names(value):
    return [str(variable) for variable in source_variables(value)]


@LEVELS
@pytest.mark.parametrize("file", ["shapes.c", "classes.cpp", "points.rs"])
def test_each_access_is_named_as_its_comment_says(file, level):
    source = (SOURCES / file).read_text()
    language = file.partition(".")[2].replace("cpp", "c++")
    expected = {
        number: set(comment[1].split(" | ")[-bool(level)].split(", "))
        for number, line in enumerate(source.splitlines(), 1)
        if (comment := re.search(r"\S +// (.*)", line)) and "namespace geo" not in line
    }
    found = defaultdict(set)
    for f in ll.parse(compiled(source, level, language)).functions:
        for access in f.find("load", "store", "atomicrmw"):
            pointer, place = pointer_of(access), access.location
            if place and place.line in expected and "library" not in place.file:
                if getattr(pointer, "opcode", "") != "alloca":
                    found[place.line].add(describe_address(pointer, access) or "-")
                if getattr(pointer, "opcode", "") == "getelementptr":
                    assert describe_address(pointer) == describe_address(pointer, access)
    assert found == expected


@LEVELS
def test_the_accesses_through_a_pointer_tell_a_struct_from_its_first_field(level):
    source = """
        struct vec { int x, y; } all;
        struct point { int id; struct vec at; };
        void use(void *);
        int f(struct point *p) { return p->id; }
        void g(struct point *p) { use(&p->at); use(p); use(&all); }
    """
    load = function(source, level).find("load")
    assert describe_address([*load][-1].operands[0]) == "p->id"
    calls = function(source, level, name="g").find("call")
    assert [describe_address(call.args[0]) for call in calls] == ["p->at", "*p", "all"]


TOTAL = """\
int next(int), last;
int f(int start) {
  int count = next(start);
  int copy = count;
  last = next(copy);
  return copy;
}
"""


@LEVELS
def test_variables_of_arguments_and_results(level):
    f = function(TOTAL, level)
    first, second = f.find("call")
    assert source_variables(f.args[0]) == (SourceVariable("start", "int", "<stdin>", 2),)
    assert names(first) == (["count", "copy"] if level else ["count"])
    assert names(first.args[0]) == ["start"]
    assert names(second) == ["last"]
    assert source_variables(f.module.globals["last"]) == (
        SourceVariable("last", "int", "<stdin>", 1, is_address=True),
    )
    assert names(f) == names(f.blocks[0]) == names(ll.const(ll.i32, 0)) == []


def test_a_slot_and_its_loads_in_unoptimised_code():
    f = function(TOTAL, 0)
    slot = f.instructions["count"]
    assert source_variables(slot) == (SourceVariable("count", "int", "<stdin>", 3, "", True),)
    assert describe_address(slot) == "count"
    (load,) = (user for user in slot.users if user.opcode == "load")
    assert sorted(names(load)) == ["copy", "count"]
    assert not any(variable.is_address for variable in source_variables(load))


def test_a_field_is_not_taken_for_its_variable():
    f = function("struct { int x, y; } g; int f(int n) { g.x = n; return g.x + 1; }", 0)
    assert [names(load) for load in f.find("load")] == [["n"], []]


def test_a_value_from_which_a_variable_is_computed_is_not_that_variable():
    f = function("void use(int); void f(int a) { int b = a + 1; use(a); }", 2)
    assert "DW_OP_plus_uconst" in str(f)
    assert names(f.args[0]) == ["a"]


def test_a_split_struct_gives_its_parts():
    source = "struct v { long x, y; }; long get(void); long f(struct v a) { return a.x * a.y; }"
    first, second = function(source, 2).args
    assert source_variables(second) == (SourceVariable("a", "struct v", "<stdin>", 1, ".y"),)
    assert names(first) == ["a.x"]


def test_tracked_assignments():
    f = function("void use(int *); int get(void); void f(void) { int n = get(); use(&n); }", 2)
    assert "#dbg_assign" in str(f)
    (slot,) = f.find("alloca")
    (store,) = f.find("store")
    assert [(each.name, each.is_address) for each in source_variables(slot)] == [("n", True)]
    assert [(each.name, each.is_address) for each in source_variables(store.operands[0])] == [
        ("n", False)
    ]


def test_own_variables_come_before_inlined_ones():
    source = """
        int get(void);
        static int make(void) { int inner = get(); return inner; }
        int f(void) { int outer = make(); get(); return outer; }
    """
    assert names(next(iter(function(source, 2).find("call")))) == ["outer", "inner"]


@LEVELS
def test_a_bool(level):
    assert names(function("int f(_Bool flag) { return flag; }", level).args[0]) == ["flag"]


@LEVELS
def test_a_result_that_is_built_in_place(level):
    source = """
        struct Big { ~Big(); long a, b; };
        extern "C" Big f(long n) { Big result; result.b = n; return result; }
    """
    f = function(source, level, "c++")
    assert [(each.name, each.is_address) for each in source_variables(f.args[0])] == [
        ("result", True)
    ]
    assert "result.b" in [describe_address(pointer_of(store)) for store in f.find("store")]


C_TYPES = [
    *("unsigned long", "const char *", "char *const", "char **", "const void *restrict"),
    *("struct s *", "union u *", "enum e", "size", "int (*)[4]", "int *(*)[2][3]"),
    *("int (*)(void)", "void (*)(const char *, ...)", "int (*(*)(long))(char)"),
]
CPP_TYPES = ["geo::Box<int> *", "const geo::Box<char> &", "int &&", "int geo::Box<int>::*", "bool"]


@pytest.mark.parametrize(
    ("language", "prelude", "types"),
    [
        ("c", "struct s; union u; enum e { E }; typedef long size;", C_TYPES),
        ("c++", 'namespace geo { template <class> struct Box {}; } extern "C"', CPP_TYPES),
    ],
)
def test_type_names(language, prelude, types):
    params = ", ".join(f"__typeof__({type}) p{n}" for n, type in enumerate(types))
    if language == "c++":
        params = ", ".join(f"{type} p{n}" for n, type in enumerate(types))
    f = function(f"{prelude} void f({params}) {{}}", 0, language)
    assert [source_variables(arg)[0].type_name for arg in f.args] == types


@LEVELS
def test_variables_of_rust(level):
    source = """\
pub struct Pair { x: i32, y: i32 }
#[no_mangle] pub fn f(pair: &Pair, factor: i32) -> i32 {
    let product = pair.y.wrapping_mul(factor) ^ pair.x;
    product
}"""
    f = function(source, level, "rs")
    firsts = [source_variables(value)[0] for value in f.args]
    assert [(each.name, each.type_name, each.line) for each in firsts] == [
        ("pair", "&demo::Pair", 2),
        ("factor", "i32", 2),
    ]
    if not level:  # The optimised code has no record of it.
        assert "product" in names(*f.find("xor"))


def test_a_variable_counts_only_where_it_holds_the_pointer_on_every_path():
    source = """
        struct vec { int x, y; } *get(void);
        void use(void *);
        int f(struct vec *p, int c) {
          void *untyped = p;
          while (c--) use(0);
          use(&p->y);
          if (get()) use(p = get());
          return ((struct vec *)untyped)->x;
        }
    """
    f = function(source, 2)
    (load,) = f.find("load")
    (field,) = f.find("getelementptr")
    assert describe_address(field) == "p->y"
    assert describe_address(load.operands[0], load) == "*untyped"


def test_without_debug_info_nothing_has_a_name():
    module = ll.parse(clang_ir((SOURCES / "shapes.c").read_text(), "-fno-discard-value-names"))
    values = [*module.globals, *(inst for f in module.functions for inst in f.instructions)]
    assert not any(map(source_variables, values))
    assert not any(describe_address(value) for value in values if value.type == ll.ptr)


def test_it_follows_edits():
    f = function("struct vec { int x, y; }; int f(struct vec *p) { return p->y; }", 2)
    (address,) = f.find("getelementptr")
    assert (describe_address(address), names(f.args[0])) == ("p->y", ["p"])
    address.operands[1] = 0
    assert describe_address(address) == "p->x"
    address.debug_records = ()
    assert (describe_address(address), names(f.args[0])) == (None, [])


def test_a_long_chain_of_loads_has_no_name():
    chain = "->next" * 300
    f = function(
        f"struct n {{ long id; struct n *next; }}; void *f(struct n *p) {{ return p{chain}; }}", 2
    )
    found = [describe_address(load.operands[0]) for load in f.find("load")]
    assert (found[2], found[-1]) == ("p->next->next->next", None)


def test_wrong_arguments():
    f, other = function(TOTAL, 0), function(TOTAL, 0)
    slot = f.instructions["count"]
    for call, reason in [
        (lambda: source_variables("count"), "expected a value"),
        (lambda: describe_address(f.args[0]), "expected a pointer"),
        (lambda: describe_address(slot, f), "`at` is an instruction"),
        (lambda: describe_address(slot, other.instructions[0]), "cannot be used at"),
    ]:
        with pytest.raises(ll.OperandError, match=reason):
            call()
    assert describe_address(ll.Null(ll.ptr)) is None
    with pytest.raises(ll.VerifyError, match="detached"):
        source_variables(slot.clone())


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.name, marks=[pytest.mark.slow] * (number % 8 > 0))
        for number, path in enumerate(
            path for path in corpus_files("valid") if b"Variable(" in path.read_bytes()
        )
    ],
)
def test_the_corpus_gives_only_names_that_it_has(path):
    module = load_quietly(path)
    text = str(module)
    parts = (value for f in module.functions for value in (*f.args, *f.instructions))
    for value in (*module.globals, *parts):
        words = [variable.name for variable in source_variables(value)]
        if isinstance(value.type, ll.PointerType):
            words.append(describe_address(value) or "")
        assert all(word in text for word in re.findall(r"(?a)\b[A-Za-z_]\w*", " ".join(words)))
