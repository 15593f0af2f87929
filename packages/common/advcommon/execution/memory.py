"""Keep a long run's memory flat."""

import ctypes
import platform

_GLIBC = platform.libc_ver()[0] == "glibc"


def give_back() -> None:
    """Batches of many sizes leave holes in the heap, which glibc keeps unless asked."""
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
