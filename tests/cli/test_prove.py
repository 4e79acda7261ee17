from pathlib import Path

import pytest

from tests.support.command import MAIN, SCALE, error_of, output_of, run

WRONG = SCALE.replace("slt i32 %x, 0", "slt i32 %x, -1")


@pytest.fixture(autouse=True)
def _files(samples):
    Path("both.ll").write_text(SCALE + MAIN.partition("\n")[2])


def test_what_is_proved_gives_status_0():
    optimized = output_of("opt -O2 both.ll")
    assert output_of("prove -f @scale both.ll -", optimized) == "@scale: proved\n"


def test_a_refutation_gives_status_1():
    done = run("prove both.ll -", WRONG)
    assert (done.returncode, done.stdout.decode().splitlines()) == (
        1,
        [
            "@scale: refuted: for %x = -1, before gives 0, but after gives -2",
            "@main: unknown: the second module does not define it",
        ],
    )


def test_what_is_unknown_gives_status_3():
    done = run("prove both.ll both.ll")
    assert done.returncode == 3
    assert b"@main: unknown: @main (before) has a call of @scale" in done.stdout


def test_another_signature_is_not_proved():
    done = run("prove scale.ll -", "define void @scale() { ret void }")
    assert done.returncode == 3
    assert b"different signatures" in done.stdout


def test_one_file_holds_src_and_tgt():
    both = SCALE.replace("@scale", "@src") + SCALE.replace("@scale", "@tgt")
    assert output_of("prove", both) == "@src: proved\n"


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("prove scale.ll", 1, "scale.ll: one file must define @src and @tgt"),
        ("prove scale.ll main.ll", 1, "define no function of one name"),
        ("prove -f scal scale.ll both.ll", 1, "did you mean 'scale'?"),
        ("prove scale.ll scale.ll scale.ll", 2, "name two files"),
        ("prove --timeout 0 scale.ll scale.ll", 2, "positive"),
    ],
)
def test_mistakes_are_named(line, status, said):
    assert said in error_of(line, status=status)
