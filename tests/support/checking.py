"""Functions for the tests of `ll.check`, written briefly."""

import llforge as ll


def function(head, body, rest=""):
    """Return `@f` of a new module. In `body`, a semicolon ends a line; `head` has `@f` in it."""
    text = f"{rest}\ndefine {head} {{\n{body.replace(';', chr(10))}\n}}"
    return ll.parse(text, isolate=False).functions["f"]


def pair(head, before, after, rest=""):
    """Return two functions, each in a context of its own."""
    return function(head, before, rest), function(head, after, rest)


def optimized(original, *passes):
    """Return the same function of a copy of its module, after the passes."""
    copy = original.module.clone()
    ll.optimize(copy, *passes)
    return copy.functions[original.name]
