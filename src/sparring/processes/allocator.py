"""Tell glibc's allocator what to do with freed memory. With another C library, nothing changes."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """For training. By default each freed activation goes back to the system, and reuse is a page fault."""
    _set_options({_MMAP_THRESHOLD: 8 << 20, _TRIM_THRESHOLD: 64 << 20})


def return_freed_memory() -> None:
    """For a server, before it starts threads. By default each one keeps the most that it ever needed."""
    _set_options({_MMAP_THRESHOLD: 128 << 10, _ARENA_MAX: 1})


def _set_options(values: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in values.items():
            ctypes.CDLL(None).mallopt(option, value)
