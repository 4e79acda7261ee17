"""Static and shared libraries. Archives follow the program's files, and shared libraries come last.

A shared library prints nothing as it starts or ends, and uses no name that the program or another
library defines: there `dlopen` differs from a program's start.
"""

NOISY = """
__attribute__((constructor$priority)) static void @begin(void) { TRACE("$file starts"); }
__attribute__((destructor$priority)) static void @end(void) { TRACE("$file ends"); }"""


def _call(w, *functions):
    callers = w.some()
    for function in functions:
        w.c(callers, "int $function(void);", function=function)
    w.step(callers, " ".join(f"SHOW({function}());" for function in functions))


def archive_members(w):
    """A member needs only later ones, so all linkers take them in the archive's order."""
    members = w.archive("all", "m0", "m1", "m2", "m3")
    for n, member in enumerate(members):
        w.c(member, NOISY, priority=w.pick("", "", "(200)"))
        later = w.pick(None, *range(n + 1, len(members)))
        if later is None:
            w.c(member, "int @f$n(void) { return $any; }", n=n)
        else:
            w.c(
                member,
                "int @f$later(void); int @f$n(void) { return @f$later() + 1; }",
                n=n,
                later=later,
            )
    _call(w, *(f"@f{n}" for n in w.rng.sample(range(len(members)), w.pick(1, 2))))


def archive_needs_program(w):
    """A member needs an earlier one, which needs the program. An unused one cannot be linked."""
    earlier, unused, later = w.archive("all", "earlier", "unused", "later")
    w.c(w.one(), "int @data = $any; __thread int @local = $any;")
    w.c(
        earlier,
        "extern int @data; extern __thread int @local; int @inner(void) { return @data++ + @local++; }",
    )
    w.c(unused, "int @data = -1; int @missing(void); int @never(void) { return @missing(); }")
    w.c(later, "int @inner(void); int @outer(void) { return @inner(); }")
    _call(w, "@outer")


def archive_and_weak_symbols(w):
    """Neither a weak reference nor a weak definition pulls a member, but both see one that is pulled."""
    (member,) = w.archive("all", "member")
    w.c(member, NOISY, priority="")
    w.c(
        member,
        "int @optional(void) { return $any; } int @hook(void) { return $any; } int @pull(void) { return 1; }",
    )
    file = w.one()
    w.c(
        file,
        "__attribute__((weak)) int @optional(void); __attribute__((weak)) int @hook(void) { return -1; }",
    )
    w.step(file, "SHOW(@optional ? @optional() : -1); SHOW(@hook());")
    if w.pick(True, False):
        _call(w, "@pull")


def archive_order(w):
    """The first archive that has a name supplies it."""
    for name in "first", "second":
        (member,) = w.archive(name, name)
        w.c(member, NOISY, priority="")
        w.c(member, "int @f(void) { return $any; }")
    _call(w, "@f")


def archive_adds_to_section(w):
    entry = '__attribute__((section("@numbers"), used)) static int @entry = $any;'
    for member in w.archive("all", "m0", "m1"):
        w.c(member, entry)
        w.c(member, "int $file(void) { return 0; }")
    w.c(w.some(), entry)
    _call(w, *w.pick(["@m0"], ["@m1"], ["@m1", "@m0"]))
    reader = w.one()
    w.c(reader, "extern int __start_@numbers[], __stop_@numbers[];")
    w.step(
        reader,
        "for (int *p = __start_@numbers; ADDRESS(p) < ADDRESS(__stop_@numbers); p++) SHOW(*p);",
    )


def library_order(w):
    """The program comes first, then an archive, then the libraries in order, then libc."""
    for name in "first", "second":
        w.c(
            w.library(name),
            """
            int @both(void) { return $any; }
            int @own(void) { return $any; }
            int @archived(void) { return $any; }
            $weak int @weak(void) { return $any; }
            long lrand48(void) { return $any; }
            int @only_$name(void) { return $any; }""",
            name=name,
            weak=w.pick("", "__attribute__((weak))"),
        )
    w.c(w.one(), "$weak int @own(void) { return -$any; }", weak=w.pick("", "__attribute__((weak))"))
    w.c(w.archive("all", "member"), "int @archived(void) { return -$any; }")
    _call(w, "@both", "@own", "@archived", "@weak", "@only_second")
    file = w.one()
    w.c(file, "__attribute__((weak)) int @only_first(void);", headers=["stdlib.h"])
    w.step(file, "SHOW(lrand48()); SHOW(@only_first ? @only_first() : -1);")


def library_dependencies(w):
    """A library's dependency comes after every library that the program names, and after libc."""
    top, dependency = w.library("top", dependency="dependency")
    w.c(
        dependency,
        """
        int @helper(void) { return $any; }
        int @contested(void) { return -1; }
        long a64l(const char *digits) { return -1; }""",
    )
    w.c(top, "int @helper(void); int @top(void) { return @helper() + 1; }")
    w.c(w.library("later"), "int @contested(void) { return $any; }")
    _call(w, "@top", "@contested")
    file = w.one()
    w.c(file, "", headers=["stdlib.h"])
    w.step(file, 'SHOW(a64l("zz"));')


def library_data(w):
    """Its constructor has run before the program's, and both see one variable and one address."""
    w.c(
        w.library("shared"),
        """
        int @data;
        __attribute__((constructor)) static void @begin(void) { @data = $any; }
        int @next(void) { return @data++; }
        int @call(int (*f)(void)) { return f == @next ? -1 : f(); }""",
    )
    for file in w.some():
        file.import_library_data()
        w.c(
            file,
            """
            extern int @data;
            int @next(void), @call(int (*)(void));
            int *@pointer_$file = &@data;
            static int @callback(void) { return $any; }
            __attribute__((constructor)) static void @begin(void) { SHOW(@next()); }""",
        )
        w.step(
            file,
            "SHOW(@data += 2); SHOW(@next()); SHOW(*@pointer_$file); SHOW(@call(@next)); SHOW(@call(@callback));",
        )


def library_thread_local(w):
    w.c(
        w.library("shared"),
        "__thread int @v = $value; int @next(void) { return @v++; }",
        value=w.pick(0, 7),
    )
    for file in w.some():
        file.import_library_thread_local()
        w.c(
            file,
            """
            extern __thread int @v;
            int @next(void);
            static void *@work(void *unused) { SHOW(@v += $any); SHOW(@next()); SHOW(@v); return 0; }""",
            headers=["pthread.h"],
        )
        w.step(
            file,
            "pthread_t thread; @work(0); pthread_create(&thread, 0, @work, 0); pthread_join(thread, 0); @work(0);",
        )


def library_thread_local_objects(w):
    """A thread destroys the library's objects and the program's in one order.

    The main thread has none, because closing a JIT does not end a library's thread-locals.
    """
    library, file = w.library("shared", is_cxx=True), w.one(w.cxx_files)
    for each, side in (library, "library"), (file, "program"):
        w.cxx(
            each,
            """
            namespace { struct @Noisy { int n; ~@Noisy() { TRACE("destroy %d of the $side", n); } }; }
            template <int N> static int @use() { thread_local @Noisy object{N}; return object.n; }
            int @in_$side(int n) { return n ? @use<1>() : @use<0>(); }""",
            side=side,
        )
    uses = [f"SHOW(@in_{side}({n}));" for side in ("library", "program") for n in (0, 1)]
    w.cxx(
        file,
        "int @in_library(int); static void *@work(void *) { $uses return 0; }",
        headers=["pthread.h"],
        uses=" ".join(w.rng.sample(uses, len(uses))),
    )
    w.step(file, "pthread_t thread; pthread_create(&thread, 0, @work, 0); pthread_join(thread, 0);")


def library_exceptions(w):
    """They go out of the library, into it and through it. Each side has its own type_info."""
    library, file = w.library("shared", is_cxx=True), w.one(w.cxx_files)
    w.cxx([library, file], "struct @Error { int code; };")
    w.cxx(
        library,
        """
        void @throw() { throw @Error{$any}; }
        int @catch(void (*f)()) { try { f(); } catch (@Error &error) { return error.code; } return -1; }
        void @pass(void (*f)()) { struct Guard { ~Guard() { TRACE("unwound"); } } guard; f(); }""",
    )
    w.cxx(
        file,
        """
        void @throw(), @pass(void (*)());
        int @catch(void (*)());
        static void @fail() { throw @Error{$any}; }""",
    )
    w.step(
        file,
        """
        try { @throw(); } catch (@Error &error) { SHOW(error.code); }
        try { @pass(@fail); } catch (@Error &error) { SHOW(error.code); }
        SHOW(@catch(@fail));""",
    )
