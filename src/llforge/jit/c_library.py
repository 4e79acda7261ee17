"""What the JIT knows of the C library's functions, by their names."""

from __future__ import annotations

RAISE = "__llforge_raise"
"""A module has a copy of this for linked programs, and the JIT puts its own in that one's place."""
THREAD_LOCAL_ACCESS = "__tls_get_addr"

_CHECKED = ("memcpy", "memmove", "mempcpy", "memset", "strcpy", "stpcpy", "strncpy", "strcat")
STRING_ROUTINES = frozenset(
    {*_CHECKED, *(f"__{name}_chk" for name in _CHECKED)}
    | {"bcmp", "bcopy", "bzero", "memccpy", "memchr", "memcmp", "memmem", "memrchr", "rawmemchr"}
    | {"stpncpy", "strcasecmp", "strchr", "strchrnul", "strcmp", "strcspn", "strlen", "strncasecmp"}
    | {"strncat", "strncmp", "strnlen", "strpbrk", "strrchr", "strspn", "strstr"}
    | {"wcscmp", "wcscpy", "wcslen", "wmemchr", "wmemcmp", "wmemcpy", "wmemmove", "wmemset"}
)

_MATH = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "copysign"),
    *("cos", "cosh", "erf", "erfc", "exp", "exp10", "exp2", "expm1", "fabs", "fdim", "floor"),
    *("fma", "fmax", "fmin", "fmod", "frexp", "hypot", "ldexp", "llrint", "llround", "log"),
    *("log10", "log1p", "log2", "lrint", "lround", "modf", "nearbyint", "nextafter", "pow"),
    *("remainder", "remquo", "rint", "round", "roundeven", "scalbn", "sin", "sincos", "sinh"),
    *("sqrt", "tan", "tanh", "tgamma", "trunc"),
)
ARITHMETIC = frozenset(
    {name + suffix for name in _MATH for suffix in ("", "f", "l")}
    | {"__divti3", "__udivti3", "__modti3", "__umodti3", "__divmodti4", "__udivmodti4"}
)

_SYSTEM_CALLS = frozenset(
    {"sleep", "usleep", "nanosleep", "clock_nanosleep", "pause", "sched_yield"}
    | {"read", "write", "recv", "send", "accept", "poll", "select", "waitpid"}
)

LOCK_FREE = STRING_ROUTINES | ARITHMETIC | _SYSTEM_CALLS
"""A call can be ended in the middle of these, as it can in JIT code."""

SILENT = STRING_ROUTINES | ARITHMETIC | {RAISE, THREAD_LOCAL_ACCESS}
"""These neither print nor leave handlers with the C library."""
