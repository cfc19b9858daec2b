"""The secrets that Mosaic gives a project's agents: in copied files, in variables, and as a subscription's token."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import trio

from launcher.config.load import LiveSettings
from launcher.config.models import subscription_token
from launcher.engine.keys import Keys
from launcher.git.clone.create import present_source
from launcher.git.clone.extras import read_extras
from launcher.git.git import is_local
from launcher.git.land.secrets import Secret, secrets_in_file, secrets_in_variable
from launcher.records.threads import Thread

_SETTINGS_BYTES = 4096
"""A copied file up to this size is taken to hold settings, and so is any `.env`."""


class GivenSecrets:
    def __init__(self, settings: LiveSettings, keys: Keys) -> None:
        self._settings = settings
        self._keys = keys

    async def of(self, thread: Thread) -> list[Secret]:
        """As the config and the person's files have them now."""
        found = list(self._in_the_config(thread.project))
        source = present_source(thread.source or "", thread.folder.mirror)
        if (patterns := self._settings.current.config.project(thread.project).copy) and is_local(source):
            found += await trio.to_thread.run_sync(_in_copied_files, Path(source), patterns)
        return list({secret.value: secret for secret in reversed(found)}.values())

    def _in_the_config(self, project: str) -> Iterator[Secret]:
        """Those of every harness count, since one thread can take another's commits."""
        settings = self._settings.current
        sandbox, host = settings.config.project(project).sandbox, settings.environment
        variables = [*sandbox.env.items(), *((name, host[name]) for name in sandbox.pass_env if name in host)]
        for name, harness in settings.config.harnesses.items():
            variables += harness.env.items()
            written = json.dumps([harness.mcp_servers, harness.settings], indent=0, ensure_ascii=False)
            yield from secrets_in_file(written, f"the settings of {name}", holds_settings=True)
            source = subscription_token(settings, name)
            if token := self._keys.latest(source) or host.get(source.variable or "", "").strip():
                yield Secret(token, f"the token of {name}")
        for name, value in variables:
            yield from secrets_in_variable(name, value, "from the sandbox's variables")


def _in_copied_files(source: Path, patterns: Sequence[str]) -> list[Secret]:
    found: list[Secret] = []
    for name, content in read_extras(source, patterns):
        holds_settings = len(content) <= _SETTINGS_BYTES or ".env" in Path(name).name
        found += secrets_in_file(content.decode(errors="replace"), f"the copied {name}", holds_settings=holds_settings)
    return found
