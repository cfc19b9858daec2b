"""System calls that `os` and `signal` have only if Python was built against a recent C library.

conda-forge's Python is built against an old one, so these go to the C library that the machine really has.
"""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)

# glibc has functions for these two only since 2.36. The numbers are the same on x86, Arm, RISC-V, POWER and s390.
_PIDFD_SEND_SIGNAL = 424
_PIDFD_OPEN = 434
_MFD_CLOEXEC = 1


def memfd_create(name: str) -> int:
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def pidfd_open(pid: int) -> int:
    return _syscall(_PIDFD_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, number: int) -> None:
    _syscall(_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)


def _syscall(*arguments: int) -> int:
    return _checked(_libc.syscall(*map(ctypes.c_long, arguments)))


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result
