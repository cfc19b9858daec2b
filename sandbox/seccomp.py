"""The seccomp filter. It denies system calls that no build needs and that kernel exploits often use."""

import errno
import functools
import platform
import termios

from sandbox import syscalls

_DENIED = (
    *("add_key", "keyctl", "request_key"),
    *("bpf", "perf_event_open", "userfaultfd", "syslog"),
    *("init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load"),
    *("mount", "umount", "umount2", "pivot_root", "chroot", "setns", "open_by_handle_at"),
    *("fsopen", "fsconfig", "fsmount", "fspick", "move_mount", "open_tree", "mount_setattr"),
)
# These fail with ENOSYS, so that libc and libuv use older calls. clone3 is here because a filter cannot see its flags.
_ABSENT = ("io_uring_setup", "io_uring_enter", "io_uring_register", "clone3")
_CLONE_NEWUSER = 0x10000000


class SeccompMissing(Exception):
    pass


@functools.cache
def compiled_filter() -> bytes:
    try:
        import pyseccomp as seccomp
    except (OSError, RuntimeError):
        raise SeccompMissing("libseccomp is missing. Install it with: sudo apt install libseccomp2") from None

    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    if platform.machine() == "x86_64":  # Its 32-bit programs get the same rules. Any other ABI is killed.
        rules.add_arch(seccomp.Arch.X86)
    denied = seccomp.ERRNO(errno.EPERM)
    for action, names in ((denied, _DENIED), (seccomp.ERRNO(errno.ENOSYS), _ABSENT)):
        for name in names:
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) != -1:  # An older libseccomp may not know it.
                rules.add_rule(action, name)
    for name in ("clone", "unshare"):  # Deny new user namespaces even if bwrap lacks --disable-userns.
        rules.add_rule(denied, name, seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_NEWUSER, _CLONE_NEWUSER))
    for request in (termios.TIOCSTI, termios.TIOCLINUX):  # The kernel ignores the upper 32 bits, so mask them.
        rules.add_rule(denied, "ioctl", seccomp.Arg(1, seccomp.MASKED_EQ, 0xFFFFFFFF, request))
    with open(syscalls.memfd_create("seccomp"), "w+b") as program:
        rules.export_bpf(program)
        program.seek(0)
        return program.read()
