"""Which definition a name stands for."""


def _weak_and_perhaps_strong(w):
    """Return some files, each with its attribute. At most one is strong."""
    files = w.some(at_least=2)
    strong = w.pick(None, files[0])
    return [(file, "" if file is strong else "__attribute__((weak))") for file in files]


def weak_functions(w):
    for file, weak in _weak_and_perhaps_strong(w):
        w.c(file, "$weak int @f(void) { return $any; }", weak=weak)
    w.c(w.files, "int @f(void); int (*@pointer_$file)(void) = @f;")
    for file in w.some():
        other = w.one().stem
        w.c(file, "extern int (*@pointer_$other)(void);", other=other)
        w.step(file, "SHOW(@f()); SHOW(SAME(@f, @pointer_$other));", other=other)


def weak_variables(w):
    storage = w.pick("", "", "__thread")
    for file, weak in _weak_and_perhaps_strong(w):
        w.c(
            file,
            "$weak $storage int @v = $value;",
            weak=weak,
            storage=storage,
            value=w.pick(0, w.rng.randrange(99)),
        )
    w.c(w.files, "extern $storage int @v;", storage=storage)
    w.step(w.some(at_least=2), "SHOW(@v += $any);")


def weak_references(w):
    w.c(w.one(), "int @present(void) { return $any; } int @present_data = $any;")
    for file in w.some():
        # Under other names, since the file may be the one that defines them.
        w.c(
            file,
            """
            __attribute__((weak$visibility)) int @absent(void);
            __attribute__((weak)) extern int @absent_data;
            static int @found(void) __attribute__((weakref("@present")));
            static int @found_data __attribute__((weakref("@present_data")));
            int (*@table_$file[])(void) = {@absent, @found};""",
            visibility=w.pick("", ', visibility("hidden")'),
        )
        w.step(
            file,
            """
            SHOW(@absent ? @absent() : -1);
            SHOW(&@absent_data ? @absent_data : -1);
            SHOW(@found ? @found() : -1);
            SHOW(&@found_data ? @found_data++ : -1);
            SHOW(SAME(@table_$file[0], 0));
            SHOW(SAME(@table_$file[1], 0));""",
        )


def common_sizes(w):
    """The symbol gets the largest size and alignment, so filling it spares its neighbours."""
    files = w.some(w.c_files, at_least=2)
    alignments = [w.pick(4, 16, 64, 4096) for _ in files]
    for file, alignment in zip(files, alignments, strict=True):
        file.flags.append("-fcommon")
        w.c(
            file,
            "int @before_$file; int @table[$size] __attribute__((aligned($alignment))); int @after_$file;",
            size=w.pick(1, 3, 64, 5000),
            alignment=alignment,
        )
        w.step(
            file,
            """
            SHOW(@table[0]);
            SHOW(ALIGNED(@table, $alignment));
            for (unsigned i = 0; i < sizeof @table / sizeof(int); i++) @table[i] += $any;""",
            alignment=max(alignments),
        )
    w.step(
        files,
        "SHOW(@before_$file); SHOW(@after_$file); SHOW(@table[sizeof @table / sizeof(int) - 1]);",
    )


def common_against_definitions(w):
    """A strong definition beats a common symbol, which beats a weak definition."""
    for name, attribute in ("strong", ""), ("weak", "__attribute__((weak))"):
        commons = w.some(w.c_files)[: len(w.files) - 1]
        home = w.one([file for file in w.files if file not in commons])
        for file in commons:
            file.flags.append("-fcommon")
        w.c(commons, "int @$name;", name=name)
        w.c(home, "$attribute int @$name = $any;", attribute=attribute, name=name)
        w.step([*commons, home], "SHOW(@$name++);", name=name)


def visibility(w):
    for kind in "hidden", "protected":
        attribute = f'__attribute__((visibility("{kind}")))'
        home = w.one()
        w.c(
            home,
            """
            $attribute int @$kind_data = $any;
            $attribute int @$kind(void) { return @$kind_data++; }
            int (*@$kind_pointer)(void) = @$kind;""",
            attribute=attribute,
            kind=kind,
        )
        for file in w.some():
            w.c(
                file,
                "$attribute extern int @$kind_data, @$kind(void); extern int (*@$kind_pointer)(void);",
                attribute=w.pick("", attribute),
                kind=kind,
            )
            w.step(
                file,
                "SHOW(@$kind()); SHOW(@$kind_data); SHOW(SAME(@$kind, @$kind_pointer));",
                kind=kind,
            )


def statics_of_one_name(w):
    """One file may have the same names as externals."""
    files = w.some(at_least=2)
    for file in files:
        w.c(
            file,
            """
            $linkage int @count = $any;
            $linkage __thread int @local = $any;
            __attribute__((noinline)) $linkage int @next(void) {
              static int calls;
              return ++calls + @count++ + @local++;
            }""",
            linkage=w.pick("static", "") if file is files[0] else "static",
        )
    w.step(files * 2, "SHOW(@next());")


def assembly_labels(w):
    w.c(
        w.files,
        """
        int @left(void) __asm__("@right"), @right(void) __asm__("@left");
        int @dotted(void) __asm__("@name.with.dots");
        extern int @data __asm__("@data.1");""",
    )
    for name in "left", "right", "dotted":
        w.c(w.one(), "int @$name(void) { return $any; }", name=name)
    w.c(w.one(), "int @data = $any;")
    w.step(w.some(), "SHOW(@left()); SHOW(@right()); SHOW(@dotted()); SHOW(@data++);")


def module_assembly(w):
    """The IR knows nothing of a symbol that assembly defines."""
    w.c(
        w.one(),
        r'__asm__(".pushsection .data\n.$binding @v\n.balign 4\n@v: .long $any\n.popsection");',
        binding=w.pick("globl", "weak"),
    )
    w.c(w.files, "extern int @v;")
    w.step(w.some(), "SHOW(@v++);")


def libc_override(w):
    w.c(
        w.one(w.c_files),
        "$weak int rand(void) { static int next = $any; return next++; }",
        weak=w.pick("", "__attribute__((weak))"),
    )
    callers = w.some()
    w.c(callers, "int (*@pointer_$file)(void) = rand;", headers=["stdlib.h"])
    w.step(callers, "SHOW(rand()); SHOW(@pointer_$file());")
