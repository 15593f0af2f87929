"""Keep a long run's memory flat."""

import ctypes
import platform
import sys

from cachetools.func import ttl_cache

_GLIBC = platform.libc_ver()[0] == "glibc"


def give_back() -> None:
    """Batches of many sizes leave holes in the heap, which glibc and MPS keep unless asked."""
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
    if (torch := sys.modules.get("torch")) and torch.backends.mps.is_available():
        torch.mps.empty_cache()


@ttl_cache(maxsize=1, ttl=5)
def give_back_now_and_then() -> None:
    """At most every few seconds, since the pages must all be faulted in again."""
    give_back()
