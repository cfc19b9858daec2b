"""Tells whether a change to a `package.json` alters what the project's check runs. No I/O."""

import json
import re
from contextlib import suppress

_PACKAGE_MANAGER = re.compile(r"\b(npm|pnpm|yarn|bun|npx|make)\b")
_WORD = re.compile(r"[\w:.-]+")


def may_run_scripts(line: str) -> bool:
    return bool(_PACKAGE_MANAGER.search(line))


def scripts_run_by(line: str, manifest: bytes) -> dict[str, object]:
    """Those that the line names, those that they name, and those that npm runs before and after each.

    A word such as `test:*` names all that begin so.
    """
    scripts, found, lines = scripts_of(manifest), {}, [line]
    while lines:
        for word in _WORD.findall(lines.pop()):
            named = [name for name in scripts if name.startswith(word)] if word.endswith(":") else [word]
            for name in (f"{when}{name}" for name in named for when in ("pre", "", "post")):
                if name in scripts and name not in found:
                    found[name] = scripts[name]
                    lines.append(str(scripts[name]))
    return found


def scripts_of(manifest: str | bytes) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        match json.loads(manifest):
            case {"scripts": dict(scripts)}:
                return scripts
    return {}
