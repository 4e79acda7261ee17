"""IR in colour, for notebooks."""

from __future__ import annotations

from typing import Literal

from ..errors import Error

# A browser chokes on a large module, and a notebook's file would hold all of it.
_MOST_CHARACTERS = 100_000


def highlighted(printable: object, language: Literal["llvm", "diff"] = "llvm") -> str | None:
    """Return IR as HTML; or None, which has a notebook show the `repr`, if it cannot be printed."""
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers.asm import LlvmLexer
    from pygments.lexers.diff import DiffLexer

    try:
        text = str(printable).encode(errors="backslashreplace").decode()
    except Error:
        return None
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n; ... print() shows the rest"
    lexer = LlvmLexer() if language == "llvm" else DiffLexer()
    # The background is set too, so that the colours can be read under any theme.
    return highlight(text, lexer, HtmlFormatter(noclasses=True, prestyles="color: #222"))
