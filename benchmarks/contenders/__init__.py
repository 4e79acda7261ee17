"""What each library does for the benchmarks. `python -m benchmarks.contenders` times one piece."""

TINY = "define i64 @add(i64 %x, i64 %y) {\n  %sum = add i64 %x, %y\n  ret i64 %sum\n}"


def arithmetic(b, x, y, count):
    """All three builders have these methods."""
    for _ in range(count // 4):
        x = b.xor(b.sub(b.mul(b.add(x, y), y), x), y)
    b.ret(x)


WAVE = """
declare double @sin(double)
declare double @sqrt(double)
define double @wave(double %x) {
  %root = call double @sqrt(double %x)
  %height = call double @sin(double %root)
  ret double %height
}"""
