"""What C++ defines in every file that uses it, and the linker keeps one copy of."""


def inline_functions(w):
    w.cxx(
        w.cxx_files,
        """
        $attribute inline int &@counter() { static int count = $start; return count; }
        inline const char *@text() { static const char text[] = "shared"; return text; }
        template <class T> $attribute T @twice(T x) { static T calls; return 2 * x + calls++; }
        const void *@addresses_$file[] = {(void *)@counter, (void *)@twice<long>};
        const char *@text_$file() { return @text(); }""",
        attribute=w.pick("", "__attribute__((noinline))"),
        start=w.pick(0, 7),
    )
    for file in w.some(w.cxx_files, at_least=2):
        other = w.one(w.cxx_files).stem
        w.cxx(
            file, "extern const void *@addresses_$other[]; const char *@text_$other();", other=other
        )
        w.step(
            file,
            """
            SHOW(++@counter());
            SHOW(@twice(20L));
            SHOW(SAME(@counter, @addresses_$other[0]));
            SHOW(SAME(&@twice<long>, @addresses_$other[1]));
            SHOW(SAME(@text(), @text_$other()));""",
            other=other,
        )


def explicit_instantiations(w):
    w.cxx(
        w.cxx_files,
        """
        template <class T> struct @Box { static T total; T add(T x); };
        template <class T> T @Box<T>::total = 5;
        template <class T> T @Box<T>::add(T x) { return total += x; }""",
    )
    home = w.one(w.cxx_files)
    w.cxx(home, "template struct @Box<int>;")
    for file in w.cxx_files:
        if file is not home:
            w.cxx(file, w.pick("", "extern template struct @Box<int>;"))
    w.step(w.some(w.cxx_files), "SHOW(@Box<int>().add($any));")


def virtual_functions(w):
    w.cxx(
        w.cxx_files,
        """
        struct @Shape { virtual ~@Shape() {} virtual int sides() const = 0; };
        struct @Named { virtual ~@Named() {} virtual int letters() const { return 0; } };
        struct @Square : @Named, $inheritance @Shape {
          ~@Square() { TRACE("destroy a square"); }
          int sides() const override { return 4; }
          int letters() const override { return 6; }
        };
        struct @Keyed : @Shape { int sides() const override; };
        @Shape *@make_$file(bool keyed) { if (keyed) return new @Keyed; return new @Square; }""",
        headers=["typeinfo"],
        inheritance=w.pick("", "virtual"),
    )
    w.cxx(w.one(w.cxx_files), "int @Keyed::sides() const { return $any; }")
    for file in w.some(w.cxx_files):
        other = w.one(w.cxx_files).stem
        w.cxx(file, "@Shape *@make_$other(bool);", other=other)
        w.step(
            file,
            """
            @Shape *shape = @make_$other($keyed);
            SHOW(shape->sides());
            SHOW(SAME(&typeid(*shape), &typeid(@Square)));
            SHOW(typeid(*shape) == typeid(@Keyed));
            if (auto *named = dynamic_cast<@Named *>(shape)) SHOW(named->letters());
            TRACE("%s", typeid(*shape).name());
            delete shape;""",
            other=other,
            keyed=w.pick("false", "false", "true"),
        )


def exceptions(w):
    w.cxx(
        w.cxx_files,
        """
        struct @Base { int code; @Base(int code) : code(code) {} virtual ~@Base() {} };
        struct @Derived : @Base { using @Base::@Base; };
        struct @Standard : std::exception {
          const char *what() const noexcept override { return "standard"; }
        };
        struct @Guard { ~@Guard() { SHOW(std::uncaught_exceptions()); } };
        __attribute__((noinline)) inline void @raise(int kind) {
          @Guard guard;
          if (kind == 0) throw 42;
          if (kind == 1) throw @Derived(7);
          throw @Standard();
        }
        extern "C" void @throw_$file(int kind) {
          try { @raise(kind); } catch (...) { TRACE("rethrow in $file"); throw; }
        }""",
        headers=["exception"],
    )
    # The exception passes through a frame of any file, C included.
    middle = w.one()
    middle.flags.append("-fexceptions")
    w.c(middle, 'void @pass(void (*f)(int), int kind) { f(kind); TRACE("not thrown"); }')
    for kind in w.rng.sample(range(3), w.rng.randint(1, 3)):
        catcher, thrower = w.one(w.cxx_files), w.one(w.cxx_files).stem
        w.c(catcher, "void @pass(void (*)(int), int), @throw_$thrower(int);", thrower=thrower)
        w.step(
            catcher,
            """
            try { @pass(@throw_$thrower, $kind); }
            catch (int number) { SHOW(number); }
            catch (const @Base &error) { SHOW(error.code); }
            catch (const std::exception &error) { TRACE("%s", error.what()); }
            SHOW(std::uncaught_exceptions());""",
            thrower=thrower,
            kind=kind,
        )


def exception_before_main(w):
    """Unwind tables are registered before constructors run, and still are when destructors do."""
    w.cxx(w.one(w.cxx_files), "void @fail() { throw $any; }")
    w.cxx(
        w.some(w.cxx_files),
        """
        void @fail();
        static void @attempt() { try { @fail(); } catch (int thrown) { SHOW(thrown); } }
        namespace { struct @Object { @Object() { @attempt(); } ~@Object() { @attempt(); } } @object; }""",
    )
