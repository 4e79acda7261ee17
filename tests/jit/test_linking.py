"""The linker's rules where a JIT differs from a program: units come late, fail and go.

tests/differential holds whole programs to their native runs.
"""

import ctypes
import subprocess

import pytest

import llforge as ll
from llforge import i32
from tests.support.compilers import gcc
from tests.support.jit import c_module, c_object, calling, returning
from tests.support.machine import on_x86
from tests.support.modules import compiled
from tests.support.tools import run_python, run_tool

WALKER = """
    extern int __start_numbers[], __stop_numbers[];
    int total(void) { int n = 0; for (int *p = __start_numbers; p < __stop_numbers; p++) n += *p;
                      return n; }"""


def entry(value):
    return c_module(f'__attribute__((section("numbers"), used)) static int n = {value};')


def starting(name, priority=""):
    """Return a module whose constructor calls `note` with the number in its name."""
    return c_module(f"""
        void note(int);
        __attribute__((constructor({priority}))) void {name}(void) {{ note({name[-1]}); }}""")


def test_units_that_are_linked_together_start_by_priority_and_then_in_order():
    jit, order = compiled(starting("a1"), starting("a2", 300), starting("a3")), []
    jit.define("note", order.append)
    jit.add(starting("a4", 200), lazy=True)
    jit.address("a3")
    jit.add(starting("a5", 101))
    jit.address("a1")
    assert order == [4, 2, 1, 3, 5]


def test_constructors_go_on_at_the_next_look_up_if_one_raises():
    jit, order = compiled(starting("a1"), starting("a0"), starting("a2")), []
    jit.define("note", lambda n: order.append(2 // n))
    with pytest.raises(ZeroDivisionError):
        jit.address("a2")
    assert order == [2]
    jit.address("a2")
    assert order == [2, 1]


def test_a_unit_starts_with_its_own_constructor_though_that_is_replaced():
    jit, order = ll.JIT(), []
    jit.define("note", order.append)
    for number in (1, 2):
        source = f"void note(int); __attribute__((constructor)) void go(void) {{ note({number}); }}"
        jit.add(c_module(source), replaceable=True)
    jit["go"]()
    assert order == [1, 2, 2]


def test_a_unit_that_lacks_a_symbol_holds_up_only_its_users():
    jit, order = compiled(calling("g", "f"), calling("f", "missing"), starting("a1")), []
    jit.define("note", order.append)
    jit.add(returning("sound", 1))
    assert (jit["sound"](), order) == (1, [1])
    jit.add(calling("h", "g"))
    for name in "hgf":
        with pytest.raises(ll.LinkError, match="undefined symbol @missing,"):
            jit[name]
    jit.add(returning("missing", 4))
    assert jit["h"]() == 4


def test_a_symbol_that_has_come_into_the_process_is_found_on_asking_again(tmp_path):
    jit = compiled(calling("g", "comes_late_into_the_process"))
    with pytest.raises(ll.LinkError, match="undefined symbol"):
        jit["g"]
    source = b"int comes_late_into_the_process(void) { return 6; }"
    library = tmp_path / "late.so"
    subprocess.run([gcc(), "-shared", "-xc", "-", "-o", library], input=source, check=True)
    ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    assert jit["g"]() == 6


def test_a_linked_symbol_is_never_overridden_in_silence():
    jit = compiled("@small = common global [2 x i32] zeroinitializer\n@soft = weak global i32 1")
    jit.address("small")
    jit.add(ll.parse("@small = common global i32 0"))
    with pytest.raises(ll.LinkError, match="common symbol @small needs more room"):
        jit.add(ll.parse("@small = common global [9 x i32] zeroinitializer"))
    for name in ("small", "soft"):
        with pytest.raises(ll.LinkError, match=f"duplicate symbol @{name}"):
            jit.add(ll.parse(f"@{name} = global i32 2"))


def test_the_next_definition_counts_once_an_unlinked_one_is_removed():
    def comdat(value):
        return ll.parse(f"$n = comdat any\n@n = global i32 {value}, comdat")

    jit = ll.JIT()
    first, _ = jit.add(comdat(1)), jit.add(comdat(2))
    jit.add(ll.parse("@n = weak global i32 3"))
    first.remove()
    assert jit.variable("n").value == 2


def test_a_section_can_be_walked_later_but_not_extended():
    jit = compiled(entry(1), returning("f", 0))
    second = jit.add(entry(20))
    jit["f"]()
    walker = jit.add(c_module(WALKER))
    assert jit["total"]() == 21
    with pytest.raises(ll.LinkError, match="section numbers, whose bounds"):
        jit.add(entry(300))
    with pytest.raises(ll.LinkError, match="uses its section numbers"):
        second.remove()
    walker.remove()
    second.remove()
    jit.add(c_module(WALKER))
    with pytest.raises(ll.LinkError, match="does not lie in one piece"):
        jit["total"]


def test_a_walker_waits_for_its_section():
    jit = compiled(c_module(WALKER))
    with pytest.raises(ll.LinkError, match="undefined symbol @__st"):
        jit["total"]
    jit.add(entry(5))
    assert jit["total"]() == 5


@pytest.mark.parametrize(
    ("source", "flags", "reason"),
    [
        ('__asm__(".section .init; nop"); int f(void) { return 1; }', [], "code in .init"),
        ("extern char _end; int f(void) { return _end; }", [], "undefined symbol @_end"),
        on_x86(
            "__thread int t; int f(void) { return t; }", ["-mtls-dialect=gnu2"], "TLS descriptors"
        ),
        ("int t; int f(void) { return t; }", ["-Wa,--crel,--allow-experimental-crel"], "compact"),
        on_x86("int f(void) { return 1; }", ["-mx32"], "it is elf32"),
    ],
)
def test_what_the_jit_cannot_honour_is_refused(source, flags, reason):
    def run():
        jit = ll.JIT()
        jit.add_object(c_object(source, "-fPIC", *flags))
        jit.address("f")

    with pytest.raises(ll.LinkError, match=reason):
        run()


@pytest.mark.parametrize("flags", [["-fno-pic"], ["-fPIE"], on_x86(["-fPIC", "-mcmodel=large"])])
def test_objects_of_any_code_model_reach_the_c_library(flags):
    source = """
        #include <stdio.h>
        static int table[] = {1, 2, 3};
        int f(int n) { return table[n] + fileno(stderr); }"""
    jit = ll.JIT()
    try:
        jit.add_object(c_object(source, "-O1", *flags))
        assert jit.function("f", [i32], i32)(2) == 5
    except ll.LinkError as error:  # Low addresses cannot be near a library's.
        assert flags == ["-fno-pic"] and "-fPIC" in str(error)  # noqa: PT017, PT018


def test_a_member_that_clashes_is_named(tmp_path):
    (tmp_path / "m.o").write_bytes(c_object("int f(void) { return 1; } int g(void) { return 2; }"))
    run_tool("llvm-ar", "rc", tmp_path / "m.a", tmp_path / "m.o")
    jit = compiled(calling("h", "f"))
    own = jit.add(returning("g", 3))
    jit.add_archive(tmp_path / "m.a")
    with pytest.raises(ll.LinkError, match=r"m\.o .* needed for @f.* duplicate symbol @g"):
        jit["h"]
    own.remove()
    assert jit["h"]() == 1


def test_a_variable_is_written_through_an_alias_of_its_element():
    jit = compiled("""
        @pair = global [2 x i32] [i32 1, i32 2]
        @second = alias i32, getelementptr (i32, ptr @pair, i64 1)""")
    jit.variable("second").value = 9
    assert jit.variable("pair").value == (1, 9)


@pytest.mark.parametrize("lazy", [False, True])
def test_all_names_of_a_replaceable_function_follow_it(lazy):
    source = """
        static int body(void) { return 1; }
        int f(void) __attribute__((alias("body"))), g(void) __attribute__((alias("body")));
        int soft(void) __attribute__((weak, alias("body")));
        int inside(void) { return body(); }"""
    jit = ll.JIT()
    jit.add(c_module(source), lazy, replaceable=True)
    assert jit.address("f") == jit.address("g") == jit.address("soft")
    functions = [jit[name] for name in ("f", "g", "soft", "inside")]
    newer = jit.add(returning("g", 2), replaceable=True)
    assert [function() for function in functions] == [2] * 4
    with pytest.raises(ll.LinkError, match="aliases of one replaceable function"):
        jit.add(c_module("int f(void) { return 3; } int g(void) { return 4; }"))
    newer.remove()
    assert [function() for function in functions] == [1] * 4


def test_a_replacement_in_a_comdat_takes_effect():
    jit = ll.JIT()
    for value in (1, 2):
        text = f"$f = comdat any\ndefine i32 @f() comdat {{ ret i32 {value} }}"
        jit.add(ll.parse(text), replaceable=True)
        assert jit["f"]() == value


def test_units_share_pages_and_zeros_take_no_memory():
    done = run_python("""
        import llforge as ll
        def maps(): return len(open("/proc/self/maps").readlines())
        jit = ll.JIT(isolate=False)
        jit.add(ll.parse("@zeros = global [3000000000 x i8] zeroinitializer"))
        jit.address("zeros")
        before = maps()
        for n in range(300):
            jit.add(ll.parse(f"@v{n} = global i8 1\\ndefine ptr @f{n}() {{ ret ptr @v{n} }}"))
            assert jit[f"f{n}"]() == jit.address(f"v{n}")
        print(maps() - before < 30, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 500_000)
    """)
    assert done.stdout.split() == ["True", "True"], done.stderr


def test_a_failed_look_up_is_tried_again_after_a_stronger_definition():
    jit = ll.JIT()
    weak = "declare i32 @missing()  define weak i32 @g() { %n = call i32 @missing()  ret i32 %n }"
    jit.add(ll.parse(weak))
    jit.add(calling("f", "g"))
    for _ in range(2):
        with pytest.raises(ll.LinkError, match="undefined symbol @missing"):
            jit["f"]
    jit.add(returning("g", 5))
    assert jit["f"]() == 5
