"""Code that faults or never ends."""

import os
import signal
import threading
from contextlib import contextmanager
from functools import cache

import llforge as ll
from tests.support.machine import IS_X86
from tests.support.tools import clang_ir

SOURCE = """#line 1 "faults.c"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
__attribute__((noinline)) static int quotient(int x, int y) { return x / y; }
int divide(int x, int y) { return quotient(x, y) + 1; }
long divide_wide(long x, long y) { return ((__int128)x << 64) / y; }
static inline __attribute__((always_inline)) int peek(volatile int *at) { return *at; }
int load(int *at) { return peek(at) + 1; }
const int constant = 1;
void overwrite(void) { volatile int *volatile at = (int *)&constant; *at = 2; }
void trap(void) { __builtin_trap(); }
void breakpoint(void) { __builtin_debugtrap(); }
int recurse(int n) { volatile char room[100]; room[0] = n; return recurse(n + 1) + room[0]; }
int large_frame(long n) { volatile char room[1 << 28]; room[n] = 1; return room[0]; }
int large_alloca(long n) { volatile char room[n]; room[0] = 1; return room[0]; }
#ifdef __x86_64__
#define UNKNOWN ".byte 0x06"
#else
#define UNKNOWN ".inst 0"
#endif
void unknown(void) { __asm__(UNKNOWN); }
int copy(void *to, void *from, long n) { memcpy(to, from, n); return 1; }
int move(void *to, void *from, long n) { memmove(to, from, n); return 1; }
int fill(void *to, long n) { memset(to, 1, n); return 1; }
int compare(void *x, void *y, long n) { return memcmp(x, y, n) + 1; }
long measure(char *text) { return strlen(text) + 1; }
int jump(int (*to)(void)) { return to() + 1; }
int seven(void) { return 7; }
void spin(void) { for (;;) __asm__ volatile(""); }
int until(volatile int *flag) { while (!*flag) {} return *flag; }
void doze(void) { for (;;) sleep(100); }
int nap(int microseconds) { return usleep(microseconds); }
void allocate(void) { for (;;) { void *volatile block = malloc(5000); free(block); } }
void format(void) { char text[32]; for (volatile int n = 0;; n = !n) snprintf(text, 32, "%d", n); }
void wave(void) { for (volatile double x = 1;;) x = sin(x) + 1; }
void wipe(void) { static char much[1 << 26]; for (;;) { memset(much, 1, sizeof much); __asm__ volatile("" :: "r"(much) : "memory"); } }
"""

# Each function, its arguments, and the kind of its fault. AArch64 does not fault on division.
FAULTS = [
    *[("divide", (1, 0), "division"), ("divide", (-(2**31), -1), "division")] * IS_X86,
    *[("divide_wide", (1, 0), "division")] * IS_X86,
    ("load", (8,), "memory"),
    ("load", (2**63 + 2**54,), "memory"),
    ("overwrite", (), "memory"),
    ("trap", (), "trap"),
    ("breakpoint", (), "trap"),
    ("recurse", (0,), "stack"),
    ("large_frame", (5,), "stack"),
    ("large_alloca", (2**32,), "stack"),
    ("unknown", (), "instruction"),
    *(("copy", (8, 2**20, size), "memory") for size in (1, 40, 300, 5000, 2**26)),
    ("move", (16, 8, 5000), "memory"),
    *(("fill", (8, size), "memory") for size in (40, 2**20)),
    ("compare", (8, 16, 100), "memory"),
    ("measure", (None,), "memory"),
    ("jump", (None,), "memory"),
    ("jump", (2**62,), "memory"),
]
ENDLESS = ["spin", "doze", "allocate", "format", "wave", "wipe"]


@cache
def faulty_text(*flags):
    return clang_ir(SOURCE, *flags)


def faulty_jit(*flags, **options):
    jit = ll.JIT()
    jit.add(ll.parse(faulty_text(*flags)), **options)
    return jit


def line_of(function):
    return next(n for n, line in enumerate(SOURCE.splitlines()) if f" {function}(" in line)


@contextmanager
def ctrl_c(handler=signal.default_int_handler, send=lambda: os.kill(os.getpid(), signal.SIGINT)):
    """Send SIGINT from another thread, soon after the block has begun."""
    usual, sender = signal.signal(signal.SIGINT, handler), threading.Timer(0.1, send)
    sender.start()
    try:
        yield
    finally:
        sender.join()
        signal.signal(signal.SIGINT, usual)
