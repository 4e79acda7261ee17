"""What a `Target` chooses unasked, against what clang's driver chooses."""

import itertools
import random
import subprocess

import pytest

import llforge as ll
from llforge.target.cpus import catalogue, enabled_features
from llforge.target.platform import platform_of
from tests.support.clang_driver import jobs_for
from tests.support.tools import llvm_header, path_of, run_tool

# Other spellings of an architecture, which name a version or a variant of it.
VARIANTS = """
    i586 i686 x86_64h arm64 arm64e arm64ec arm64_32 mipsisa32r6 mipsisa64r6el powerpcspe
    armv4t armv5te armv6 armv6k armv6t2 armv7 armebv7 armv7r armv7s armv7k armv7ve armv7m armv7em
    armv8a armv8.2a armv8r armv9a thumbv6m thumbv7 thumbv7m thumbv7em thumbv8m.base thumbv8m.main
    thumbv8.1m.main
""".split()  # noqa: SIM905
SYSTEMS = """
    unknown darwin dragonfly freebsd fuchsia ios kfreebsd linux lv2 macosx managarm netbsd openbsd
    solaris uefi windows zos haiku rtems aix cuda nvcl amdhsa ps4 ps5 elfiamcu tvos watchos bridgeos
    driverkit xros mesa3d amdpal hermit hurd wasi wasip1 wasip2 wasip3 emscripten shadermodel liteos
    serenity vulkan cheriotrtos
""".split()  # noqa: SIM905
ENVIRONMENTS = """
    unknown gnu gnut64 gnuabin32 gnuabi64 gnueabi gnueabit64 gnueabihf gnueabihft64 gnuf32 gnuf64
    gnusf gnux32 gnu_ilp32 code16 eabi eabihf android musl muslabin32 muslabi64 musleabi musleabihf
    muslf32 muslsf muslx32 muslwali llvm msvc itanium cygnus coreclr simulator macabi opencl ohos
    mlibc pauthtest mtia
""".split()  # noqa: SIM905
SHADER_STAGES = """
    pixel vertex geometry hull domain compute library raygeneration intersection anyhit closesthit
    miss callable mesh amplification rootsignature
""".split()  # noqa: SIM905
ARCHITECTURES = [*ll.Target.architectures(), *VARIANTS]

# Where a vendor, a version or an object format has a say.
PARTICULAR = """
    x86_64-scei-ps4 x86_64-sie-ps5 x86_64-apple-macosx10.11 x86_64-apple-macosx10.12
    x86_64-apple-macos14 x86_64-apple-darwin15 x86_64-apple-darwin16 x86_64-apple-darwin24
    i386-apple-macosx10.13 x86_64-apple-ios14-macabi arm64-apple-ios18 arm64-apple-ios26
    arm64-apple-tvos26 arm64-apple-ios14-macabi arm64-apple-watchos26 arm64_32-apple-watchos26
    arm64-apple-xros2-simulator mips-img-linux-gnu mips64-img-linux-gnuabi64 mips-img-elf
    mips-mti-linux-gnu mips64el-unknown-elf powerpc-freebsd12 powerpc-freebsd13 powerpc64-freebsd12
    powerpc64-freebsd13 powerpc64-ibm-aix7.2 aarch64-linux-android28 aarch64-linux-android29
    armv7-linux-androideabi21 riscv64-linux-android35 armv7em-apple-none-macho armv7m-apple-none-macho
    armv6-apple-none-macho x86_64-apple-none-macho x86_64-pc-windows-elf i686-w64-mingw32
    x86_64-pc-cygwin amdgcn-amd-amdhsa nvptx64-nvidia-cuda aarch64-none-elf riscv32-unknown-elf
""".split()  # noqa: SIM905

WITH_EACH_CPU = """
    x86_64-linux-android i686-linux-gnu aarch64-unknown-fuchsia aarch64-unknown-openbsd
    arm-none-eabi arm-linux-gnueabihf arm-unknown-netbsd mips-linux-gnu mips64-linux-gnuabi64
    powerpc-linux-musl powerpc64le-linux-gnu riscv32-unknown-elf riscv64-linux-gnu s390x-linux-gnu
    sparc-sun-solaris sparcv9-linux-gnu hexagon-unknown-elf wasm32-wasip1
""".split()  # noqa: SIM905

# Features that differ without a difference in the code.
NO_CHOICE = {
    "arm": set(),
    "riscv": {"zcd", "zcf"},  # They follow from c, with d or f.
}


def clangs_choices(job, triple):
    platform = platform_of(triple)
    cpu = job.value("-target-cpu", "")
    known = catalogue(triple)[1]
    features = tuple(f for f in job.values("-target-feature") if f[1:] in known)
    model = job.value("-exception-model")
    choices = {
        "cpu": cpu,
        "features": enabled_features(job.value("-triple"), cpu, features),
        "abi": job.value("-target-abi", ""),
        "relocation": job.value("-mrelocation-model"),
        "emulated_tls": "-femulated-tls" in job,
    }
    if platform.family == "arm":
        choices["float_abi"] = job.value("-mfloat-abi")
    if platform.object_format == "elf":
        choices["init_array"] = "-fno-use-init-array" not in job
    if model:
        choices["exception_model"] = {"seh": "wineh"}.get(model, model)
    return choices


def our_choice(target, name):
    if name == "exception_model":
        return target.exception_model or platform_of(target.triple).exception_model
    return target.enabled_features if name == "features" else getattr(target, name)


def clang_compiles(arguments):
    command = [path_of("clang"), "--no-default-config", *arguments.split(), "-S", "-o-", "-"]
    return not subprocess.run(command, input=b"", capture_output=True, check=False).returncode


def arguments_for(triple, cpu):
    # A Thumb triple means Thumb code to LLVM and to us, but clang wants to be told.
    thumb = " -mthumb" if triple.startswith("thumb") else ""
    flag = "-march" if triple.startswith(("x86", "i686", "s390x")) else "-mcpu"
    return f"-xc --target={triple}{thumb}" + (f" {flag}={cpu}" if cpu else "")


def differences(triple, cpu, job):
    """Return what differs, or None if clang does not compile for this triple."""
    ours, theirs = platform_of(triple), job and job.value("-triple")
    if not job or theirs.startswith("unknown") or platform_of(theirs).system != ours.system:
        return None
    try:
        target = ll.Target(triple, cpu)
    except ll.CompileError as error:
        return [str(error)] if clang_compiles(arguments_for(triple, cpu)) else None
    found = []
    for name, expected in clangs_choices(job, triple).items():
        got = our_choice(target, name)
        if name == "features":
            idle = NO_CHOICE.get(ours.family, set())
            got, expected = sorted(got - expected - idle), sorted(expected - got - idle)
        if got != expected:
            found.append(f"{name} {got}, but {expected} in clang")
    return found


def compare(triples, cpus=None):
    """Assert that there is no difference, and return how many of the triples clang knows."""
    cases = list(zip(triples, cpus or [""] * len(triples), strict=True))
    jobs = jobs_for([arguments_for(*case) for case in cases])
    found = {case: differences(*case, job) for case, job in zip(cases, jobs, strict=True)}
    assert {case: each for case, each in found.items() if each} == {}
    return sum(each is not None for each in found.values())
