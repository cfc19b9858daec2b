"""Adding a harness takes one module and one line in the registry, so the launcher may not know any by name."""

import re
import subprocess
import sys
from pathlib import Path

import launcher
from adapters import registry

MODEL_NAME = re.compile(r"anthropic/claude-[\w-]+")


def test_no_file_of_the_launcher_names_a_harness():
    # Only a letter counts as part of the name's word, so that `pi_settings` is found too.
    name = re.compile(rf"(?<![a-z])({'|'.join(registry.packages())})(?![a-z])", re.IGNORECASE)
    files = [path for path in Path(launcher.__file__).parent.rglob("*.*") if "__pycache__" not in path.parts]
    lines = [(path, line) for path in files for line in path.read_text().splitlines()]
    assert len(lines) > 1000
    assert [f"{path}: {line}" for path, line in lines if name.search(MODEL_NAME.sub("", line))] == []


def test_a_command_loads_no_adapter():
    script = "import sys, launcher.cli; launcher.cli.all_commands(); "
    script += "print(*sorted(name for name in sys.modules if name.startswith('adapters')))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "adapters adapters.registry\n"
