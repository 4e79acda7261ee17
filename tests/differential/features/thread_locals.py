"""Thread-locals. Only one thread prints at a time, so the trace has one order."""


def _on_threads(w, file, statements, **values):
    """Run the statements on the main thread, on others one after another, and on main again."""
    w.c(
        file,
        "static void *@work(void *unused) {\n" + statements + "\nreturn 0;\n}",
        headers=["pthread.h"],
        **values,
    )
    w.step(
        file,
        """
        if ($first) @work(0);
        for (int i = 0; i < $threads; i++) {
          pthread_t thread;
          pthread_create(&thread, 0, @work, 0);
          pthread_join(thread, 0);
          TRACE("joined");
        }
        @work(0);""",
        first=w.pick(0, 1),
        threads=w.pick(1, 2),
    )


def thread_locals(w):
    for n in range(w.rng.randint(1, 4)):
        w.c(w.one(), "__thread long @v$n = $value;", n=n, value=w.pick(0, w.rng.randrange(99)))
    w.c(
        w.files,
        """
        extern __thread long @v0, @v$n;
        long *@address_$file(void) { return &@v0; }
        long @bump_$file(void) { static __thread int calls; @v0 += ++calls; return @v$n += $any; }""",
        n=n,
    )
    for file in w.some():
        other = w.one().stem
        w.c(file, "long *@address_$other(void), @bump_$other(void);", other=other)
        _on_threads(
            w,
            file,
            "SHOW(@v0++); SHOW(@bump_$other()); SHOW(SAME(&@v0, @address_$other()));",
            other=other,
        )


def _layout(w, file, alignment, size):
    w.c(
        file,
        """
        static int @number = $any;
        __thread char @byte_$file = 1;
        __thread int *@pointer_$file = &@number;
        __attribute__((aligned($alignment))) __thread int @aligned_$file = $value;
        __thread char @zeros_$file[$size];""",
        alignment=alignment,
        value=w.pick(0, 5),
        size=size,
    )
    _on_threads(
        w,
        file,
        """
        SHOW(@byte_$file++); SHOW(++*@pointer_$file); SHOW(@aligned_$file++);
        SHOW(ALIGNED(&@aligned_$file, $alignment));
        SHOW(@zeros_$file[sizeof @zeros_$file - 1]++);""",
        alignment=alignment,
    )


def thread_local_layout(w):
    """Small, since a JIT has little room for the initial-exec and local-exec models."""
    for file in w.some()[:2]:
        _layout(w, file, alignment=w.pick(16, 32, 64), size=w.pick(1, 100))


def large_thread_locals(w):
    file = w.own_file()
    file.pic, file.tls_model = "-fPIC", w.pick("global-dynamic", "local-dynamic")
    _layout(w, file, alignment=w.pick(64, 1024, 4096), size=w.pick(1000, 100_000))


def concurrent_threads(w):
    """They reach a function and a thread-local for the first time together."""
    w.c(w.one(), "__thread long @sum = $any;")
    w.c(w.one(), "extern __thread long @sum; long @add(long x) { return @sum += x; }")
    file = w.one()
    w.c(
        file,
        """
        long @add(long);
        static pthread_barrier_t @barrier;
        static void *@work(void *step) {
          pthread_barrier_wait(&@barrier);
          for (int i = 0; i < 1000; i++) @add((long)step);
          pthread_barrier_wait(&@barrier);
          return (void *)@add(0);
        }""",
        headers=["pthread.h"],
    )
    w.step(
        file,
        """
        pthread_t threads[$count];
        void *result;
        pthread_barrier_init(&@barrier, 0, $count);
        for (long i = 0; i < $count; i++) pthread_create(threads + i, 0, @work, (void *)i);
        for (int i = 0; i < $count; i++) { pthread_join(threads[i], &result); SHOW(result); }
        SHOW(@add(0));""",
        count=w.pick(2, 4),
    )


def thread_local_outside_main(w):
    """Constructors, main and destructors share the main thread's copy."""
    w.c(w.one(), "__thread int @v = $any;")
    users = w.some()
    w.c(
        users,
        """
        extern __thread int @v;
        __attribute__((constructor)) static void @begin(void) { SHOW(@v++); }
        __attribute__((destructor)) static void @end(void) { SHOW(@v++); }""",
    )
    w.step(users, "SHOW(@v++);")


def thread_local_in_key_destructor(w):
    """A thread's copy outlives the destructors of its keys."""
    file = w.one()
    w.c(
        file,
        """
        __thread int @v = $any;
        static pthread_key_t @key;
        static void @drop(void *unused) { SHOW(@v); }""",
        headers=["pthread.h"],
    )
    w.step(file, "SHOW(@v++); pthread_key_create(&@key, @drop);")
    _on_threads(w, file, "SHOW(@v += 5); pthread_setspecific(@key, &@key);")


def thread_local_objects(w):
    w.cxx(
        w.cxx_files,
        """
        struct @Noisy {
          const char *name;
          int uses = 0;
          @Noisy(const char *name) : name(name) { TRACE("construct %s", name); }
          ~@Noisy() { TRACE("destroy %s after %d uses", name, uses); }
        };
        extern thread_local @Noisy @external;
        extern thread_local int @plain;
        inline @Noisy &@local() { thread_local @Noisy object("@local"); return object; }""",
    )
    w.cxx(w.one(w.cxx_files), 'thread_local @Noisy @external("@external");')
    w.cxx(w.one(w.cxx_files), "thread_local int @plain = $any;")
    for file in w.some(w.cxx_files):
        w.cxx(file, 'inline thread_local @Noisy @shared("@shared");')
        uses = ["@external.uses", "@plain", "@local().uses", "@shared.uses"]
        chosen = w.rng.sample(uses, w.rng.randint(1, len(uses)))
        _on_threads(w, file, " ".join(f"SHOW(++{use});" for use in chosen))


def call_once(w):
    """It passes its function through two thread-locals of libstdc++."""
    file = w.one(w.cxx_files)
    file.import_library_thread_local()
    w.cxx(file, "static std::once_flag @flag; static int @runs;", headers=["mutex"])
    _on_threads(w, file, "std::call_once(@flag, [] { @runs += $any; }); SHOW(@runs);")


def errno_per_thread(w):
    w.c(
        w.one(),
        'void @overflow(void) { strtol("99999999999999999999", 0, 10); }',
        headers=["stdlib.h"],
    )
    file = w.one()
    w.c(file, "void @overflow(void);", headers=["errno.h"])
    w.c(w.one(), "int @read(void) { return errno; }", headers=["errno.h"])
    w.c(file, "int @read(void);")
    # The first call of a lazy function compiles it, which must leave errno alone.
    _on_threads(
        w,
        file,
        """
        errno = $any; int kept = @read(); @overflow(); int set = errno;
        SHOW(kept); SHOW(set == ERANGE);""",
    )
