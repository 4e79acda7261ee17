"""Finding a chain of metadata in text that LLVM's parser has not survived."""

from __future__ import annotations

import re

MAX_METADATA_DEPTH = 250_000

_DEFINITION = re.compile(rb"^\s*!(\d+)\s*=(.*)", re.MULTILINE)
_REFERENCE = re.compile(rb"!(\d+)")


def has_overlong_chain(text: bytes) -> bool:
    """Whether more numbered nodes than the limit each refer to the next.

    The parser resolves such a chain by recursion, before the module can be measured.
    """
    unvisited = dict(_DEFINITION.findall(text))
    for root in list(unvisited):
        path = [[root]]
        while path:
            if not path[-1]:
                path.pop()
            elif (body := unvisited.pop(path[-1].pop(), None)) is not None:
                path.append(_REFERENCE.findall(body))
                if len(path) > MAX_METADATA_DEPTH:
                    return True
    return False
