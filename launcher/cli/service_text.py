"""The text of the systemd unit and of its environment file."""

import re
from collections.abc import Mapping, Sequence

_DIVIDER = "# `mosaic service install` sets the variables above. Put your own below, where they take precedence.\n"

# A value may span lines, inside quotes or after a backslash. Whatever assigns nothing is matched line by line.
_ENTRY = re.compile(
    r"""[ \t]*(?P<name>\w+)[ \t]*=(?:[ \t]*(?:"(?:\\.|[^"\\])*"|'[^']*'))*(?:\\.|[^\n\\])*\n?|[^\n]+\n?|\n""", re.DOTALL
)


def unit_text(command: Sequence[str], environment_file: str) -> str:
    """`environment_file` is relative to the home folder."""
    # The colon keeps systemd from expanding a `$` in the command.
    words = " ".join(map(_unit_word, [f":{command[0]}", *command[1:]]))
    return f"""\
# `mosaic service install` overwrites this file. Change the unit with `systemctl --user edit` instead.
[Unit]
Description=Mosaic
# Give up on a supervisor that keeps failing. The next command tries again.
StartLimitIntervalSec=300
StartLimitBurst=5

[Service]
Type=exec
ExecStart={words}
EnvironmentFile=-%h/{environment_file}
Delegate=yes
# The supervisor ends its sandboxes itself, and one that runs out of memory must not stop the rest.
KillMode=mixed
OOMPolicy=continue
Restart=on-failure

[Install]
WantedBy=default.target
"""


def _unit_word(word: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return '"' + escaped.replace("%", "%%") + '"'


def with_variables(text: str, values: Mapping[str, str]) -> str:
    """Set these variables above the divider, and keep every other line. A file without one is all the person's."""
    above, _, below = text.rpartition(_DIVIDER)
    kept = "".join(entry[0] for entry in _ENTRY.finditer(above) if entry["name"] not in values)
    quoted = {name: re.sub(r'["\\$`]', r"\\\g<0>", value) for name, value in sorted(values.items())}
    return kept + "".join(f'{name}="{value}"\n' for name, value in quoted.items()) + _DIVIDER + below


def variables_in(text: str) -> set[str]:
    return {entry["name"] for entry in _ENTRY.finditer(text) if entry["name"]}


def own_variables_in(text: str) -> set[str]:
    """The variables that the person set below the divider."""
    return variables_in(text.rpartition(_DIVIDER)[2])
