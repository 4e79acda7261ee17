"""Type checkers must flag each of these lines, or its `ignore` is reported as unused."""
# pyright: reportUnnecessaryTypeIgnoreComment=true, reportUnusedExpression=false
# ruff: noqa: B018

import llforge as ll


def typos(m: ll.Module, f: ll.Function, b: ll.Builder, jit: ll.JIT) -> None:
    ll.IRBuilder  # type: ignore[attr-defined]
    ll.i32.as_pointer  # type: ignore[attr-defined]
    m.functons  # type: ignore[attr-defined]
    f.append_basic_block  # type: ignore[attr-defined]
    b.cbranch  # type: ignore[attr-defined]
    jit.add_module  # type: ignore[attr-defined]
