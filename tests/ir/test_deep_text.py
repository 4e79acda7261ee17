"""Text far past a limit of nesting is refused by the name of that limit, and never by a crash."""

import pytest

import llforge as ll

FAR = 1_000_000


def nested(opening, middle, closing, depth=FAR):
    return opening * depth + middle + closing * depth


DEEP = {
    "arrays": lambda: "@g = external global " + nested("[1 x ", "i8", "]"),
    "structs": lambda: "@g = external global " + nested("{", "i8", "}"),
    "packed structs": lambda: "@g = external global " + nested("<{", "i8", "}>"),
    "parameters": lambda: "declare void @f(" + nested("void (", "i8", ")*") + ")",
    "unclosed": lambda: "@g = external global " + "[1 x " * FAR,
    "expressions": lambda: "@g = global ptr " + nested("getelementptr (i8, ptr ", "@g", ", i8 1)"),
    "wrappers": lambda: "@g = global ptr " + "no_cfi " * FAR + "@g",
    "attributes": lambda: "declare void @f(ptr byval(" + nested("{", "i8", "}", 5000) + "))",
    "metadata": lambda: "!n = !{!0}\n!0 = " + nested("!{", "", "}"),
    "debug nodes": lambda: "!0 = " + nested("!DILexicalBlock(scope: ", "null", ")"),
    "named structs": lambda: (
        "%s0 = type {i8}\n" + "".join(f"%s{n + 1} = type {{%s{n}}}\n" for n in range(100_000))
    ),
}


@pytest.mark.parametrize("isolate", [True, False])
@pytest.mark.parametrize("text", DEEP.values(), ids=DEEP)
def test_limit_is_named(text, isolate):
    with pytest.raises(ll.ParseError, match=r"nested .*more than \d+ deep"):
        ll.parse(text(), isolate=isolate)


def test_brackets_in_strings_and_comments_do_not_count():
    brackets = "[({<" * 20_000
    module = ll.parse(f'; {brackets}\n/* {brackets} */ @g = global i8 0, section "{brackets}"')
    assert module.globals["g"].section == brackets
