"""Checks the placeholders in a harness's entry."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from adapters import registry
from adapters.protocol import placeholders

if TYPE_CHECKING:
    from launcher.config.settings import Harness


def mistakes(name: str, harness: Harness) -> Iterator[tuple[str, str]]:
    """Yield each key of the entry that is wrong, and why."""
    adapter = registry.load(harness.adapter or name)
    if not adapter.takes_placeholders:
        if harness.env:
            yield "env", "only an ACP agent takes it. Use sandbox.env"
        return
    for key, value in (("command", harness.command), ("env", harness.env), ("settings", harness.settings)):
        for unknown in sorted(placeholders.found_in(value).difference(placeholders.NAMES)):
            known = ", ".join("{{" + each + "}}" for each in placeholders.NAMES)
            yield key, "{{" + unknown + "}} is no placeholder. Use one of " + known
    is_generic = adapter.package is None
    if is_generic and harness.settings and "settingsFile" not in placeholders.found_in(harness.command, harness.env):
        yield "settings", "the agent would not find them. Put {{settingsFile}} into its command or its env"


def needs_model(name: str, harness: Harness) -> bool:
    adapter = registry.load(harness.adapter or name)
    found = placeholders.found_in(harness.command, harness.env, harness.settings)
    return bool(adapter.apis or (adapter.takes_placeholders and found.intersection(placeholders.OF_THE_MODEL)))
