"""Private units, look-ups in one unit, its sections, and `optimize=`."""

import struct

import pytest

import llforge as ll
from tests.support.jit import c_module, c_object, calling, cxx_module, jit_of, returning


@pytest.mark.parametrize("options", [{}, {"lazy": True}, {"optimize": 2}])
def test_private_units_share_names_and_nothing_else(options):
    jit = jit_of(returning("main", 0), replaceable=True)
    jit.add(returning("base", 100))
    source = """extern "C" {{ int base(); int step = {};
        inline int &total() {{ static int n; return n; }}
        int helper() {{ return total() += step; }}
        int main() {{ return base() + helper(); }} }}"""
    units = [jit.add(cxx_module(source.format(n)), private=True, **options) for n in (1, 2)]
    assert [unit["main"]() for unit in units * 2] == [101, 102, 102, 104]
    assert (jit["main"](), "helper" in jit) == (0, False)
    jit.add(calling("outsider", "helper"))
    with pytest.raises(ll.LinkError, match="undefined symbol @helper"):
        jit["outsider"]
    first = units[0]["main"]
    units[0].remove()
    for use in (first, lambda: units[0]["main"], lambda: units[0].section(".text")):
        with pytest.raises(ll.StaleHandleError):
            use()
    assert units[1]["main"]() == 106


def test_a_private_unit_waits_for_symbols_and_holds_on_to_them():
    jit = ll.JIT()
    unit = jit.add(calling("main", "later"), private=True)
    with pytest.raises(ll.LinkError, match="undefined symbol @later"):
        unit["main"]
    later = jit.add(returning("later", 3))
    assert unit["main"]() == 3
    with pytest.raises(ll.LinkError, match="uses its @later"):
        later.remove()


def test_a_public_unit_gives_its_own_definition():
    jit = ll.JIT()
    old, new = (jit.add(returning("f", n), replaceable=True) for n in (1, 2))
    weak = jit.add(ll.parse("define weak i32 @g() { ret i32 3 }"))
    strong = jit.add_object(c_object("int g(void) { return 4; }", "-fPIC"))
    callback = jit.define("h", lambda: 5, ll.FunctionType(ll.i32))
    assert [old["f"](), new["f"](), jit["f"](), callback["h"]()] == [1, 2, 2, 5]
    assert [unit.function("g", [], ll.i32)() for unit in (weak, strong)] == [4, 4]
    with pytest.raises(ll.LinkError, match="does not define @g"):
        old["g"]
    with pytest.raises(ll.OperandError, match="cannot be replaceable"):
        jit.add(returning("f", 3), private=True, replaceable=True)


@pytest.mark.parametrize("lazy", [False, True])
def test_stack_maps_are_one_table_with_real_addresses(lazy):
    body = "\n".join(f"store volatile i64 {n}, ptr %p" for n in range(3000))
    text = "declare void @llvm.experimental.stackmap(i64, i32, ...)" + "".join(
        f"""define void @f{n}(ptr %p) {{ {body}
        call void (i64, i32, ...) @llvm.experimental.stackmap(i64 {n}, i32 0, ptr %p)  ret void }}"""
        for n in range(4)
    )
    unit = ll.JIT().add(ll.parse(text), lazy=lazy, private=True)
    table = unit.section(".llvm_stackmaps")
    assert struct.unpack_from("B3xIII", table) == (3, 4, 0, 4)
    addresses = [struct.unpack_from("Q", table, 16 + 24 * n)[0] for n in range(4)]
    assert addresses == [unit[f"f{n}"].address for n in range(4)]


def test_a_section_is_read_as_it_is_now():
    source = '__attribute__((section("counts"))) int n = 1; void bump(void) { ++n; }'
    unit = ll.JIT().add(c_module(source, "-g"))
    unit["bump"]()
    assert unit.section("counts") == struct.pack("i", 2)
    for name, reason in [("count", "did you mean 'counts'"), (".debug_info", "in memory")]:
        with pytest.raises(ll.UnknownNameError, match=reason):
            unit.section(name)


CALLER = """
    define i32 @inner() { ret i32 1 }
    define i32 @outer() { %n = call i32 @inner()  ret i32 %n }"""


@pytest.mark.parametrize(
    ("how", "inlines"),
    [
        (None, False),
        (0, False),
        (2, True),
        ("z", True),
        ("inline", True),
        (["instcombine"], False),
        (ll.passes.Default(1), True),
        (ll.Pipeline("inline", target=ll.Target.host()), True),
    ],
)
def test_optimize_works_on_the_copy(how, inlines):
    module = ll.parse(CALLER)
    before, jit = str(module), jit_of(module, optimize=how)
    mnemonics = jit.disassemble("outer").split()
    assert any(each in mnemonics for each in ("callq", "bl")) != inlines
    assert (jit["outer"](), str(module)) == (1, before)


def test_optimize_takes_python_passes():
    @ll.function_pass
    def double(function):
        for ret in function.find("ret"):
            (b := ll.Builder()).position_before(ret)
            ret.operands[0] = b.mul(ret.operands[0], 2)

    assert jit_of(CALLER, optimize=double)["outer"]() == 4


def test_optimize_leaves_functions_replaceable():
    jit = jit_of(CALLER, optimize=3, replaceable=True)
    outer = jit["outer"]
    jit.add(returning("inner", 2))
    assert outer() == 2


@pytest.mark.parametrize("how", [True, 7, "no-such-pass", 1.5])
def test_a_wrong_optimize_adds_nothing(how):
    jit = ll.JIT()
    with pytest.raises(ll.OperandError):
        jit.add(ll.parse(CALLER), optimize=how)
    assert "outer" not in jit
