"""Memory for a buffer, with nothing around it, so that a stray access faults."""

from __future__ import annotations

import ctypes
import mmap

from ...errors import Error

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

# On each side of the buffer. The first is beyond what a 32-bit index reaches.
_MARGINS = (1 << 36, 1 << 28)
_NO_ACCESS = 0
_FILLER = b"\xa5"


class Arena:
    """Addresses that are reserved for one parameter. Its buffer ends at the end of a page."""

    def __init__(self) -> None:
        for self._margin in _MARGINS:
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
            if (start := _libc.mmap(None, 2 * self._margin, _NO_ACCESS, flags, -1, 0)) != -1:
                break
        else:
            raise Error("there is no room for the buffers")
        self._end: int = start + self._margin
        self.address = self._end
        self._head = self._tail = b""
        self._size = self._open = 0

    def __contains__(self, address: int) -> bool:
        return abs(address - self._end) < self._margin

    def fill(self, content: bytes, alignment: int) -> None:
        """Put a buffer here. It is also aligned as far as its size allows."""
        self._size = len(content)
        self._tail = _FILLER * (-self._size % alignment)
        used = self._size + len(self._tail)
        self._head = _FILLER * (-used % mmap.PAGESIZE)
        size = len(self._head) + used
        if size != self._open:
            _libc.mprotect(self._end - self._open, self._open, _NO_ACCESS)
            access = mmap.PROT_READ | mmap.PROT_WRITE
            if size > self._margin or _libc.mprotect(self._end - size, size, access):
                raise Error(f"there is no room for a buffer of {self._size} bytes")
            self._open = size
        ctypes.memmove(self._end - size, self._head + content + self._tail, size)
        self.address = self._end - used

    def read(self) -> bytes | None:
        """Return the buffer as it is now, or None if something was written beside it."""
        whole = ctypes.string_at(self._end - self._open, self._open)
        is_intact = whole.startswith(self._head) and whole.endswith(self._tail)
        return whole[len(self._head) :][: self._size] if is_intact else None
