import threading

import pytest

import llforge as ll
from tests.support.jit import calling
from tests.support.machine import IS_X86
from tests.support.tools import clang_ir, run_python

FOREIGN_INTRINSIC = "aarch64.get.fpcr" if IS_X86 else "x86.rdfsbase.64"
UNCOMPILABLE = """
declare i64 @llvm.aarch64.get.fpcr()
define i64 @bad() {
  %x = call i64 @llvm.aarch64.get.fpcr()
  ret i64 %x
}
define i64 @f(i1 %fail) {
  br i1 %fail, label %yes, label %no
yes:
  %x = call i64 @bad()
  ret i64 %x
no:
  ret i64 5
}""".replace("aarch64.get.fpcr", FOREIGN_INTRINSIC)


def lazily(module, **options):
    jit = ll.JIT(**options)
    jit.add(ll.parse(module) if isinstance(module, str) else module, lazy=True)
    return jit


def test_only_what_is_called_is_compiled_and_a_failure_ends_the_call():
    f = lazily(UNCOMPILABLE)["f"]
    for _ in range(2):
        assert f(False) == 5
        with pytest.raises(ll.CompileError, match=FOREIGN_INTRINSIC):
            f(True)


def test_undefined_symbol_raises_at_look_up():
    with pytest.raises(ll.LinkError, match="undefined symbol @missing"):
        lazily(calling("f", "missing"))["f"]


def test_arguments_locals_and_addresses_survive():
    source = """
        static int calls; static _Thread_local int own = 2;
        typedef double wide __attribute__((vector_size(32)));
        __attribute__((constructor)) static void start(void) { calls = 100; }
        static void *self(void) { return self; }
        static double last(wide v) { return v[3]; }
        static double many(int a, double b, long c, float d, int e, int f, int g, int h, int i) {
          return a + b + c + d + e + f + g + h + i + ++calls + own; }
        static int jump(int n) { static void *to[] = {&&a, &&b}; goto *to[n]; a: return 0; b: return 1; }
        double f(void) { return many(1, 2, 3, 4, 5, 6, 7, 8, 9) + last((wide){0, 0, 0, .5}); }
        int g(void) { return (self() == self) + jump(1); }
    """
    jit = lazily(clang_ir(source, "-g", *["-march=native"] * IS_X86))
    assert (jit["f"](), jit["f"](), jit["g"]()) == (148.5, 149.5, 2)
    with pytest.raises(ll.LinkError, match="internal"):
        jit["many"]


def test_exceptions_cross_lazy_functions():
    source = """
        static void thrower(int n) { throw n; }
        extern "C" int f(int n) { try { thrower(n); } catch (int m) { return m + 1; } return 0; }
    """
    assert lazily(clang_ir(source, language="c++"))["f"](4) == 5


def test_debug_info_that_names_other_globals():
    source = """
        static int one() { return 1; }
        int counter;
        template <int (*F)(), int *P> struct Bound { static int get() { static int n; return ++n + F() + *P; } };
        static int unused(Bound<one, &counter> *bound) { return bound != nullptr; }
        extern "C" int f() { return unused(nullptr); }
        extern "C" int g() { return Bound<one, &counter>::get(); }
    """
    jit = lazily(clang_ir(source, "-g", language="c++"))
    assert (jit["f"](), jit["g"](), jit["g"]()) == (0, 2, 3)


def test_a_function_is_cut_out_without_the_rest_of_its_module():
    def piece(count):
        source = "".join(f"int v{n}; int f{n}(void) {{ return v{n}; }}" for n in range(count))
        unit = ll.JIT().add(ll.parse(clang_ir(source, "-g")), lazy=True)
        assert unit["f1"]() == 0
        return ll.parse(unit._unit._source.extract(1))

    large = piece(300)
    assert [each.name for each in (*large.functions, *large.globals)] == ["f1", "v1"]
    assert len(str(large).splitlines()) == len(str(piece(3)).splitlines())


def test_threads_make_the_first_call_together():
    source = "static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
    f = lazily(clang_ir(source + "int f(int n) { return fib(n); }"))["f"]
    results = []
    threads = [threading.Thread(target=lambda: results.append(f(20))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [6765] * 3


def test_function_reaches_what_the_modules_assembly_defines():
    source = """
        __asm__(".text; hidden_seven: " MOVE "; ret");
        int hidden_seven(void);
        int f(void) { return hidden_seven(); }
    """
    move = "movl $7, %eax" if IS_X86 else "mov w0, 7"
    assert lazily(clang_ir(source, f'-DMOVE="{move}"'))["f"]() == 7


def test_python_exits_while_a_thread_goes_through_stubs():
    done = run_python("""
        import threading, llforge as ll
        jit = ll.JIT()
        jit.add(ll.parse('''
          declare void @tick()
          define void @step() { ret void }
          define void @spin(i1 %ticks) {
            br label %loop
          loop:
            call void @step()
            br i1 %ticks, label %tick, label %loop
          tick:
            call void @tick()
            br label %loop
          }'''), lazy=True, replaceable=True)
        ticked = threading.Event()
        jit.define("tick", ticked.set)
        for ticks in (False, True):
            threading.Thread(target=jit["spin"], args=[ticks], daemon=True).start()
        ticked.wait()
    """)
    assert (done.returncode, done.stderr) == (0, "")


def test_llvm_still_works_in_an_exit_handler(monkeypatch):
    """A lazy destructor is compiled then, if the code calls C's `exit`."""
    monkeypatch.setenv("MALLOC_PERTURB_", "165")  # Makes glibc spoil what is freed.
    done = run_python("""
        import llforge as ll
        from tests.support.jit import c_module
        jit = ll.JIT()
        module = c_module("int puts(char *), n; void f(void) { while (n--) puts(0); }", "-O1", "-g")
        def work():
            ll.optimize(module.clone())
            print(bool(ll.Target().emit_object(module, isolate=False)), flush=True)
        jit.define("work", work)
        jit.add(c_module('''
            #include <stdlib.h>
            void work(void);
            void leave(void) { atexit(work); work(); exit(7); }'''))
        jit["leave"]()
    """)
    assert (done.stdout.split(), done.returncode) == (["True", "True"], 7), done.stderr
