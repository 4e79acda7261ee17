"""`LIBRARY WORK ARGUMENT REPEATS` prints the best time in seconds and the peak memory in bytes."""

import importlib
import sys
import time

name, work, argument, repeats = sys.argv[1:]
library = importlib.import_module(f"benchmarks.contenders.with_{name}")


def walk(module):
    for function in module.functions:
        for block in library.blocks_of(function):
            for instruction in block.instructions:
                _ = instruction.opcode
                for _ in instruction.operands:
                    pass


def call(add):
    for _ in range(int(argument) // 5):
        add(2, 3), add(2, 3), add(2, 3), add(2, 3), add(2, 3)


def call_wave(wave):
    for _ in range(int(argument) // 5):
        wave(2.0), wave(2.0), wave(2.0), wave(2.0), wave(2.0)


# For each work, what is done beforehand, and what is timed.
WORKS = {
    "build": (lambda: int(argument), library.build),
    "load": (lambda: argument, library.load),
    "to_machine_code": (lambda: argument, library.to_machine_code),
    "walk": (lambda: library.load(argument), walk),
    "call": (library.compile_tiny, call),
    "call_wave": (lambda: library.compile_wave(), call_wave),
    "tiny": (lambda: True, lambda isolate: library.compile_tiny(isolate)(2, 3)),
    "tiny_in_process": (lambda: False, lambda isolate: library.compile_tiny(isolate)(2, 3)),
}

prepare, run = WORKS[work]
prepared, best = prepare(), float("inf")
for _ in range(int(repeats)):
    start = time.perf_counter()
    result = run(prepared)
    best = min(best, time.perf_counter() - start)
    del result  # Freed outside the timed span.
with open("/proc/self/status") as status:
    print(best, int(status.read().split("VmHWM:")[1].split()[0]) * 1024)
