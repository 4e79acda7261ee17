"""Runs a module with C that needs no C library: RISC-V under qemu, WebAssembly under wasmtime."""

import subprocess

import wasmtime

from tests.support import cross
from tests.support.tools import run_tool

# All that `Signatures.c_program` needs. Its `printf` knows only a `%s` at the start.
LIBRARY = """
void say(const char *, size_t);
int printf(const char *format, ...) {
  va_list rest;
  va_start(rest, format);
  if (*format == '%')
    printf(va_arg(rest, const char *)), format += 2;
  size_t size = 0;
  while (format[size]) ++size;
  say(format, size);
  return 0;
}
int memcmp(const void *one, const void *other, size_t size) {
  for (const unsigned char *a = one, *b = other; size--; ++a, ++b)
    if (*a != *b) return *a - *b;
  return 0;
}
void *memcpy(void *to, const void *from, size_t size) {
  while (size--) ((char *)to)[size] = ((const char *)from)[size];
  return to;
}
void *memmove(void *to, const void *from, size_t size) {
  if (to > from) return memcpy(to, from, size);
  for (size_t i = 0; i < size; ++i) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}
#ifdef __riscv
// qemu takes the number of a system call from t0 under lp64e, and otherwise from a7.
#define SYSTEM_CALL(number) "li a7, " #number "\\n mv t0, a7\\n ecall\\n"
__asm__(".text\\n.globl _start\\n_start: call check\\n li a0, 0\\n" SYSTEM_CALL(93)
        ".globl say\\nsay: mv a2, a1\\n mv a1, a0\\n li a0, 1\\n" SYSTEM_CALL(64) "ret");
#endif
"""


def clang_flags(target):
    flags = ["--no-default-config", f"--target={target.triple}"]
    return [*flags, "-march=rv64gc", f"-mabi={target.abi}"] if "riscv" in target.triple else flags


def output_of(target, module, source, folder):
    """Link the module with the C, run its `main`, and return what that prints."""
    ours, theirs, program = (folder / name for name in ("ours.o", "theirs.o", "program"))
    target.emit_object(module, ours)
    flags = [*clang_flags(target), "-w", "-ffreestanding", "-Dmain=check"]
    run_tool("clang", *flags, "-c", "-xc", "-", "-o", theirs, stdin=source + LIBRARY)
    # wasm-ld only warns of a call whose type is not the function's.
    inputs = ["--fatal-warnings", ours, theirs, "-o", program]
    if target.triple.startswith("wasm"):
        exports = ["--no-entry", "--export=check", "--import-undefined"]
        subprocess.run([cross.lld("wasm-ld"), *exports, *inputs], check=True)
        return _run_wasm(program)
    subprocess.run([cross.lld(), *inputs], check=True)
    done = cross.run(cross.RISCV64, program)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _run_wasm(program):
    config, printed = wasmtime.Config(), bytearray()
    config.cranelift_opt_level = "none"
    store = wasmtime.Store(wasmtime.Engine(config))

    def say(start, size):
        printed.extend(exports["memory"].read(store, start, start + size))

    imported = wasmtime.Func(store, wasmtime.FuncType([wasmtime.ValType.i32()] * 2, []), say)
    compiled = wasmtime.Module(store.engine, program.read_bytes())
    exports = wasmtime.Instance(store, compiled, [imported]).exports(store)
    exports["check"](store)
    return printed.decode()
