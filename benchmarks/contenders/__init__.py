"""The same work for each library. `python -m benchmarks.contenders` times one piece of it.

Each piece is a function that prepares what is not to be timed, and returns what is.
"""

TINY = "define i64 @add(i64 %x, i64 %y) {\n  %sum = add i64 %x, %y\n  ret i64 %sum\n}"


def arithmetic(b, x, y, count):
    """All three builders have these methods."""
    for _ in range(count // 4):
        x = b.xor(b.sub(b.mul(b.add(x, y), y), x), y)
    b.ret(x)


def call_often(add, count):
    for _ in range(count // 5):
        add(2, 3), add(2, 3), add(2, 3), add(2, 3), add(2, 3)
