"""A file in memory, which can be written even when an agent has filled /tmp."""

import os
from io import BufferedRandom

_MFD_CLOEXEC = 1


def memory_file() -> BufferedRandom:
    """Some builds of Python lack `os.memfd_create`, so this calls the C library."""
    import ctypes  # It is imported late, so that it does not delay a thread's start.

    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"mosaic", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return open(descriptor, "w+b")
