import pytest

import llforge as ll
from tests.support.modules import compiled, refused, start
from tests.support.tools import run_tool

MAIN = """
%T = type { i32 }
declare i32 @helper()
define i32 @main() {
  %slot = alloca %T
  %x = call i32 @helper()
  ret i32 %x
}"""
HELPER = """
%T = type { i32 }
@value = internal global %T { i32 42 }
define i32 @helper() {
  %x = load i32, ptr @value
  ret i32 %x
}
define void @unused() {
  ret void
}"""


def flagged(value):
    module = ll.Module()
    module.flags["mode"] = ll.ModuleFlag("error", value)
    return module


@pytest.mark.parametrize("shared", [False, True])
def test_link_leaves_the_source_usable(shared):
    main = ll.parse(MAIN)
    helper = ll.parse(HELPER, context=main.context if shared else None)
    before, declaration, entry = str(helper), main.functions["helper"], main.functions["main"]
    main.link(helper)
    assert compiled(main)["main"]() == compiled(helper)["helper"]() == 42
    assert (str(helper), declaration.is_alive, entry.is_alive) == (before, False, True)


def test_link_only_what_is_needed_into_unfinished_code():
    main, helper = ll.parse(MAIN), ll.parse(HELPER)
    (b,) = start(ll.i32, module=main)
    main.link(helper, only_needed=True, consume=True)
    b.ret(b.call(main.functions["helper"]))
    assert (compiled(main)["f"](), "unused" in main.functions, helper.is_closed) == (
        42,
        False,
        True,
    )


@pytest.mark.parametrize(
    ("make_last", "error", "reason"),
    [
        (lambda main: ll.parse(HELPER), ll.LinkError, "multiply defined"),
        (lambda main: ll.parse(MAIN), ll.LinkError, "'main': symbol multiply defined"),
        (lambda main: flagged(2), ll.LinkError, "conflicting values"),
        (
            lambda main: ll.parse("@list = appending global [1 x i8] [i8 1]"),
            ll.LinkError,
            "different element types",
        ),
        (lambda main: main, ll.LinkError, "into itself"),
        (lambda main: start()[0].module, ll.VerifyError, "terminator"),
        (lambda main: "b.ll", ll.OperandError, "expected a Module"),
    ],
)
def test_failed_link_changes_no_module(make_last, error, reason):
    main, helper = ll.parse(MAIN + "\n@list = appending global [1 x i32] [i32 1]"), ll.parse(HELPER)
    main.flags["mode"] = ll.ModuleFlag("error", 1)
    declaration = main.functions["helper"]
    before = str(helper)
    with refused(main, reason, error):
        main.link(helper, make_last(main), consume=True)
    assert (declaration.is_alive, str(helper)) == (True, before)


def test_linker_warning_is_a_python_warning():
    with pytest.warns(ll.DiagnosticWarning, match="different"):
        ll.Module().link(ll.Module(target="wasm32"))


def test_clone_is_independent():
    module = ll.parse(HELPER)
    copy = module.clone()
    module.globals["value"].initializer = [1]
    module.close()
    assert compiled(copy)["helper"]() == 42


def test_link_into_a_module_whose_metadata_holds_a_block_address():
    (b,) = start()
    b.br(last := b.function.append_block())
    ll.Builder(last).ret_void()
    b.module.named_metadata.add("places", [ll.BlockAddress(b.function, last)])
    b.module.link(ll.parse(HELPER))
    assert compiled(b.module)["helper"]() == 42


POINT = "%point = type { i32, i32 }\n"


@pytest.mark.parametrize("contexts", ["aaa", "abb", "abc", "aba"])
@pytest.mark.parametrize(
    "second",
    [
        "%range = type { i64, i8 }\n@b = global %range zeroinitializer",
        POINT + "@b = global %point zeroinitializer",
        POINT + "%line = type { %point, %point }\n@b = global %line zeroinitializer",
        "%secret = type opaque\n@b = external global %secret\n@use = global ptr @b",
        "%local = type { i16 }\ndefine void @b() {\n  %x = alloca %local\n  ret void\n}",
    ],
)
def test_structs_are_named_as_llvm_link_names_them(second, contexts, tmp_path):
    texts = [
        POINT + "@a = global %point zeroinitializer",
        second,
        "%pair = type { float, ptr }\n@c = global %pair zeroinitializer",
    ]
    paths = [tmp_path / f"{number}.ll" for number in range(3)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    wanted = ll.parse(run_tool("llvm-link", *paths))
    shared = {letter: ll.Context() for letter in contexts}
    module, *others = (
        ll.load(path, context=shared[letter]) for path, letter in zip(paths, contexts, strict=True)
    )
    before = [str(other) for other in others]
    module.link(*others)
    if contexts == "aaa" and "%line" in second:  # The second module keeps the name in that context.
        assert {s.name.partition(".")[0] for s in module.structs} == {"point", "line", "pair"}
    else:
        assert set(module.structs) == set(wanted.structs)
    assert [str(other) for other in others] == before


def in_comdat(selection, content, name="c"):
    return f"$c = comdat {selection}\n@{name} = global {content}, comdat($c)\n"


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (in_comdat("any", "i32 1"), in_comdat("any", "i32 2"), None),
        (in_comdat("any", "i32 1"), in_comdat("samesize", "i32 1"), "invalid selection kinds"),
        (in_comdat("samesize", "i32 1"), in_comdat("samesize", "i64 1"), "SameSize"),
        (in_comdat("exactmatch", "i32 1"), in_comdat("exactmatch", "i32 1"), None),
        (in_comdat("exactmatch", "i32 1"), in_comdat("exactmatch", "i32 2"), "ExactMatch"),
        (
            in_comdat("largest", "i32 1", "a"),
            in_comdat("largest", "i64 1"),
            "GlobalVariable required",
        ),
        (
            in_comdat("largest", "i32 1", "a") + "@c = alias i32, ptr @a",
            in_comdat("largest", "i64 1"),
            None,
        ),
        ("@a = global i32 1\n@b = alias i32, ptr @a", "@b = global i32 1", "multiply defined"),
        ("@a = global i32 1\n@b = weak alias i32, ptr @a", "@b = global i32 1", None),
        (
            "@b = ifunc void (), ptr @r\ndefine ptr @r() {\n ret ptr null\n}",
            "define void @b() {\n ret void\n}",
            "multiply defined",
        ),
        ("@a = common global i32 0", "@a = common global i64 0", None),
        ("@a = internal global i32 0", "@a = global i32 1", None),
        ("@a = appending global [1 x i8] [i8 1]", "@a = appending global [1 x i8] [i8 2]", None),
        (
            '@a = appending global [1 x i8] [i8 1], section "s"',
            "@a = appending global [1 x i8] [i8 2]",
            "different section",
        ),
        (
            '@a = global i8 0\n!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"key", ptr @a}',
            '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"key", i32 1}',
            "conflicting values",
        ),
    ],
)
@pytest.mark.parametrize("was_linked", [False, True])
def test_trial_decides_as_the_link_would(first, second, reason, was_linked):
    module = ll.parse(first)
    if was_linked:
        module.link(ll.parse(HELPER))
    if reason is None:
        module.link(ll.parse(second))
        assert all(each.name in module.globals for each in ll.parse(second).globals)
        module.verify()
    else:
        with refused(module, reason, ll.LinkError):
            module.link(ll.parse("@early = global i8 0"), ll.parse(second))


@pytest.mark.parametrize(
    "damage",
    [
        lambda m: setattr(m.globals["value"], "linkage", "appending"),
        lambda m: setattr(m.functions["unused"], "linkage", "common"),
        lambda m: m.add_global("other", ll.i32, linkage="internal"),
        lambda m: m.add_function("other", ll.FunctionType(ll.void), linkage="internal"),
        lambda m: m.named_metadata.add("llvm.ident", ["one", "too many"]),
        lambda m: m.named_metadata["llvm.ident"][0].operands.__setitem__(0, None),
    ],
)
def test_damage_between_two_links_is_noticed(damage):
    module = ll.Module()
    module.named_metadata.add("llvm.ident", ["llforge"])
    module.link(ll.parse(HELPER))
    damage(module)
    with refused(module, "invalid IR", ll.VerifyError):
        module.link(ll.parse(MAIN))


def numbered_part(k):
    """Defines what the part before it declares, and shares structs, a comdat and lists with all."""
    return f"""
    %shared = type {{ i32, ptr }}
    %own{k} = type {{ [{k + 1} x i8], %shared }}
    %alike{k} = type {{ [{k % 2 + 1} x i64] }}
    $common = comdat any
    $grows = comdat {"largest" if k % 3 else "any"}
    {f"@grows = global [{k} x i8] zeroinitializer, comdat" if k in (1, 2, 5) else ""}
    @v{k} = global %own{k} zeroinitializer
    @v{k + 1} = external global i8
    @hidden = internal global i32 {k}
    @list = appending global [1 x ptr] [ptr @hidden]
    define linkonce_odr void @common() comdat {{
      ret void
    }}
    declare void @f{k + 1}()
    define void @f{k}() {{
      alloca %alike{k}
      call void @common()
      call void @f{k + 1}()
      ret void
    }}
    !rows = !{{!0}}
    !rows{k} = !{{!0}}
    !0 = !{{i32 {k}}}"""


@pytest.mark.parametrize("shared", [False, True])
def test_run_of_links_gives_what_separate_links_give(shared):
    def link_parts(between):
        module = ll.Module()
        for k in range(8):
            module.link(ll.parse(numbered_part(k), context=module.context if shared else None))
            between(module)
        module.verify()
        return str(module)

    assert link_parts(lambda m: None) == link_parts(lambda m: setattr(m, "name", m.name))


def test_struct_that_a_body_gains_between_links_is_merged_with():
    module = ll.Module()
    (b,) = start(module=module)
    for k in range(3):
        module.link(ll.parse(f"@g{k} = global i8 0"))
    b.alloca(ll.StructType([ll.i32], name="mine"))
    module.link(ll.parse("%theirs = type { i32 }\n@g = global %theirs zeroinitializer"))
    assert module.globals["g"].value_type.name == "mine"


def test_assignment_whose_address_is_gone_is_linked():
    source = ll.parse("""
    define void @f() !dbg !2 {
        #dbg_assign(i32 0, !3, !DIExpression(), !4, !{}, !DIExpression(), !5)
      ret void
    }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!6}
    !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1)
    !1 = !DIFile(filename: "f.c", directory: "")
    !2 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
    !3 = !DILocalVariable(name: "a", scope: !2)
    !4 = distinct !DIAssignID()
    !5 = !DILocation(line: 1, scope: !2)
    !6 = !{i32 2, !"Debug Info Version", i32 3}""")
    module = ll.Module()
    module.link(source)
    assert "ptr poison, !DIExpression()" in str(module.functions["f"])


@pytest.mark.parametrize("name", ["llvm.used", "llvm.compiler.used"])
def test_lists_of_used_globals_are_joined(name):
    def keeping(variable):
        return ll.parse(f"""@{variable} = internal global i8 0
            @{name} = appending global [1 x ptr] [ptr @{variable}], section "llvm.metadata" """)

    m = keeping("a")
    for variable in "bc":
        m.link(keeping(variable))
    assert [each.name for each in m.globals[name].initializer.operands] == ["a", "b", "c"]
