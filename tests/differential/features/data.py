"""Where data lies, and what it holds at the start."""


def section_bounds(w):
    const = w.pick("const", "")
    w.c(w.files, "struct @Entry { const char *name; int (*get)(void); };")
    for n in range(w.rng.randint(1, 7)):
        w.c(
            w.one(),
            """
            static int @get$n(void) { return $any; }
            __attribute__((section("@entries"), used, aligned(sizeof(void *))))
            static $const struct @Entry @entry$n = {"entry $n of $file", @get$n};""",
            const=const,
            n=n,
        )
    for file in w.some():
        w.c(
            file,
            "$attribute extern $const struct @Entry __start_@entries[], __stop_@entries[];",
            attribute=w.pick("", "__attribute__((weak))", '__attribute__((visibility("hidden")))'),
            const=const,
        )
        w.step(
            file,
            """
            for ($const struct @Entry *e = __start_@entries; ADDRESS(e) < ADDRESS(__stop_@entries); e++)
              TRACE("  %s gives %d", e->name, e->get());""",
            const=const,
        )


def section_contents(w):
    """The bounds span the variables themselves and the padding between files, not copies."""
    owners = w.some()
    for file in owners:
        w.c(
            file,
            '__attribute__((section("@numbers"), used, aligned($alignment))) int @v_$file = $any;',
            alignment=w.pick(4, 4, 16),
        )
    w.step(owners, "*(volatile int *)&@v_$file += 1000;")
    reader = w.one()
    w.c(reader, "extern int __start_@numbers[], __stop_@numbers[];")
    w.step(
        reader,
        """
        for (int *p = __start_@numbers; ADDRESS(p) < ADDRESS(__stop_@numbers); p++)
          if (*p) SHOW(*p);""",
    )


def absent_section(w):
    readers = w.some()
    w.c(readers, "__attribute__((weak)) extern char __start_@none[], __stop_@none[];")
    w.step(readers, "SHOW(SAME(__start_@none, __stop_@none));")


def empty_data(w):
    w.c(w.one(), "int @none[0] = {};")
    w.c(w.one(), "extern const int @constant[0]; const int @constant[0] = {};")
    # With lld, the call frames of a function of no bytes would hide those of the next.
    file = w.own_file()
    file.flags += ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    w.c(file, "void @unreachable(void) { __builtin_unreachable(); }")
    users = w.some()
    w.c(users, "extern int @none[0]; extern const int @constant[0]; void @unreachable(void);")
    w.step(users, "SHOW(SAME(@none, 0)); SHOW(SAME(@constant, 0)); SHOW(SAME(@unreachable, 0));")


def empty_file(w):
    file = w.own_file()
    file.has_step = False
    w.c(file, w.pick("", "", "int @none[0] = {};", "int @zero = 0;"))


def file_without_code(w):
    file = w.own_file()
    file.has_step = False
    w.c(file, "int @data[$size] = {};", size=w.pick(0, 0, 1))
    users = w.some()
    w.c(users, "extern int @data[];")
    w.step(users, "SHOW(SAME(@data, 0));")


def zeroed_data(w):
    for n in range(w.rng.randint(1, 3)):
        size = w.pick(1, 100, 4097, 1 << 20, 80 << 20)
        w.c(w.one(), "char @zeros$n[$size] = {0};", n=n, size=size)
        users = w.some()
        w.c(users, "extern char @zeros$n[$size];", n=n, size=size)
        w.step(
            users,
            "SHOW(@zeros$n[0]++); SHOW(@zeros$n[$size / 2]++); SHOW(@zeros$n[$size - 1]++);",
            n=n,
            size=size,
        )


def aligned_data(w):
    for n in range(w.rng.randint(2, 5)):
        file, alignment = w.one(), w.pick(32, 256, 4096, 16384, 65536)
        w.c(
            file,
            "__attribute__((aligned($alignment))) static $const char @v$n[3] = {$value};",
            alignment=alignment,
            const=w.pick("const", ""),
            value=w.pick(0, 9),
            n=n,
        )
        w.step(
            file,
            "SHOW(ALIGNED(@v$n, $alignment)); SHOW(*(char *)ADDRESS(@v$n));",
            alignment=alignment,
            n=n,
        )


def pointers_in_data(w):
    """Relocations with addends, into other files and in circles."""
    w.c(w.files, "struct @Node { const struct @Node *next; const int *number; const char *text; };")
    w.c(w.one(), "int @numbers[] = {$any, $any, $any, $any};")
    for file, following in zip(w.files, [*w.files[1:], w.files[0]], strict=True):
        w.c(
            file,
            """
            extern int @numbers[4];
            extern const struct @Node @node_$file, @node_$next;
            const struct @Node @node_$file = {&@node_$next, @numbers + $index, &"node of $file"[$index]};""",
            next=following.stem,
            index=w.rng.randrange(4),
        )
    w.step(
        w.one(),
        """
        const struct @Node *node = &@node_$file;
        do TRACE("  %s: %d", node->text, *node->number); while ((node = node->next) != &@node_$file);""",
    )


def function_tables(w):
    """A function has one address, in code and in data, in its own file and in others."""
    count = w.rng.randint(2, 4)
    functions = [f"@f{n}" for n in range(count)]
    for function in functions:
        w.c(w.one(), "int $function(int x) { return x + $any; }", function=function)
    w.c(
        w.files,
        """
        int $declarations;
        extern int (*const @table_$file[])(int);
        int (*const @table_$file[])(int) = {$functions, toupper};""",
        headers=["ctype.h"],
        declarations=", ".join(f"{function}(int)" for function in functions),
        functions=", ".join(functions),
    )
    for file in w.some():
        other = w.one().stem
        w.c(file, "extern int (*const @table_$other[])(int);", other=other)
        w.step(
            file,
            """
            for (int i = 0; i <= $count; i++) SHOW(@table_$other[i]('a'));
            SHOW(SAME(@f$n, @table_$other[$n]));
            SHOW(SAME(toupper, @table_$other[$count]));""",
            other=other,
            count=count,
            n=w.rng.randrange(count),
        )


def block_addresses(w):
    file = w.one()
    w.c(
        file,
        """
        int @jump(int n) {
          static void *const labels[] = {&&even, &&odd};
          goto *labels[n & 1];
          even: return $any;
          odd: return -$any;
        }""",
    )
    users = w.some()
    w.c(users, "int @jump(int);")
    w.step(users, "SHOW(@jump($any));")
