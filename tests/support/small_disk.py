"""A data root on a small tmpfs, which a test can really fill. It needs no privileges."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager, suppress


class SmallDisk:
    def __init__(self, root):
        self._root = root
        self._ballast = root / "ballast"

    def fill(self, leaving=0):
        """Take all the free space but so many bytes."""
        with self._ballast.open("ab", buffering=0) as file:
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), file.tell(), shutil.disk_usage(self._root).free - leaving)
            with suppress(OSError):  # Something else may have freed or taken space meanwhile.
                while not leaving:
                    file.write(bytes(1 << 16))

    def make_room(self):
        self._ballast.unlink(missing_ok=True)


@contextmanager
def small_disk(mosaic, mebibytes=24):
    """Move the data root of an instance that has not started yet. The instance is shut down when the block ends.

    The tmpfs is mounted in a namespace, which the instance's commands enter. Outside it, the data root's path is a
    link into that namespace, so the test uses the same paths as the supervisor does.
    """
    root = mosaic.folder / "disk" / f"data-{secrets.token_hex(4)}"
    root.parent.mkdir()
    mounts = ["--dev-bind", "/", "/", "--size", str(mebibytes << 20), "--tmpfs", root.parent, "--dir", root]
    hold = ["bwrap", "--unshare-user", *mounts, "sh", "-c", "echo $$; exec cat"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        pid = int(holder.stdout.readline())
        root.symlink_to(f"/proc/{pid}/root{root}")
        mosaic.configure(dataRoot=str(root))
        enter = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials"]
        mosaic.prefix = [*enter, "env", f"--chdir={mosaic.cwd}"]
        try:
            yield SmallDisk(root)
        finally:
            mosaic.close()
