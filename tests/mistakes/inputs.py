"""Invalid IR, files that are none, and sizes past all reason."""

import re
import tempfile
from pathlib import Path

import llforge as ll
from llforge import ArrayType, StructType, const, data, i8, i64

from .harness import (
    CASES,
    DEBUG_FLAG,
    DEEP,
    GOOD,
    case,
    cases,
    compiled,
    on_small_stack,
    raises,
    start,
)

NO_PHI_EDGE = "define i32 @f() {\n  br label %b\nb:\n  %x = phi i32\n  ret i32 %x\n}\n"
UNDOMINATED = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"


def unverified(make, reason):
    uses = [
        ll.optimize,
        ll.JIT().add,
        ll.Target().emit_object,
        lambda module: ll.analysis.dominators(module.functions["f"]),
        lambda module: ll.analysis.loops(module.functions["f"]),
    ]
    for use in uses:
        with raises(ll.VerifyError, reason):
            use(make())


cases(
    {
        "without_terminator": [lambda: start()[0].module, "terminator"],
        "phi_without_edge": [lambda: ll.parse(NO_PHI_EDGE, verify=False), "PHINode should have"],
        "undominated": [lambda: ll.parse(UNDOMINATED + DEBUG_FLAG, verify=False), "dominate"],
    },
    unverified,
)


def in_scope(nodes):
    return f"""
        define void @f() !dbg !1 {{
          ret void, !dbg !3
        }}
        !llvm.dbg.cu = !{{!0}}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !DIFile(filename: "a", directory: ""))
        !1 = distinct !DISubprogram(unit: !0, spFlags: DISPFlagDefinition)
        {nodes}
        {DEBUG_FLAG}"""


def text(source, error, reason):
    with raises(error, reason):
        ll.parse(source() if callable(source) else source)


def nested_constant():
    opening, closing = "i64 add (", ", i64 ptrtoint (ptr @g to i64))"
    return f"@g = global {opening * DEEP}i64 1{closing * DEEP}"


OWN_PARENT = "!2 = distinct !DILexicalBlock(scope: !2)\n!3 = !DILocation(scope: !2)"
MASKED_LOAD = """
declare <2 x i8> @llvm.masked.load.v2i8.p0(ptr, i32, <2 x i1>, <2 x i8>)
define void @f(i32 %align) {
  call <2 x i8> @llvm.masked.load.v2i8.p0(ptr null, i32 %align, <2 x i1> undef, <2 x i8> undef)
  ret void
}"""
cases(
    {
        "invalid_with_the_debug_flag": [UNDOMINATED + DEBUG_FLAG, ll.VerifyError, "dominate"],
        "phi_with_the_debug_flag": [NO_PHI_EDGE + DEBUG_FLAG, ll.VerifyError, "PHINode"],
        "scope_is_its_own_parent": [in_scope(OWN_PARENT), ll.VerifyError, "within itself"],
        "inlined_at_itself": [in_scope("!3 = distinct !DILocation(scope: !1, inlinedAt: !3)"), ll.VerifyError, "within itself"],
        "old_masked_load": [MASKED_LOAD, ll.ParseError, "alignment"],
        "bad_layout": ['target datalayout = "nonsense"', ll.ParseError, "size|specif"],
        "deep_type": [lambda: f"@g = external global {'[1 x ' * DEEP}i8{']' * DEEP}", ll.ParseError, "nested|deep"],
        "deep_constant": [nested_constant, ll.ParseError, "nested|deep"],
        "huge_splat": ["@g = global <1000000000 x i64> splat (i64 1)", ll.ParseError, "memory"],
    },
    text,
)  # fmt: skip


for name in ("text_deep_type", "text_deep_constant"):
    cases({name: [CASES[name]]}, on_small_stack)


@case
def scope_made_its_own_parent():
    module = ll.parse(in_scope(OWN_PARENT.replace("scope: !2)\n", "scope: !1)\n")))
    scope = module.functions["f"].instructions[0].location.scope
    scope.update(scope=scope)
    with raises(ll.VerifyError, "within itself"):
        module.verify()


@case
def metadata_that_crashes_the_verifier():
    b, x = start()
    b.ret(x).metadata["prof"] = [None]
    b.function.metadata["prof"] = ["function_entry_count", None]
    b.module.flags["CG Profile"] = ll.ModuleFlag("append", "text")
    with raises(ll.VerifyError, "invalid IR"):
        b.module.verify()


def damaged(content):
    return content[:4] + bytes([content[4] ^ 0xFF]) + content[5:]


def newer(content):
    """The module's version is the first record of its block; 2 is the highest there is."""
    for bit in range(32 * 8, 60 * 8):
        flipped = (int.from_bytes(content, "little") ^ 1 << bit).to_bytes(len(content), "little")
        try:
            ll.parse(flipped)
        except ll.Error as error:
            if "Invalid value" in str(error) or "epoch" in str(error):
                return flipped
    raise AssertionError("the version was not found")


def file(content, reason):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        content(path, ll.parse(GOOD).to_bitcode())
        if reason is None:
            assert len(ll.load(path).functions) == (path.stat().st_size > 0)
        else:
            with raises(ll.ParseError, reason):
                ll.load(path)


cases(
    {
        "missing": [lambda path, _: None, "No such file"],
        "empty": [lambda path, _: path.touch(), None],
        "directory": [lambda path, _: path.mkdir(), "directory"],
        "c_source": [lambda path, _: path.write_text("int main() {}"), "top-level entity"],
        "object": [lambda path, _: ll.Target().emit_object(ll.Module(), path), "has no IR.*-flto"],
        "truncated": [lambda path, bitcode: path.write_bytes(bitcode[:400]), "bitcode"],
        "damaged": [lambda path, bitcode: path.write_bytes(damaged(bitcode)), "bitcode|LLVM"],
        "newer": [lambda path, bitcode: path.write_bytes(newer(bitcode)), "Invalid value|epoch"],
        "with_nul": [lambda path, _: path.write_text(GOOD.replace("add", "a\0dd")), "2:8: expected"],
        "from_powershell": [lambda path, _: path.write_text(GOOD, "utf-16", newline="\r\n"), None],
        "latin1_comment": [lambda path, _: path.write_text(f"; é\n{GOOD}", "latin-1"), None],
    },
    file,
)  # fmt: skip


def nest(value, wrap):
    for _ in range(DEEP):
        value = wrap(value)
    return value


def deep_type():
    with raises(ll.OperandError, "nested more than"):
        nest(i8, lambda type: ArrayType(type, 1))


def deep_constant():
    with raises(ll.OperandError, "nested more than"):
        nest(const(i64, 1), lambda inner: const(i64, data.Add(inner, 1)))


def deep_metadata():
    with raises(ll.OperandError, "nested"):
        ll.Module().add_metadata(nest([], lambda inner: [inner]))


def deepest_allowed():
    """It works, or else the thread is told that its stack is too small."""
    type = i8
    for _ in range(255):
        type = StructType([type])
    module = ll.Module()
    try:
        module.add_global("g", type, ll.Undef(type))
    except (ll.OperandError, RecursionError) as error:  # From 3.14, Python may notice first.
        assert re.search("small stack|Stack overflow", str(error))  # noqa: PT017
    else:
        assert str(module).count("{") == 255


def use_fully(module):
    assert str(module.clone()) == str(module)
    ll.Module().link(ll.parse(module.to_bitcode()))
    ll.optimize(module)
    assert compiled(module)["good"](1) == 2


def metadata_chain():
    module = ll.parse(GOOD)
    module.named_metadata["chain"] = [nest([], lambda node: module.add_metadata([node]))]
    use_fully(module)


def metadata_chain_as_text():
    nodes = "".join(f"!{n} = !{{!{n + 1}}}\n" for n in range(DEEP))
    use_fully(ll.parse(f"{GOOD}!chain = !{{!0}}\n{nodes}!{DEEP} = !{{}}"))


def metadata_cycle():
    module = ll.parse(GOOD)
    ring = [(n, [data.MetadataRef((n + 1) % DEEP), str(n)], False) for n in range(DEEP)]
    module.named_metadata["ring"] = module.add_metadata_table(ring)[:1]
    use_fully(module)


def deep_metadata_as_text():
    use_fully(ll.parse(f"{GOOD}!chain = !{{!0}}\n!0 = {'!{' * DEEP}{'}' * DEEP}"))


def deepest_type_as_text():
    use_fully(ll.parse(f"{GOOD}@g = global {'[1 x ' * 4000}i8{']' * 4000} zeroinitializer"))


for size_case in (
    *(deep_type, deep_constant, deep_metadata, deepest_allowed, metadata_cycle),
    *(metadata_chain, metadata_chain_as_text, deep_metadata_as_text, deepest_type_as_text),
):
    case(size_case)
    cases({size_case.__name__: [size_case]}, on_small_stack)


@case
def metadata_chain_past_the_limit():
    module, node = ll.Module(), []
    for _ in range(3):
        node = nest(node, lambda inner: module.add_metadata([inner]))
    module.named_metadata["chain"] = [node]
    with raises(ll.VerifyError, "250000 deep"):
        module.verify()


@case
def huge_splat():
    with raises(ll.OperandError, "splat"):
        const(ll.VectorType(i64, 10**9), 1)
