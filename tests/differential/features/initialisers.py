"""What runs before and after main, and in which order."""

# Few, so that files often share one. 65535 is the same as none.
PRIORITIES = [101, 200, 200, 1000, 65534, 65535]


def _priority(w):
    return w.pick("", f"({w.pick(*PRIORITIES)})")


def _attributed_functions(w, attribute):
    for n in range(w.rng.randint(2, 8)):
        w.c(
            w.one(),
            """
            __attribute__(($attribute$priority)) $linkage void @f$n(void) {
              TRACE("$attribute$priority $n of $file");
            }""",
            attribute=attribute,
            priority=_priority(w),
            linkage=w.pick("static", ""),
            n=n,
        )


def constructors(w):
    _attributed_functions(w, "constructor")


def destructors(w):
    _attributed_functions(w, "destructor")


def constructor_calls_other_files(w):
    """Everything is linked before the first constructor runs."""
    w.c(w.files, "int @value_$file = $any; int @get_$file(void) { return @value_$file++; }")
    for file in w.some():
        w.c(
            file,
            """
            int @get_$other(void);
            __attribute__((constructor$priority)) static void @begin(void) { SHOW(@get_$other()); }
            __attribute__((destructor$priority)) static void @end(void) { SHOW(@get_$other()); }""",
            other=w.one().stem,
            priority=_priority(w),
        )


def array_entries(w):
    """The priorities are no constructor's: linkers break a tie between two spellings differently."""
    sections = [".preinit_array", ".init_array", ".init_array.00150", ".init_array.00300"]
    sections += [".fini_array", ".fini_array.00150", ".fini_array.00300"]
    for n in range(w.rng.randint(2, 7)):
        w.c(
            w.one(),
            """
            static void @first$n(void) { TRACE("$section $n of $file"); }
            static void @second$n(void) { TRACE("$section $n of $file, second entry"); }
            __attribute__((section("$section"), used, aligned(sizeof(void *))))
            static void (*@entries$n[])(void) = {$entries};""",
            section=w.pick(*sections),
            entries=w.pick(f"@first{n}", f"@first{n}, @second{n}"),
            n=n,
        )


def ctors_sections(w):
    """A file and priorities of its own, as a tie with .init_array is broken by the sections' names."""
    file = w.own_file()
    file.uses_ctors = True
    for n in range(w.rng.randint(2, 6)):
        w.c(
            file,
            '__attribute__(($attribute)) static void @f$n(void) { TRACE("old $attribute $n"); }',
            attribute=w.pick("constructor", "destructor") + w.pick("", "", "(120)", "(500)"),
            n=n,
        )


def exit_handlers(w):
    for n in range(w.rng.randint(2, 5)):
        file = w.one()
        w.c(
            file,
            """
            static void @late$n(void) { TRACE("handler registered by handler $n"); }
            static void @handler$n(void) {
              TRACE("handler $n of $file");
              if ($nests) atexit(@late$n);
            }""",
            headers=["stdlib.h"],
            nests=w.pick(0, 0, 1),
            n=n,
        )
        if w.pick(True, False):
            w.step(file, "SHOW(atexit(@handler$n));", n=n)
        else:
            code = "__attribute__((constructor$priority)) static void @begin$n(void) { atexit(@handler$n); }"
            w.c(file, code, priority=_priority(w), n=n)


def _define_noisy(w):
    w.cxx(
        w.cxx_files,
        """
        struct @Noisy {
          const char *name;
          int uses = 0;
          @Noisy(const char *name) : name(name) { TRACE("construct %s", name); }
          ~@Noisy() { TRACE("destroy %s after %d uses", name, uses); }
        };""",
    )


def static_objects(w):
    _define_noisy(w)
    for n in range(w.rng.randint(2, 6)):
        w.cxx(
            w.one(w.cxx_files),
            '$linkage @Noisy @object$n $attribute ("@object$n of $file");',
            linkage=w.pick("static", ""),
            attribute=w.pick("", f"__attribute__((init_priority({w.pick(*PRIORITIES)})))"),
            n=n,
        )


def inline_variables(w):
    _define_noisy(w)
    count = w.rng.randint(2, 6)
    for file in w.some(w.cxx_files, at_least=2):
        for n in sorted(w.rng.sample(range(count), w.rng.randint(1, count))):
            w.cxx(file, 'inline @Noisy @shared$n("@shared$n");', n=n)
            w.cxx(file, w.pick("", 'static @Noisy @own$n("@own$n of $file");'), n=n)
            w.step(file, "SHOW(++@shared$n.uses);", n=n)


def template_statics(w):
    _define_noisy(w)
    w.cxx(
        w.cxx_files,
        """
        template <int N> struct @Holder { static @Noisy object; };
        template <int N> @Noisy @Holder<N>::object(&"0123 @Holder"[N]);""",
    )
    for _ in range(w.rng.randint(2, 6)):
        w.step(w.one(w.cxx_files), "SHOW(++@Holder<$n>::object.uses);", n=w.rng.randrange(4))


def local_statics(w):
    """Each is destroyed in the reverse order of first use, among the exit handlers."""
    _define_noisy(w)
    for n in range(w.rng.randint(1, 3)):
        code = 'inline int @use$n() { static @Noisy object("@object$n"); return ++object.uses; }'
        w.cxx(w.cxx_files, code, n=n)
        w.cxx(w.one(w.cxx_files), w.pick("", "int @early$n = @use$n();"), n=n)
        w.step(w.some(w.cxx_files), "SHOW(@use$n());", n=n)
