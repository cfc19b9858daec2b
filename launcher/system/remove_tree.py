"""Deletes a folder that an agent has written."""

import logging
import os
import subprocess
from pathlib import Path

import trio

log = logging.getLogger(__name__)


async def remove_tree(folder: Path) -> None:
    """coreutils rather than `shutil.rmtree`, which gives up on read-only folders and on deep ones."""
    remove = ["rm", "-rf", "--one-file-system"]
    for command in (remove, ["chmod", "-R", "u+rwX"], remove):
        await trio.run_process(
            [*command, "--", folder], stderr=subprocess.DEVNULL, check=False, env={"PATH": "/usr/bin:/bin"}
        )
        if not os.path.lexists(folder):
            return
    log.warning("Could not delete all of %s", folder)
