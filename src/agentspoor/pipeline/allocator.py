"""Which memory the process keeps, and which it gives back."""

import ctypes
import mmap
import platform
import re
import sys
from pathlib import Path

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8
# Parts of chDB's library that are as in its file: read-only, and with no page that was relocated.
_ENGINE_CODE = re.compile(
    rb"^(\w+)-(\w+) r-[-x]p .*/_chdb\.[^/\n]*so\n"
    rb"(?>(?!Anonymous).*\n)*+Anonymous: +0 kB\n(?>(?!Swap).*\n)*+Swap: +0 kB",
    re.MULTILINE,
)


def reuse_freed_memory() -> None:
    """Each batch takes megabytes, and fresh pages cost a tenth of the CPU time."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that glibc allows
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
        mallopt(_M_TOP_PAD, 4 * 2**20)
        mallopt(_M_ARENA_MAX, 2)  # or each thread keeps its own


def give_back_memory() -> None:
    """Or each burst and each failed write would raise the level for good."""
    _release_engine_code()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _release_engine_code() -> None:
    """Much of what chDB read of itself, to start or on an error, is not run again. The rest comes back."""
    if sys.platform == "linux":
        for found in _ENGINE_CODE.finditer(Path("/proc/self/smaps").read_bytes()):
            start, end = (int(address, 16) for address in found.groups())
            ctypes.CDLL(None).madvise(
                ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
            )
