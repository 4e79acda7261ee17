"""The helpers of the built-in linker, against libgcc's."""

import ctypes
import math
import random
import shutil
import struct
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest

import llforge as ll
from llforge.link.runtime import runtime_for
from tests.support import cross
from tests.support.compilers import gcc
from tests.support.machine import needs_elf, needs_x86
from tests.support.tools import clang_ir, llvm_header, path_of, run_tool
from tests.support.wasm import Instance

pytestmark = needs_elf

ARITHMETIC = Path(__file__).with_name("arithmetic.c").read_text()
EACH_ROUNDING = """
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
void run(unsigned long long, int);
void report(int line, unsigned long long a, unsigned long long b) { printf("%d %llx %llx\\n", line, a, b); }
int main(int count, char **words) {
  int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  for (int i = 0; i < atoi(words[2]); ++i) fesetround(modes[i]), run(i + 1, atoi(words[1]));
}
"""


def lines_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def assert_same(actual, expected):
    assert [pair for pair in zip(actual, expected, strict=False) if pair[0] != pair[1]][:5] == []
    assert len(actual) == len(expected) > 0


def native_objects(folder, *flags, sources=(ARITHMETIC, EACH_ROUNDING)):
    paths = [folder / f"{index}.o" for index in range(len(sources))]
    for source, path in zip(sources, paths, strict=True):
        run_tool("clang", "-fPIC", *flags, "-c", "-x", "c", "-", "-o", path, stdin=source)
    return paths


def link_both_ways(folder, objects, driver=None, **options):
    ours, theirs = folder / "ours", folder / "theirs"
    ll.link_executable([], ours, objects, driver="builtin", **options)
    ll.link_executable([], theirs, objects, driver=driver or path_of("clang"), **options)
    assert b"libgcc" not in run_tool("llvm-readelf", "--dynamic", ours)
    return ours, theirs


@needs_x86
def test_arithmetic_on_x86(tmp_path):
    objects = native_objects(tmp_path, "-DWITH_HALF", "-DWITH_X87")
    ours, theirs = link_both_ways(tmp_path, objects)
    assert_same(lines_of(ours, "600", "4"), lines_of(theirs, "600", "4"))


ATOMICS = """
#include <stdio.h>
#define TRY(T, order) { T x = 0x5a, old = 1; \\
  printf("%d ", (int)__atomic_fetch_add(&x, 0xf3, order)); printf("%d ", (int)__atomic_fetch_and(&x, 0x3c, order)); \\
  printf("%d ", (int)__atomic_fetch_or(&x, 0x41, order)); printf("%d ", (int)__atomic_fetch_xor(&x, 0x77, order)); \\
  printf("%d ", (int)__atomic_exchange_n(&x, 9, order)); \\
  for (int i = 0; i < 2; ++i) printf("%d ", __atomic_compare_exchange_n(&x, &old, 4, 0, order, 0)); \\
  printf("%d %d\\n", (int)x, (int)old); }
__attribute__((constructor)) static void atomics(void) {
  TRY(unsigned char, __ATOMIC_RELAXED) TRY(short, __ATOMIC_ACQUIRE) TRY(int, __ATOMIC_RELEASE)
  TRY(long, __ATOMIC_SEQ_CST) TRY(__int128, __ATOMIC_SEQ_CST)
}
"""


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-gcc"), reason="needs a cross gcc")
def test_arithmetic_and_atomics_on_aarch64(tmp_path):
    flags = ["--no-default-config", f"--target={cross.AARCH64}", "-moutline-atomics", "-DWITH_HALF"]
    flags.append("-isystem/usr/aarch64-linux-gnu/include")
    objects = native_objects(tmp_path, *flags, sources=(ARITHMETIC, EACH_ROUNDING, ATOMICS))
    assert b"__aarch64_cas16_acq_rel" in objects[-1].read_bytes()
    programs = link_both_ways(tmp_path, objects, "aarch64-linux-gnu-gcc", target=cross.AARCH64)
    qemu = cross.qemu(cross.AARCH64), "-L", "/usr/aarch64-linux-gnu"
    assert_same(*(lines_of(*qemu, program, "200", "4") for program in programs))


def test_arithmetic_in_webassembly(tmp_path):
    module = ll.parse(clang_ir(ARITHMETIC, "--no-default-config", "--target=wasm32"))
    ll.link_shared(module, tmp_path / "ours.wasm", driver="builtin")
    lines = []

    def report(line, high, low):
        lines.append(f"{line} {high % 2**64:x} {low % 2**64:x}")

    Instance(tmp_path / "ours.wasm", {"report": report}).run(1, 150)
    _, theirs = link_both_ways(tmp_path, native_objects(tmp_path))
    assert_same(lines, lines_of(theirs, "150", "1"))


def test_halves_in_webassembly(tmp_path):
    source = """define double @rounded(double %x) {
      %half = fptrunc double %x to half
      %doubled = fadd half %half, %half
      %wide = fpext half %doubled to double
      ret double %wide
    }"""
    ll.link_shared(ll.parse(source), tmp_path / "a.wasm", driver="builtin", target="wasm32")
    rounded = Instance(tmp_path / "a.wasm").rounded
    for x in 0.1, -1000.3, 3e-8, 2049.0, math.inf:
        assert rounded(x) == 2 * struct.unpack("e", struct.pack("e", x))[0]


def test_complex_division_is_accurate_over_the_whole_range(tmp_path):
    source = "void divide(_Complex double *z) { z[0] /= z[1]; }"
    ll.link_shared(ll.parse(clang_ir(source, "-fPIC")), tmp_path / "lib.so", driver="builtin")
    divide, rng, checked = ctypes.CDLL(tmp_path / "lib.so").divide, random.Random(0), 0
    for _ in range(3000):
        exponents = rng.choices([-1070, -1022, -960, -500, 0, 500, 1022, 1023], k=4)
        parts = [math.ldexp(rng.uniform(1, 2), e) * rng.choice([1, -1]) for e in exponents]
        a, b, c, d = map(Fraction, parts)
        exact = (a * c + b * d) / (c * c + d * d), (b * c - a * d) / (c * c + d * d)
        if 2**-1000 < (size := max(map(abs, exact))) < 2**1020:
            divide(z := (ctypes.c_double * 4)(*parts))
            assert all(abs(Fraction(z[i]) - exact[i]) < size / 2**50 for i in (0, 1)), parts
            checked += 1
    assert checked > 1000


@needs_x86
def test_the_cpu_is_what_libgcc_says(tmp_path):
    table = [
        line.split('"') for line in llvm_header("TargetParser/X86TargetParser.def").split("\n")
    ]
    kinds = {
        "X86_FEATURE_COMPAT": "supports",
        "X86_MICROARCH_LEVEL": "supports",
        "X86_VENDOR": "is",
        "X86_CPU_TYPE": "is",
        "X86_CPU_SUBTYPE": "is",
    }
    # GCC numbers these otherwise, or not yet.
    newer = ("znver5", "amdfam1ah", "diamondrapids", "novalake", "avx10", "movrs", "amx-movrs")
    newer += ("amx-avx512", "amx-tf32", "amx-fp8")
    checks = "".join(
        f'if (__builtin_cpu_{kinds[kind]}("{line[1]}")) puts("{line[1]}");\n'
        for line in table
        if (kind := line[0].partition("(")[0].strip()) in kinds and not line[1].startswith(newer)
    )
    source = f"""int puts(const char *);
        __attribute__((target_clones("avx2", "default"))) int cloned(void) {{ return 0; }}
        int main(void) {{ {checks} return cloned(); }}"""
    # The start files of clang's package refuse old CPUs, and gcc's own libgcc may lack new ones.
    libgcc = run_tool("clang", "-print-libgcc-file-name").decode().strip()
    driver = [gcc(), "-u__cpu_indicator_init", libgcc]
    ours, theirs = link_both_ways(tmp_path, native_objects(tmp_path, sources=[source]), driver)
    assert "sse2" in lines_of(ours)
    assert lines_of(ours) == lines_of(theirs)
    cpus = ["Penryn", "Nehalem", "IvyBridge", "Haswell", "Skylake-Client", "Icelake-Server"]
    cpus += ["Denverton", "Snowridge", "phenom", "Opteron_G5", "EPYC", "EPYC-Rome", "EPYC-Milan"]
    for cpu in cpus if shutil.which("qemu-x86_64") else []:
        qemu = "qemu-x86_64", "-cpu", cpu
        assert lines_of(*qemu, ours) == lines_of(*qemu, theirs), cpu


@pytest.mark.slow
@pytest.mark.parametrize(
    "triple", ["x86_64-linux-gnu", "aarch64-linux-gnu", "wasm32-wasip1", "wasm64"]
)
def test_each_helper_compiles_and_defines_its_name(triple):
    runtime = runtime_for(triple)
    for name, code in runtime.objects_for(runtime.helpers).items():
        assert ll.ObjectFile(code).symbol(name).section is not None
