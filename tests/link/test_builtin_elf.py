"""The built-in linker's programs and libraries for Linux."""

import ctypes
import os
import platform
import random
import shutil
import subprocess

import pytest

import llforge as ll
from llforge.link.runtime import runtime_for
from tests.support import cross
from tests.support.compilers import gcc
from tests.support.machine import FOREIGN, needs_elf, needs_x86
from tests.support.tools import clang_ir, run_python, run_tool

pytestmark = needs_elf

SEVEN = "define i32 @main() { ret i32 7 }"
CALLS_F = "declare i32 @f()\ndefine i32 @main() {\n%x = call i32 @f()\nret i32 %x }"
DEFINES_F = "define i32 @f() { ret i32 5 }"


@pytest.fixture(autouse=True)
def _in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def link(source, *arguments, path="program", **options):
    module = ll.parse(source) if isinstance(source, str) else source
    ll.link_executable(module, path, *arguments, **{"driver": "builtin", **options})


def outcome(*command):
    done = subprocess.run(command or ["./program"], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout


def is_ours(path="program"):
    return b"__llforge_construct" in run_tool("llvm-nm", path)


LIFETIME = """
extern "C" {
int printf(const char *, ...), atexit(void (*)()), fork(), wait(int *), stat(const char *, void *);
int at_quick_exit(void (*)()), pthread_atfork(void (*)(), void (*)(), void (*)()), fflush(void *);
int pthread_create(long *, void *, void *(*)(void *), void *), pthread_join(long, void **);
void quick_exit(int);
double cbrt(double);
}
struct Noisy { const char *name; Noisy(const char *n) : name(n) { printf("+%s ", n); } ~Noisy() { printf("-%s ", name); } };
__attribute__((constructor(200))) static void early() { printf("early "); }
__attribute__((destructor)) static void late() { printf("late "); }
Noisy global("global");
thread_local int count = 3;
void thrower() { Noisy local("local"); throw count; }
int main(int argc, char **argv) {
  atexit([] { printf("atexit "); });
  at_quick_exit([] { printf("quick "), fflush(0); });
  pthread_atfork(0, 0, [] { printf("child "); });
  long thread, status[32];
  pthread_create(&thread, 0, [](void *) -> void * { thread_local Noisy own("thread"); ++count; return 0; }, 0);
  pthread_join(thread, 0);
  try { thrower(); } catch (int thrown) { printf("%d %g %s %d ", thrown, cbrt(argc * 4), argv[1], stat("/", status)); }
  fflush(0);
  if (!fork()) quick_exit(0);
  wait(0);
  return 9;
}
"""
LIFETIME_OUTCOME = (
    9,
    "early +global +thread -thread +local -local 3 2 word 0 child quick atexit -global late ",
)


def lifetime(triple):
    return ll.parse(clang_ir(LIFETIME, "--no-default-config", f"--target={triple}", "-fPIC", language="c++"))  # fmt: skip


@pytest.mark.parametrize("settings", [{}, {"pie": True}, {"relocation": "static"}])
def test_a_program_starts_throws_and_ends(settings):
    target = ll.Target(**settings)
    link(lifetime(target.triple), libraries=["stdc++", "m", "pthread"], target=target)
    assert outcome("./program", "word") == LIFETIME_OUTCOME
    kind = b"EXEC (" if "relocation" in settings else b"DYN ("
    assert kind in run_tool("llvm-readelf", "--file-header", "program")


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-g++"), reason="needs AArch64's libstdc++")
@pytest.mark.parametrize("relocation", ["pic", "static"])
def test_the_same_on_aarch64(relocation):
    link(lifetime(cross.AARCH64), target=ll.Target(cross.AARCH64, relocation=relocation))
    qemu = cross.qemu(cross.AARCH64), "-L", "/usr/aarch64-linux-gnu"
    assert outcome(*qemu, "./program", "word") == LIFETIME_OUTCOME


@pytest.mark.parametrize("lto", ["thin", "full"])
def test_the_same_with_lto(lto):
    link(lifetime(ll.Target().triple), libraries=["stdc++"], lto=lto)
    assert outcome("./program", "word") == LIFETIME_OUTCOME


def test_a_sysroot_with_an_old_glibc():
    source = """#include <stdio.h>\n#include <pthread.h>\n#include <sys/stat.h>
        static void *other(void *_) { puts("thread"); return 0; }
        __attribute__((constructor)) static void first(void) { puts("first"); }
        __attribute__((destructor)) static void last(void) { puts("last"); }
        int main(void) {
          struct stat status; pthread_t thread;
          pthread_create(&thread, 0, other, 0), pthread_join(thread, 0);
          return stat("/", &status) + 4 * S_ISDIR(status.st_mode);
        }"""
    module = ll.parse(clang_ir(source, *cross.clang_flags(cross.AARCH64)))
    link(module, flags=[f"--sysroot={cross.sysroot(cross.AARCH64)}"])
    done = cross.run(cross.AARCH64, "./program")
    assert (done.returncode, done.stdout) == (4, "first\nthread\nlast\n")


@needs_x86
@pytest.mark.parametrize("init_array", [True, False])
def test_constructors_run_in_order_from_either_section(init_array):
    source = "int putchar(int);" + "".join(
        f"__attribute__(({kind})) static void f{letter}(void) {{ putchar('{letter}'); }}"
        for letter, kind in zip(
            "cdabgf",
            [*["constructor"] * 2, "constructor(200)", "constructor(300)", "destructor(200)", "destructor"],
            strict=True,
        )
    )  # fmt: skip
    source += "int main(void) { putchar('e'); }"
    link(clang_ir(source), target=ll.Target(init_array=init_array))
    assert outcome() == (0, "abcdefg")


def test_an_unloaded_library_runs_its_handlers():
    source = """int puts(const char *), atexit(void (*)(void));
        static _Thread_local int count = 40;
        static void bye(void) { puts("bye"); }
        __attribute__((constructor)) static void hello(void) { puts("hello"), atexit(bye); }
        int next(void) { return ++count; }"""
    ll.link_shared(ll.parse(clang_ir(source, "-fPIC")), "lib.so", driver="builtin")
    assert run_tool("llvm-nm", "-D", "--defined-only", "lib.so").split()[2::3] == [b"next"]
    done = run_python("""
        import ctypes, _ctypes
        library = ctypes.CDLL("./lib.so")
        assert (library.next(), library.next()) == (41, 42)
        _ctypes.dlclose(library._handle)
        ctypes.CDLL(None).puts(b"closed")
    """)
    assert (done.returncode, done.stdout) == (0, "hello\nbye\nclosed\n")


@needs_x86
def test_a_trampoline_gets_an_executable_stack():
    link("""
        define i32 @inner(ptr nest %frame) { %x = load i32, ptr %frame  ret i32 %x }
        define i32 @main() {
          %frame = alloca i32
          %code = alloca [32 x i8], align 16
          store i32 6, ptr %frame
          call void @llvm.init.trampoline(ptr %code, ptr @inner, ptr %frame)
          %f = call ptr @llvm.adjust.trampoline(ptr %code)
          %x = call i32 %f()
          ret i32 %x
        }""")
    assert outcome() == (6, "")
    link(SEVEN)
    assert b"RWE" not in run_tool("llvm-readelf", "--program-headers", "program")


def test_a_c_compiler_is_the_default_where_there_is_one(monkeypatch, tmp_path):
    monkeypatch.delenv("CC", raising=False)
    path, compiler = os.environ["PATH"], gcc()
    with monkeypatch.context() as bare:
        bare.setenv("PATH", str(tmp_path))
        link(SEVEN, driver=None)
        bare.setenv("CC", "no-such-cc")
        with pytest.raises(ll.LinkError, match="no-such-cc"):
            link(SEVEN, driver=None)
    assert is_ours()
    assert outcome() == (7, "")
    os.symlink(compiler, "cc")
    monkeypatch.setenv("PATH", f"{tmp_path}:{path}")
    link(SEVEN, driver=None)
    assert not is_ours()


def test_a_library_is_found_by_its_versioned_name(tmp_path):
    ll.link_shared(ll.parse(DEFINES_F), "libf.so.3.1", driver="builtin", flags=["-Wl,-soname,libf.so.3"])  # fmt: skip
    os.symlink("libf.so.3.1", "libf.so.3")
    flags = ["-L", ".", f"-Wl,-rpath,{tmp_path}"]
    link(CALLS_F, libraries=["f"], flags=flags)
    assert outcome() == (5, "")
    shutil.copy("libf.so.3", "libf.so.4")
    with pytest.raises(ll.LinkError, match=r"could be libf\.so\.3 or libf\.so\.4"):
        link(CALLS_F, libraries=["f"], flags=flags)


def test_odd_names_stay_names(tmp_path):
    folder = tmp_path / os.fsdecode(b"@a b,'c\" $(d) \xff")
    folder.mkdir()
    ll.link_shared(ll.parse(DEFINES_F), folder / "-lib.so", driver="builtin")
    link(CALLS_F, [folder / "-lib.so"], path=folder / "@out")
    assert outcome(folder / "@out") == (5, "")


def test_a_helper_is_supplied_to_archives_and_gives_way_to_their_own():
    dividing = """@n = global i128 35  @d = global i128 7
        define i32 @f() {
          %n = load i128, ptr @n  %d = load i128, ptr @d
          %q = sdiv i128 %n, %d  %r = trunc i128 %q to i32  ret i32 %r
        }"""
    ll.Target().emit_archive(ll.parse(dividing), "libf.a")
    link(CALLS_F, libraries=["f"], flags=["-L."])
    assert outcome() == (5, "")
    assert b"libgcc" not in run_tool("llvm-readelf", "--dynamic", "program")
    own = "define i128 @__divti3(i128 %n, i128 %d) { ret i128 8 }"
    ll.Target().emit_archive(ll.parse(own), "libown.a")
    link([ll.parse(CALLS_F), ll.parse(dividing)], ["libown.a"], optimize=0)
    assert outcome() == (8, "")


@needs_x86
def test_a_static_program_with_no_library():
    source = """define void @_start() {
      call void asm sideeffect "syscall", "{rax},{rdi}"(i64 60, i64 3)
      unreachable
    }"""
    link(source, flags=["-nostdlib", "-static", "-s"])
    assert outcome() == (3, "")
    assert b"INTERP" not in run_tool("llvm-readelf", "--program-headers", "program")


def test_a_link_leaves_the_workers_as_they_were():
    module = ll.parse(clang_ir("int main(int n, char **_) { return n / 3; }"))
    before = ll.Target().emit_object(module)
    link(module, flags=["-Wl,-mllvm,-align-all-functions=9"])
    assert ll.Target().emit_object(module) == before


def test_only_the_helpers_that_are_called_are_compiled():
    runtime_for.cache_clear()
    link(SEVEN)
    assert set(runtime_for(ll.Target().triple)._compiled) == {"crt1", "crtbegin", "crtend"}


def test_the_output_is_the_same_each_time():
    for path in "first", "second":
        link(SEVEN, path=path)
    assert ll.ObjectFile("first").sections == ll.ObjectFile("second").sections


def assert_refused(reason, source=CALLS_F, *arguments, **options):
    link(SEVEN)
    with pytest.raises(ll.LinkError, match=reason):
        link(source, *arguments, **options)
    assert outcome() == (7, "")
    link([ll.parse(CALLS_F), ll.parse(DEFINES_F)])
    assert outcome() == (5, "")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"flags": ["-fsanitize=address"]}, "does not take the flag '-fsanitize=address'"),
        ({"flags": ["-static"]}, "cannot link the C library statically"),
        ({"flags": ["-Wl,--no-such-option"]}, "unknown argument '--no-such-option'"),
        ({"flags": ["-Xlinker"]}, "needs a value"),
        ({"flags": ["-Wl,-o,elsewhere"]}, "cannot name the output"),
        ({"flags": ["--sysroot=."]}, "libc.so.6"),
        ({"libraries": ["no-such"]}, "unable to find library -lno-such"),
        ({"target": "riscv64-linux-gnu"}, "no start-up code for riscv64"),
        ({"target": f"{platform.machine()}-linux-musl"}, "no start-up code"),
        ({"target": "arm64-apple-macosx11"}, "only ELF and WebAssembly"),
    ],
)
def test_what_cannot_be_honoured_raises(options, reason):
    assert_refused(reason, SEVEN, **options)


def test_undefined_and_duplicate_symbols_are_named_with_their_files():
    assert_refused(r"(?s)undefined symbol: f\n.*caller\.ll", ll.parse(CALLS_F, name="caller.ll"))
    assert_refused("undefined symbol: main", DEFINES_F)
    for name in "one.o", "two.o":
        ll.Target().emit_object(ll.parse(DEFINES_F), name)
    assert_refused(r"(?s)duplicate symbol: f\n.*one\.o.*two\.o", CALLS_F, ["one.o", "two.o"])


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize("fault", ["cut", "empty", "text", "foreign", "wasm", "macho"])
def test_a_damaged_or_foreign_file_is_named(fault, is_archived, tmp_path):
    triples = {"foreign": f"{FOREIGN}-linux-gnu", "wasm": "wasm32", "macho": "arm64-apple-macosx11"}
    code = ll.Target(triples.get(fault)).emit_object(ll.parse(DEFINES_F))
    content = {"cut": code[:200], "empty": b"", "text": b"not an object\n"}.get(fault, code)
    (tmp_path / "bad.o").write_bytes(content)
    if is_archived:
        run_tool("llvm-ar", "--format=gnu", "rcS", "bad.a", "bad.o")
    assert_refused(r"bad\.a" if is_archived else r"bad\.o", SEVEN, ["bad.a" if is_archived else "bad.o"])  # fmt: skip


@pytest.mark.parametrize("count", [15, pytest.param(250, marks=pytest.mark.slow)])
def test_random_damage_is_linked_or_blamed_on_its_file(count, tmp_path):
    code, rng, refusals = ll.Target().emit_object(ll.parse(DEFINES_F)), random.Random(0), []
    for _ in range(count):
        damaged = bytearray(code)
        for _ in range(6):
            damaged[rng.randrange(len(code))] = rng.randrange(256)
        (tmp_path / "bad.o").write_bytes(damaged)
        try:
            link(SEVEN, ["bad.o"])
        except ll.LinkError as error:
            refusals.append(str(error))
    assert refusals
    assert [message for message in refusals if "bad.o" not in message] == []
    ll.link_shared(ll.parse(DEFINES_F), "lib.so", driver="builtin")
    assert ctypes.CDLL(tmp_path / "lib.so").f() == 5
