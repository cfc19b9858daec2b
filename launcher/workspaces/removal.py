"""Deletes a folder that an agent has written."""

import logging
import subprocess
from pathlib import Path

import trio

log = logging.getLogger(__name__)


async def remove_tree(folder: Path) -> None:
    """coreutils rather than `shutil.rmtree`, which gives up on read-only folders and on deep ones."""
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf", "--one-file-system"]):
        await trio.run_process(
            [*command, "--", folder], stderr=subprocess.DEVNULL, check=False, env={"PATH": "/usr/bin:/bin"}
        )
    if folder.exists():
        log.warning("Could not delete all of %s", folder)
