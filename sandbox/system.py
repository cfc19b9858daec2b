"""The part of the host's system that every sandbox gets."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from sandbox.plan import Bind, File, Link, Mount, Tmpfs

USER = "agent"
UID = 1000
HOSTNAME = "mosaic"
PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")

_BESIDE_USR = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")

# Never mount all of /etc. When root launches a sandbox, its user owns /etc/shadow and /etc/ssl/private.
_FROM_ETC = (
    "alternatives",
    "ca-certificates/extracted",
    "crypto-policies",
    "fonts",
    "java-*",
    "ld.so.cache",
    "localtime",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "pki/ca-trust/extracted",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "timezone",
)


def system_mounts(home: Path, tmp_bytes: int) -> Iterator[Mount]:
    yield Bind(Path("/usr"), Path("/usr"))
    for path in (Path("/", name) for name in _BESIDE_USR):
        if path.is_symlink():
            yield Link(path.readlink(), path)
        elif path.is_dir():
            yield Bind(path, path)
    for pattern in _FROM_ETC:
        yield from (Bind(path, path) for path in map(Path, filter(os.path.exists, glob.glob(f"/etc/{pattern}"))))
    yield File(f"{USER}:x:{UID}:{UID}::{home}:/bin/bash\n", Path("/etc/passwd"))
    yield File(f"{USER}:x:{UID}:\n", Path("/etc/group"))
    yield File(f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n", Path("/etc/hosts"))
    yield File("hosts: files\n", Path("/etc/nsswitch.conf"))
    yield Tmpfs(Path("/tmp"), tmp_bytes)
    yield Tmpfs(Path("/dev/shm"), tmp_bytes)
    yield Link(Path("/tmp"), Path("/var/tmp"))
