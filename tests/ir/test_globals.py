import pytest

import llforge as ll
from llforge import Attribute, AttributeName, StringAttribute, const, i8, i32, i64, ptr, void
from tests.support.corpus import comparable
from tests.support.modules import refused, start

VARIABLE_SETTINGS = [
    *(("linkage", linkage, f"= {linkage} ") for linkage in ll.Linkage if linkage != "external"),
    *(("visibility", word, word) for word in ("hidden", "protected")),
    *(("dll_storage", word, word) for word in ll.DLLStorage),
    ("thread_local", "generaldynamic", "thread_local global"),
    *(
        ("thread_local", m, f"thread_local({m})")
        for m in ("localdynamic", "initialexec", "localexec")
    ),
    ("unnamed_addr", "unnamed_addr", " unnamed_addr"),
    ("unnamed_addr", ll.UnnamedAddr.LOCAL, "local_unnamed_addr"),
    ("dso_local", True, "dso_local"),
    ("section", ".mine", 'section ".mine"'),
    ("partition", "part", 'partition "part"'),
    ("align", 4096, "align 4096"),
    ("is_constant", True, "constant i32"),
    ("externally_initialized", True, "externally_initialized"),
    ("code_model", "large", 'code_model "large"'),
    ("sanitizer", ll.SanitizerFlags(no_address=True), "no_sanitize_address"),
    ("initializer", const(i32, 9), "i32 9"),
    ("name", "renamed", "@renamed"),
    *(("comdat", ll.Comdat("c", kind), f"$c = comdat {kind}") for kind in ll.ComdatSelection),
]

FUNCTION_SETTINGS = [
    ("calling_convention", "coldcc", "coldcc"),
    ("gc", "shadow-stack", 'gc "shadow-stack"'),
    ("prefix", const(i32, 1), "prefix i32 1"),
    ("prologue", const(i8, 2), "prologue i8 2"),
    ("personality", ll.Undef(ptr), "personality ptr undef"),
    ("align", 16, "align 16"),
    ("section", ".hot", 'section ".hot"'),
    ("comdat", ll.Comdat("group"), "comdat($group)"),
    ("name", "other", "void @other()"),
]


@pytest.mark.parametrize(("setting", "value", "text"), VARIABLE_SETTINGS + FUNCTION_SETTINGS)
def test_what_can_be_set_can_be_read_printed_and_set_back(setting, value, text):
    (b,) = start()
    is_variable = (setting, value, text) in VARIABLE_SETTINGS
    holder = b.module.add_global("g", i32, 0) if is_variable else b.function
    original = getattr(holder, setting)
    assert original != value
    setattr(holder, setting, value)
    assert getattr(holder, setting) == value
    assert text in str(b.module)
    setattr(holder, setting, original)
    assert getattr(holder, setting) == original


def test_address_space_is_chosen_when_a_global_is_made():
    module = ll.Module()
    g = module.add_global("g", i32, 0, address_space=3)
    f = module.add_function("f", ll.FunctionType(void), address_space=3)
    for each in (g, f, module.add_alias("a", i32, g)):
        assert (each.type, each.address_space) == (ll.PointerType(3), 3)


def test_variable_without_an_initializer_is_a_declaration():
    g = ll.Module().add_global("g", i32)
    assert (g.is_declaration, g.initializer, g.value_type) == (True, None, i32)
    g.initializer = 4
    assert (g.is_declaration, str(g)) == (False, "@g = global i32 4")
    g.initializer = None
    assert (g.is_declaration, str(g)) == (True, "@g = external global i32")


def test_wrong_settings_are_refused():
    module = ll.Module()
    g = module.add_global("g", i32, 0, linkage="internal")
    wrong = [
        ("linkage", "intenal", "did you mean 'internal'"),
        ("visibility", "hidden", "is local"),
        ("align", 12, "power of two"),
        ("initializer", const(i64, 0), "type i32, but 0 is i64"),
        ("comdat", "c", "expected a Comdat"),
    ]
    for setting, value, reason in wrong:
        with refused(module, reason):
            setattr(g, setting, value)
    with refused(module, "invalid data layout"):
        module.data_layout = "nonsense"
    with pytest.raises(AttributeError):
        g.linkge = "private"


def test_module_settings():
    module = ll.Module("first", target="wasm32")
    module.name, module.source_filename, module.asm = "second", "a.c", "nop"
    assert (module.name, module.source_filename, module.asm) == ("second", "a.c", "nop\n")
    assert (
        ll.parse(module.to_bitcode()).data_layout == module.data_layout != ll.Module().data_layout
    )


def test_triple_and_layout_are_set_apart():
    module = ll.Module()
    module.triple, module.data_layout = "avr", "e-P1-p:16:8"
    assert 'target datalayout = "e-P1-p:16:8"\ntarget triple = "avr"' in str(module)


def test_names():
    module, signature = ll.Module(), ll.FunctionType(void)
    f = module.declare_function("f", signature)
    assert module.declare_function("f", signature) == module.functions["f"] == module.get("f") == f
    assert module.globals.get("f") is None
    with refused(module, "already has a function named @f"):
        module.add_function("f", signature)
    with refused(module, "already has a function named @f"):
        module.add_global("f", i8)
    with refused(module, r"has the type void \(\) already"):
        module.declare_function("f", ll.FunctionType(i8))
    with refused(module, "intrinsic @llvm.trap cannot have the type"):
        module.add_function("llvm.trap", ll.FunctionType(i8))
    private = module.add_global("g", i8, 1, linkage="private")
    assert (module.add_global("g", i8, 2).name, private.name) == ("g", "g.1")


def test_aliases_and_ifuncs():
    (b,) = start(ptr)
    b.ret(b.function)
    module, first, second = (
        b.module,
        b.module.add_global("a", i8, 1),
        b.module.add_global("b", i8, 2),
    )
    alias = module.add_alias("alias", i8, first, linkage="weak")
    alias.aliasee = second
    ifunc = module.add_ifunc("picked", ll.FunctionType(void), b.function)
    assert ifunc.resolver == b.function
    alias.name, ifunc.resolver = "renamed", b.function.clone("g")
    again = ll.parse(str(module))
    assert (again.aliases["renamed"].aliasee.name, again.ifuncs[0].resolver.name) == ("b", "g")
    for unused in (first, alias, second, ifunc):
        unused.erase()
    assert len(module.globals) + len(module.aliases) + len(module.ifuncs) == 0


POINT = ll.StructType([i32, i32], name="Point")
VALUES = {
    **dict.fromkeys(["align", "alignstack", "dereferenceable", "dereferenceable_or_null"], 16),
    **dict.fromkeys(["byref", "byval", "elementtype", "inalloca", "preallocated", "sret"], POINT),
    "allockind": "alloc,zeroed",
    "allocsize": "0,1",
    "captures": "address, ret: address, provenance",
    "initializes": [(0, 4), (8, 12)],
    "memory": "read, argmem: readwrite",
    "nofpclass": "nan inf",
    "range": ll.Range(i32, -1, 10),
    "uwtable": "sync",
    "vscale_range": "2,16",
}


@pytest.mark.parametrize("name", AttributeName)
def test_each_attribute_prints_and_parses_again(name):
    attribute = Attribute(name, VALUES.get(name))
    f = ll.Module().add_function("f", ll.FunctionType(void, [ptr, i32, ll.f64]))

    def places(function):
        return [function.attributes, *(argument.attributes for argument in function.args)]

    for place in places(f):
        try:
            place.add(attribute)
            break
        except ll.OperandError:
            continue
    again = ll.parse(str(f.module), verify=False, isolate=False).functions["f"]
    assert [a for place in places(again) for a in place] == [attribute]
    assert str(attribute) in str(f.module)


def test_attributes_act_as_a_set():
    b, p = start(i32, ptr)
    f, call = b.function, b.call(b.function, [p])
    b.ret(call)
    g = b.module.add_global("g", i8, 0)
    f.attributes.update(["nofree", "memory(none)", '"probe"'])
    f.attributes.add("frame-pointer", "all")
    f.result_attributes.add("noundef")
    p.attributes.add("byval", POINT)
    call.arg_attributes[0].add("byval", POINT)
    call.attributes.add("cold")
    call.result_attributes.add("range", ll.Range(i32, 0, 9))
    g.attributes.add(StringAttribute("key", "value"))
    assert comparable(ll.parse(str(b.module))) == comparable(b.module)
    assert "call range(i32 0, 9) i32 @f(ptr byval(%Point) %a)" in str(call)
    assert (f.attributes["memory"], p.attributes["byval"], g.attributes.get("key")) == (
        "none",
        POINT,
        "value",
    )
    assert all(
        item in f.attributes for item in ("nofree", "memory(none)", StringAttribute("probe"))
    )

    f.attributes.add("memory", "read")
    f.attributes.remove("nofree")
    f.attributes.discard("probe")
    assert sorted(map(str, f.attributes)) == ['"frame-pointer"="all"', "memory(read)"]
    wrong = {
        "did you mean 'nounwind'": lambda: f.attributes.add("nounwnd"),
        "did you mean 'noinline'": lambda: f.attributes.discard("noinlin"),
        "not an attribute of functions": lambda: f.attributes.update(["cold", "nonnull"]),
        "does not fit a value of type i32": lambda: f.result_attributes.add("nonnull"),
        "did you mean 'memory'": lambda: f.attributes.add("memroy", "none"),
        r"write StringAttribute\('key', 'value'\)": lambda: g.attributes.add("key", "value"),
        "takes a type": lambda: p.attributes.add("sret"),
        r"memory\(some\) is not a valid": lambda: f.attributes.add("memory(some)"),
        "there is no attribute 'cold'": lambda: f.attributes.remove("cold"),
    }
    for reason, mistake in wrong.items():
        with refused(b.module, reason):
            mistake()


def test_neighbours_are_of_one_kind():
    module = ll.parse("@a = global i8 0\ndeclare void @f()\n@b = global i8 0\ndeclare void @g()")
    a, b, f, g = map(module.get, "abfg")
    assert [(each.previous, each.next) for each in (a, b, f, g)] == [
        (None, b),
        (a, None),
        (None, g),
        (f, None),
    ]


def test_layout_follows_the_triple_unless_the_module_has_its_own():
    module = ll.Module()
    module.triple = "i686-linux-gnu"
    assert module.data_layout == str(ll.Target("i686-linux-gnu").layout)
    module.data_layout = "E-p:16:16"
    module.triple = "wasm32"
    assert module.data_layout == "E-p:16:16"
