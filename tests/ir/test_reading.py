import os
import pickle
import warnings

import pytest

import llforge as ll
from tests.support.corpus import comparable
from tests.support.modules import start
from tests.support.tools import run_tool

TEXT = '; a comment\n@s = constant [3 x i8] c"a\nb"\ndefine i32 @f(i32 %x) {\n  ret i32 %x\n}\n'
UNDOMINATED = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"
DEBUG_FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'

SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "utf-8 mark": TEXT.encode("utf-8-sig"),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "latin-1 comment": f"; café\n{TEXT}".encode("latin-1"),
    "no last newline": TEXT.rstrip().encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    (tmp_path / "é x.ll").write_bytes(content)
    assert comparable(ll.load(tmp_path / "é x.ll")) == comparable(ll.parse(TEXT))


def test_format_is_told_by_content_and_saved_by_suffix(tmp_path):
    module = ll.parse(TEXT)
    module.save(tmp_path / "a.bc")
    module.save(tmp_path / "a.ll")
    assert comparable(run_tool("llvm-dis", tmp_path / "a.bc", "-o", "-").decode()) == comparable(
        module
    )
    assert (tmp_path / "a.ll").read_text() == str(module)
    (tmp_path / "a.bc").rename(tmp_path / "misnamed.ll")
    assert comparable(ll.load(tmp_path / "misnamed.ll")) == comparable(module)


def test_failed_save_keeps_the_old_file(tmp_path):
    (tmp_path / "a.bc").write_text("old")
    with pytest.raises(ll.VerifyError):
        start()[0].module.save(tmp_path / "a.bc")
    with pytest.raises(ll.FileError, match="No such file"):
        ll.Module().save(tmp_path / "missing" / "a.ll")
    assert (os.listdir(tmp_path), (tmp_path / "a.bc").read_text()) == (["a.bc"], "old")


def test_file_is_loaded_into_a_given_context(tmp_path):
    ll.parse(TEXT).save(tmp_path / "a.bc")
    context = ll.Context()
    assert ll.load(tmp_path / "a.bc", context=context).context is context


def test_triple_that_llvmlite_writes_counts_as_unset():
    module = ll.parse('target triple = "unknown-unknown-unknown"\n' + TEXT)
    assert "\tret" in ll.Target("aarch64-linux-gnu").emit_assembly(module)
    ll.optimize(module)
    assert module.triple == ll.Target().triple


def test_empty_text_is_an_empty_module():
    assert len(ll.parse("").functions) == len(ll.parse(b"").globals) == 0


@pytest.mark.parametrize("isolate", [True, False])
def test_syntax_error_has_its_place(isolate):
    with pytest.raises(ll.ParseError) as caught:
        ll.parse("define void @f() {\n\tret vod\n}", name="a.ll", isolate=isolate)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.filename, error.line, error.column, error.source_line) == (
            "a.ll",
            2,
            6,
            "\tret vod",
        )
        assert str(error) == "a.ll:2:6: expected type\n ret vod\n     ^"
        assert error.diagnostics == (
            ll.Diagnostic("error", "expected type", "a.ll", 2, 6, "\tret vod"),
        )


@pytest.mark.parametrize("flag", ["", DEBUG_FLAG], ids=["plain", "with the debug-info flag"])
@pytest.mark.parametrize("as_bitcode", [False, True])
def test_invalid_ir_raises_unless_it_is_not_verified(flag, as_bitcode):
    source = UNDOMINATED + flag
    if as_bitcode:
        source = run_tool(
            "llvm-as", "-disable-verify", "-disable-auto-upgrade-debug-info", stdin=source
        )
    with pytest.raises(ll.VerifyError, match="in @f: Instruction does not dominate all uses"):
        ll.parse(source)
    module = ll.parse(source, verify=False)
    with pytest.raises(ll.VerifyError):
        module.verify()
    first, second, _ = module.functions["f"].instructions
    second.move_before(first)
    module.verify()


def test_files_that_are_no_ir(tmp_path):
    bitcode = ll.parse(TEXT).to_bitcode()
    files = {
        "main.c": (b"int main(void) {}", "main.c:1:1: expected top-level entity"),
        "main.o": (ll.Target().emit_object(ll.parse(TEXT)), "no IR, but only machine code"),
        "data.bin": (b"\1\2\0\3", "binary data, but not LLVM bitcode"),
        "cut.bc": (bitcode[: len(bitcode) // 2], "cut.bc: invalid bitcode"),
        "odd.ll": (TEXT.encode("utf-16")[:-1], "not valid Unicode"),
    }
    for name, (content, reason) in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ll.ParseError, match=reason):
            ll.load(tmp_path / name)
    with pytest.raises(ll.ParseError, match="No such file") as caught:
        ll.load(tmp_path / "missing.ll")
    assert caught.value.filename == str(tmp_path / "missing.ll")
    with pytest.raises(ll.ParseError, match="Is a directory"):
        ll.load(tmp_path)
    with pytest.raises(ll.OperandError, match="load takes paths"):
        ll.parse(tmp_path)


def test_broken_debug_info_is_dropped_with_a_warning():
    text = "define void @f() !dbg !1 {\n  ret void\n}\n!1 = distinct !DISubprogram()\n" + DEBUG_FLAG
    with warnings.catch_warnings(record=True, action="always") as seen:
        module = ll.parse(text, name="old.ll")
    assert seen[0].message.diagnostic[:3] == ("warning", "ignoring invalid debug info", "old.ll")
    assert seen[0].filename == __file__
    assert "DISubprogram" not in str(module)


def test_names_that_are_not_utf8_survive():
    module = ll.parse('@"\\FF" = global i8 0')
    variable = module.globals["\udcff"]
    variable.name += "é"
    assert '@"\\FF\\C3\\A9"' in str(module)


def test_saving_over_a_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "private.ll"
    path.touch(mode=0o600)
    ll.Module().save(path)
    assert (path.stat().st_mode & 0o777, "target triple" in path.read_text()) == (0o600, True)
