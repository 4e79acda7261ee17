from xml.etree import ElementTree

import llforge as ll


def shown(module):
    """Return the text that a browser shows, and how many colours it has."""
    root = ElementTree.fromstring(module._repr_html_())
    return "".join(root.itertext()), len({span.get("style") for span in root.iter("span")})


def test_module_is_highlighted_and_its_names_stay_text():
    module = ll.parse('define i32 @"</pre><script>&"(i32 %x) {\n  ret i32 1\n}', name="<b>")
    text, colours = shown(module)
    assert text == str(module)
    assert colours > 3


def test_long_module_is_cut_short_and_a_closed_one_left_to_its_repr():
    module = ll.parse("".join(f"@g{number} = global i32 0\n" for number in range(10_000)))
    text, _ = shown(module)
    assert text.endswith("i32 0\n; ... print() shows the rest\n")
    assert len(text) < len(str(module))
    module.close()
    assert module._repr_html_() is None
