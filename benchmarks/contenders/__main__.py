"""`LIBRARY WORK ARGUMENT REPEATS` prints the best time in seconds and the peak memory in bytes."""

import importlib
import sys
import time

library, work, argument, repeats = sys.argv[1:]
prepare = getattr(importlib.import_module(f"benchmarks.contenders.with_{library}"), work)
run = prepare(int(argument) if argument.isdecimal() else argument)
best = float("inf")
for _ in range(int(repeats)):
    start = time.perf_counter()
    result = run()
    best = min(best, time.perf_counter() - start)
    del result  # Freed outside the timed span.
with open("/proc/self/status") as status:
    print(best, int(status.read().split("VmHWM:")[1].split()[0]) * 1024)
