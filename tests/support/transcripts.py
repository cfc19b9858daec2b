"""Lines as Pi and Claude Code write them, with only the fields that matter."""

import json

AT = "2026-01-01T00:00:00.000Z"


def line(**fields):
    return json.dumps(fields).encode() + b"\n"


HEADER = line(type="session", version=3, id="s", timestamp=AT, cwd="/workspace")


def compaction(entry, at=AT):
    return line(type="compaction", id=entry, timestamp=at)


def message(text="hello"):
    return line(type="message", id="m", timestamp=AT, message={"role": "user", "content": text})


def boundary(entry, **changes):
    fields = {"type": "system", "subtype": "compact_boundary", "isSidechain": False, "version": "2.1.358"}
    fields |= {"uuid": entry, "timestamp": AT, "sessionId": "s"} | changes
    return line(**{name: value for name, value in fields.items() if value is not ...})


def append(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(b"".join(lines))
