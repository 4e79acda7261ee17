"""Second names for functions and variables, and functions that a resolver picks.

They are defined in C files, where the name of a static is its symbol.
"""


def function_aliases(w):
    w.c(
        w.one(w.c_files),
        """
        $linkage int @target(void) { static int calls = $any; return calls++; }
        int @alias(void) __attribute__((alias("@target")));
        int @second(void) __attribute__((alias("$aliasee")));
        static int @local(void) __attribute__((alias("@target")));
        int (*@pointers[])(void) = {@target, @local};""",
        linkage=w.pick("static", ""),
        aliasee=w.pick("@target", "@alias"),
    )
    users = w.some()
    w.c(users, "int @alias(void), @second(void); extern int (*@pointers[])(void);")
    w.step(
        users,
        """
        SHOW(@alias()); SHOW(@second()); SHOW(@pointers[1]());
        SHOW(SAME(@alias, @second)); SHOW(SAME(@alias, @pointers[0])); SHOW(SAME(@alias, @pointers[1]));""",
    )


def _variable_aliases(w, storage):
    w.c(
        w.one(w.c_files),
        """
        $linkage $storage int @target = $value;
        extern $storage int @alias __attribute__((alias("@target")));
        int *@address(void) { return &@target; }""",
        linkage=w.pick("static", ""),
        storage=storage,
        value=w.pick(0, 7),
    )
    users = w.some()
    w.c(users, "extern $storage int @alias; int *@address(void);", storage=storage)
    # Volatile, since a compiler may take two names for two objects.
    w.step(
        users,
        """
        SHOW(*(volatile int *)&@alias += $any);
        SHOW(*(volatile int *)@address());
        SHOW(SAME(&@alias, @address()));""",
    )


def variable_aliases(w):
    _variable_aliases(w, "")


def thread_local_aliases(w):
    _variable_aliases(w, "__thread")


def offset_aliases(w):
    """C has no way to write one, so it is in assembly."""
    w.c(
        w.one(w.c_files),
        r"""
        int @table[] = {$any, $any, $any, $any};
        __asm__(".globl @item\n.set @item, @table + 4 * $index\n.size @item, 4");""",
        index=w.rng.randrange(4),
    )
    users = w.some()
    w.c(users, "extern int @table[4], @item;")
    w.step(users, "SHOW((*(volatile int *)&@item)++); SHOW(ADDRESS(&@item) - ADDRESS(@table));")


def weak_aliases(w):
    """Another definition takes the alias's name, and leaves its target alone."""
    home = w.one(w.c_files)
    w.c(
        home,
        """
        int @fallback(void) { return $any; }
        int @hook(void) __attribute__((weak, alias("@fallback")));""",
    )
    rival = w.one([file for file in w.files if file is not home])
    weak = w.pick("", "__attribute__((weak))")
    w.c(rival, w.pick("", "$weak int @hook(void) { return -$any; }"), weak=weak)
    w.c(w.files, "int @fallback(void), @hook(void);")
    w.step(w.some(), "SHOW(@hook()); SHOW(@fallback()); SHOW(SAME(@hook, @fallback));")


def alias_of_weak_definition(w):
    """The alias stays with this file's body, even where the name goes to another's."""
    home = w.one(w.c_files)
    w.c(
        home,
        """
        __attribute__((weak)) int @f(void) { return $any; }
        int @original(void) __attribute__((alias("@f")));""",
    )
    rival = w.one([file for file in w.files if file is not home])
    w.c(rival, "$weak int @f(void) { return -$any; }", weak=w.pick("", "__attribute__((weak))"))
    w.c(w.files, "int @f(void), @original(void);")
    w.step(w.some(), "SHOW(@f()); SHOW(@original());")


def _define_ifunc(w, file, name="@f", linkage=""):
    # A resolver runs while the program is being relocated, so it calls nothing.
    w.c(
        file,
        """
        static int @slow(int x) { return x + $any; }
        static int @fast(int x) { return x - $any; }
        static volatile int @is_fast = $choice;
        static int (*@resolve(void))(int) { return @is_fast ? @fast : @slow; }
        $linkage int $name(int) __attribute__((ifunc("@resolve")));""",
        choice=w.pick(0, 1),
        name=name,
        linkage=linkage,
    )


def ifuncs(w):
    _define_ifunc(w, w.one(w.c_files))
    users = w.some()
    w.c(users, "int @f(int); int (*@pointer_$file)(int) = @f;")
    w.step(users, "SHOW(@f(1)); SHOW(@pointer_$file(2)); SHOW(((int (*)(int))ADDRESS(@f))(3));")
    w.c(users[0], "__attribute__((constructor)) static void @begin(void) { SHOW(@f(4)); }")


def ifunc_addresses(w):
    _define_ifunc(w, w.one(w.c_files))
    w.c(w.files, "int @f(int); unsigned long @address_$file(void) { return ADDRESS(@f); }")
    for file in w.some():
        other = w.one().stem
        w.c(file, "unsigned long @address_$other(void);", other=other)
        w.step(file, "SHOW(SAME(@f, @address_$other()));", other=other)


def static_ifuncs(w):
    """Each has a name of its own, because clang makes them external all the same."""
    for file in w.some(w.c_files):
        _define_ifunc(w, file, f"@f_{file.stem}", "static")
        w.c(file, "int (*@pointer_$file)(int) = @f_$file;")
        w.step(file, "SHOW(@f_$file(1)); SHOW(@pointer_$file(2));")
