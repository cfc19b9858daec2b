"""Reads keys and tokens. A key command is a job, so all who need the key at one time share one run of it."""

from functools import partial

from launcher.config.load import LiveSettings
from launcher.config.secrets import Secret
from launcher.engine.jobs import Job, Jobs

COMMAND_SECONDS = 30


class Keys:
    def __init__(self, settings: LiveSettings, jobs: Jobs) -> None:
        self._settings = settings
        self._jobs = jobs
        self._latest: dict[str, str] = {}

    def latest(self, secret: Secret) -> str | None:
        """What the secret's command printed last. So a token that one thread has renewed serves them all."""
        return self._latest.get(repr(secret))

    async def read(self, secret: Secret, owner: int | None = None) -> str | None:
        environment = self._settings.current.environment
        if not secret.command:
            return secret.from_variable(environment)
        job = Job(("key", repr(secret)), COMMAND_SECONDS, secret.command_failed(f"took over {COMMAND_SECONDS} s"))
        self._latest[repr(secret)] = await self._jobs.run(job, partial(secret.from_command, environment), owner)
        return self.latest(secret)
