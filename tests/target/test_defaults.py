"""What a `Target` chooses unasked, against what clang's driver chooses."""

import itertools
import pickle
import random
import re
import subprocess

import pytest

import llforge as ll
from llforge.target.cpus import catalogue, enabled_features
from llforge.target.platform import platform_of
from tests.support.clang_driver import jobs_for
from tests.support.tools import clang_ir, llvm_header, path_of, run_tool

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
ONLY_FOR_APPLE = {"arm64e", "arm64_32", "armv7k", "armv7s", "x86_64h"}
APPLES_SYSTEMS = {"darwin", "driverkit", "ios", "macosx", "tvos", "watchos", "xros"}
ARCHITECTURES = [*ll.Target.architectures(), *VARIANTS]

# Where a vendor, a version or an object format has a say.
PARTICULAR = """
    x86_64-scei-ps4 x86_64-sie-ps5 x86_64-apple-macosx10.11 x86_64-apple-macosx10.12
    x86_64-apple-macos14 x86_64-apple-darwin15 x86_64-apple-darwin16 x86_64-apple-darwin24
    i386-apple-macosx10.13 x86_64-apple-ios14-macabi arm64-apple-ios18 arm64e-apple-ios18
    arm64-apple-ios26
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
    "riscv": {"zcd", "zcf", "b", "zks", "zvknc"},  # They follow from others.
    "nvptx": {f"ptx{n}" for n in range(100)},  # Clang takes that of the CUDA that it finds.
}

# Where we knowingly depart from clang, as "triple cpu".
DEPARTURES = (
    r".* generic.*",  # A target's own default CPU means the same when it is named.
    r"arm-linux-gnueabihf arm1176jzf-s",  # Likewise.
    r"(arm|thumb)eb-unknown-netbsd-.*",  # Clang loses the default CPU with the byte order.
    r"arm-unknown-netbsd (cortex-a[57]10|neoverse-n2)",  # Clang leaves NEON on without an FPU.
    r"aarch64-.* ampere1.*",  # Clang's table has fp16fml, and the back end's has not.
    r"powerpc64le-.* e500",  # The back end gives up, once there is a function.
)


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
    if platform.architecture == "loongarch32" and "f" not in choices["features"]:
        choices["abi"] = "ilp32s"  # The back end falls back on that, with a warning.
    if platform.object_format == "elf" and platform.family != "arm":  # Arm ignores the flag.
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
    if ours.family == "riscv" and platform_of(theirs).architecture != ours.architecture:
        return None  # Clang changes the triple to suit the CPU.
    if any(re.fullmatch(pattern, f"{triple} {cpu}") for pattern in DEPARTURES):
        return None
    try:
        target = ll.Target(triple, cpu)
    except ll.CompileError as error:
        return [str(error)] if clang_compiles(arguments_for(triple, cpu)) else None
    found = [] if pickle.loads(pickle.dumps(target)) == target else ["a copy differs"]
    for name, expected in clangs_choices(job, triple).items():
        got = our_choice(target, name)
        if name == "features":
            idle = NO_CHOICE.get(ours.family, set())
            if ours.system == "linux" and not ours.is_android:
                idle = idle | {"outline-atomics"}  # Clang goes by the libgcc that is installed.
            got, expected = sorted(got - expected - idle), sorted(expected - got - idle)
        if got != expected:
            found.append(f"{name} {got}, but {expected} in clang")
    return None if found and not clang_compiles(arguments_for(triple, cpu)) else found


def compare(triples, cpus=None):
    """Assert that there is no difference, and return how many of the triples clang knows."""
    cases = list(zip(triples, cpus or [""] * len(triples), strict=True))
    jobs = jobs_for([arguments_for(*case) for case in cases])
    found = {case: differences(*case, job) for case, job in zip(cases, jobs, strict=True)}
    assert {case: each for case, each in found.items() if each} == {}
    return sum(each is not None for each in found.values())


def each_triple():
    parts = itertools.product(ARCHITECTURES, SYSTEMS, ENVIRONMENTS)
    return [
        f"{arch}-{vendor_of(system)}-{system}-{env}"
        for arch, system, env in parts
        if (arch not in ONLY_FOR_APPLE or system in APPLES_SYSTEMS)
        and (system not in APPLES_SYSTEMS or env in ("unknown", "simulator", "macabi"))
        and (not env.endswith("x32") or not re.fullmatch("i.86", arch))
    ]


def vendor_of(system):
    return {"ps4": "scei", "ps5": "sie"}.get(system, "unknown")


def each_cpu():
    return [(triple, cpu) for triple in WITH_EACH_CPU for cpu in ll.Target(triple).known_cpus]


def test_the_lists_hold_each_system_and_environment_of_llvm():
    header = llvm_header("TargetParser/Triple.h")

    def count(enum):
        body = re.sub("//.*", "", header.partition(f"enum {enum} {{")[2].partition("};")[0])
        return sum("=" not in name for name in body.split(",") if name.strip())

    systems = {platform_of(f"x86_64-unknown-{name}").system for name in SYSTEMS}
    assert len(systems | {"darwin"}) == count("OSType")  # We take that one for macOS.
    names = ENVIRONMENTS + SHADER_STAGES
    environments = {platform_of(f"x86_64-unknown-linux-{name}").environment for name in names}
    assert len(environments) == count("EnvironmentType")


def test_the_library_answers_as_the_program_does():
    arguments = arguments_for("armv5te-linux-gnueabi", "")
    command = [path_of("clang"), "--no-default-config", "-###", "-c", *arguments.split(), "-"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    [job] = jobs_for([arguments])
    assert job.values("-target-feature") == re.findall('"-target-feature" "([^"]*)"', said) != []


def test_each_architecture_on_the_usual_systems():
    rests = ["none-elf", "linux-gnu", "linux-android", "freebsd", "apple-darwin", "windows-msvc"]
    assert compare([f"{arch}-{rest}" for arch in ARCHITECTURES for rest in rests]) > 300


def test_vendors_versions_and_object_formats():
    assert compare(PARTICULAR) == len(PARTICULAR)


def test_a_sample_of_all_triples():
    assert compare(random.Random(14).sample(each_triple(), 1000)) > 600


def test_a_sample_of_all_cpus():
    assert compare(*zip(*random.Random(14).sample(each_cpu(), 60), strict=True)) > 30


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_system_and_environment(architecture):
    triples = [each for each in each_triple() if each.startswith(f"{architecture}-")]
    triples += [f"{architecture}-unknown-vulkan-{stage}" for stage in SHADER_STAGES]
    assert compare(triples) > 0


@pytest.mark.slow
def test_each_cpu():
    assert compare(*zip(*each_cpu(), strict=True)) > 500


UNALIGNED = "define i32 @f(ptr %p) {\n %x = load i32, ptr %p, align 1\n ret i32 %x\n}"
SECOND = "define float @f(float %a, float %b) { ret float %b }"
SUM = "define float @f(float %a, float %b) {\n %c = fadd float %a, %b\n ret float %c\n}"
GLOBAL = "@g = external global i32\ndefine ptr @f() { ret ptr @g }"


def instructions(assembly):
    return re.findall(r"^\t([a-z]\S*)", assembly, re.MULTILINE)


@pytest.mark.parametrize(
    ("triple", "text"),
    [
        ("armv5te-linux-gnueabi", UNALIGNED),
        ("armv4t-none-eabi", UNALIGNED),
        ("armv6-unknown-netbsd-eabi", UNALIGNED),
        ("thumbv6m-none-eabi", UNALIGNED),
        ("aarch64-unknown-openbsd", UNALIGNED),
        ("riscv64-linux-android", UNALIGNED),
        ("armv7-linux-gnueabihft64", SECOND),
        ("armv7-unknown-linux-gnueabihf-elf", SECOND),
        ("armv7-unknown-linux", SUM),
        ("mips-unknown-freebsd", SUM),
        ("mips64el-unknown-elf", GLOBAL),
        ("x86_64-unknown-hurd-gnu", GLOBAL),
    ],
    ids=lambda value: value if " " not in value else "",
)
def test_the_code_is_clangs(triple, text):
    flags = ["--no-default-config", f"--target={triple}", "-w", "-O2", "-fomit-frame-pointer"]
    flags += ["-Xclang", "-disable-llvm-passes", "-S", "-o-", "-xir", "-"]
    theirs = run_tool("clang", *flags, stdin=text).decode()
    assert instructions(ll.Target(triple).emit_assembly(ll.parse(text))) == instructions(theirs)


def test_a_feature_that_is_given_overrides_a_default_one():
    lax = ll.Target("armv6-linux-gnueabi", features="-strict-align")
    assert "ldrb" not in lax.emit_assembly(ll.parse(UNALIGNED))
    with_fpu = ll.Target("armv7-unknown-linux", features="+vfp3")
    assert "vadd.f32" in with_fpu.emit_assembly(ll.parse(SUM))


def test_a_cpu_that_the_back_end_cannot_set_up_raises():
    with pytest.raises(ll.CompileError, match="generic"):
        enabled_features("hexagon", "hexagongeneric", ())


def test_a_functions_own_feature_overrides_a_default_one():
    flags = ["--no-default-config", "--target=armv6-linux-gnueabi", "-O2", "-munaligned-access"]
    source = "struct __attribute__((packed)) S { int x; }; int f(struct S *s) { return s->x; }"
    module = ll.parse(clang_ir(source, *flags))
    module.functions["f"].attributes.add("target-features", "-strict-align")
    assert "ldrb" not in ll.Target(module.triple).emit_assembly(module)
