"""The placeholders, such as `{{gateway}}`, by which an ACP agent's entry refers to what only Mosaic knows."""

import json
import re
from collections.abc import Mapping
from typing import Any

OF_THE_MODEL = ("gateway", "key", "model")
"""An entry that has one of these needs a model."""
NAMES = (*OF_THE_MODEL, "memory", "settingsFile")

_PLACEHOLDER = re.compile(r"\{\{ *([\w.-]+) *\}\}")


def found_in(*values: object) -> set[str]:
    """Return the name of every placeholder in some JSON values, whether or not it is a known one."""
    return set(_PLACEHOLDER.findall(json.dumps(values, ensure_ascii=False)))


def filled(value: Any, meanings: Mapping[str, str]) -> Any:
    """Return a JSON value with the placeholders replaced, in its keys too."""
    if isinstance(value, dict):
        return {filled(key, meanings): filled(item, meanings) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, meanings) for item in value]
    return _PLACEHOLDER.sub(lambda found: meanings[found[1]], value) if isinstance(value, str) else value
