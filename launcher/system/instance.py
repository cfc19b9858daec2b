"""Finds an instance: its config file and its data root. Every command runs this, so it imports little."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from launcher.contract.refusal import DatabaseDamaged, InvalidConfig

MAX_CONFIG_BYTES = MAX_LIST_CHARACTERS = 1 << 20
"""The largest config, and the longest list of tasks."""
SOCKET = "host.sock"
LOG = "supervisor.log"
DAMAGE = "damage.txt"
"""Says what a supervisor found wrong with the database, until a later one finds it sound."""

# -P: a folder named `launcher` in the working directory must not be imported.
SUPERVISOR = [sys.executable, "-P", "-m", "launcher.supervisor"]
REPAIR = [sys.executable, "-P", "-m", "launcher.repair"]


def config_path() -> str:
    standard = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "mosaic/config.json")
    return os.path.abspath(os.path.expanduser(os.environ.get("MOSAIC_CONFIG") or standard))


def read_config(path: str) -> dict[str, object]:
    try:
        with open(path, "rb") as file:
            if len(content := file.read(MAX_CONFIG_BYTES + 1)) > MAX_CONFIG_BYTES:
                problem = f"The config {path} is larger than {MAX_CONFIG_BYTES >> 20} MiB."
                raise InvalidConfig(f"{problem} See whether another file was saved in its place.")
        document = json.loads(content)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InvalidConfig(f"Cannot read the config {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidConfig(f"The config {path} is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InvalidConfig(f"The config {path} must be a JSON object, such as {{}}.")
    return document


def configured_path(config: str, path: str) -> str:
    """A path from the config: `~` expands, and a relative one starts at the config's folder."""
    return os.path.normpath(os.path.join(os.path.dirname(config), os.path.expanduser(path)))


def data_root(config: str, document: dict[str, object]) -> str:
    standard = os.path.join(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "mosaic")
    root = document.get("dataRoot", standard)
    if not isinstance(root, str) or not root or "\0" in root:
        raise InvalidConfig(f"In the config {config}, dataRoot must be a path.")
    return configured_path(config, root)


def refuse_if_damaged(root: str) -> None:
    """For a client that waits for a supervisor, which will not come until the database is repaired."""
    with suppress(OSError), open(os.path.join(root, DAMAGE)) as damage:
        raise DatabaseDamaged(damage.read() or "The database is damaged. Run `mosaic repair`.") from None


def signpost_address(config: str) -> str:
    """An abstract socket on which the config's running supervisor names its data root. No sandbox can reach it."""
    import zlib

    return f"\0mosaic-{os.geteuid()}-{zlib.crc32(os.fsencode(os.path.realpath(config))):08x}"


def is_our_user(credentials: bytes) -> bool:
    """Whether the `SO_PEERCRED` of a socket, which is a pid, a uid and a gid, names this process's user."""
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid()


@contextmanager
def socket_address(root: str) -> Iterator[str]:
    """The socket by a name that fits the kernel's 108 bytes, however long the data root's is."""
    folder = os.open(root, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)
