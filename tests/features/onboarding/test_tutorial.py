"""Runs the tutorial's commands as a reader would, and compares what they print with what the page shows."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.checkout import CHECKOUT
from tests.support.instance import git

SKIPPED = "<!-- The test of this page skips the next block. -->\n```sh"


def comparable(text):
    """Without commit ids, and without the spaces that align a table."""
    return " ".join(re.sub(r"\b[0-9a-f]{7,10}\b", "COMMIT", text).split())


@pytest.mark.autostart
def test_the_tutorial_does_what_it_says(mosaic):
    page = (CHECKOUT / "docs/tutorial.md").read_text().replace(SKIPPED, "```skipped")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    mosaic.config_file.unlink()
    mosaic.config["dataRoot"] = str(mosaic.home / ".local/share/mosaic")
    for key, value in (("user.name", "Reader"), ("user.email", "reader@example.org")):
        git(mosaic.home, "config", "--file", ".gitconfig", key, value)
    (programs := mosaic.folder / "bin").mkdir()
    (programs / "mosaic").symlink_to(Path(mosaic.program))

    script = "trap 'echo \"FAILED: $BASH_COMMAND\"' ERR\n" + "".join(text for kind, text in blocks if kind == "sh")
    environment = mosaic.environment | {"PATH": f"{programs}:/usr/bin:/bin"}
    output = subprocess.run(
        ["bash", "-c", script],
        cwd=mosaic.cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert re.findall(r"FAILED: (\w+ \w+)", output.stdout) == ["mosaic work"], output.stderr
    rest, shown = (
        comparable(output.stdout),
        [line for kind, text in blocks if kind == "text" for line in text.splitlines()],
    )
    for line in filter(None, map(comparable, shown)):
        _, found, rest = rest.partition(line)
        assert found, f"{line!r} is not in its place in:\n{output.stdout}"
    assert shown and not mosaic.is_served()
