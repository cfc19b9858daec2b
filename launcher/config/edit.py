"""Changes the config file on a person's behalf, and keeps all else that is in it."""

import codecs
import json
import os
import re
import stat
from pathlib import Path
from typing import Any

from launcher.contract.refusal import InvalidConfig
from launcher.system import instance
from launcher.system.files import replace_file


def added_to(present: dict[str, Any], proposed: dict[str, Any]) -> dict[str, Any]:
    """What the person has written stands. A list gains the entries that it lacks."""
    result = dict(present)
    for key, value in proposed.items():
        if isinstance(value, dict):
            result[key] = added_to(present.get(key) or {}, value)
        elif isinstance(value, list):
            result[key] = list(dict.fromkeys([*present.get(key, ()), *value]))
        else:
            result.setdefault(key, value)
    return result


def write_project(config: Path, name: str, entry: dict[str, Any]) -> None:
    """The file is replaced in one step. If it is a symlink, as among dotfiles, its target is."""
    document: dict[str, Any] = instance.read_config(str(config))
    document.setdefault("projects", {})[name] = entry
    target = Path(os.path.realpath(config))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        old, mode = (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) if target.exists() else (b"", 0o600)
        replace_file(target, _laid_out_like(old, document), mode)
    except OSError as error:
        advice = f"Add the entry that was shown as projects.{name} yourself."
        raise InvalidConfig(f"Cannot write the config {config}: {error.strerror}. {advice}") from None


def _laid_out_like(old: bytes, document: dict[str, Any]) -> bytes:
    """With the old file's indentation, line ends and byte order mark, so that a diff shows only the new entry."""
    indent = re.search(rb'^([ \t]+)"', old, re.MULTILINE)
    text = json.dumps(document, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    if b"\r\n" in old:
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8", errors="backslashreplace")
