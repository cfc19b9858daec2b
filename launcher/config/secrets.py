"""Keys and tokens: where the config says that one comes from, and how it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from launcher.contract.refusal import KeyMissing, Refusal
from launcher.system.processes import run_program


@dataclass(frozen=True)
class Secret:
    """The source of a key. A command comes before a variable, and with neither there is no key."""

    whose: str
    """How errors name its user, such as "The provider anthropic"."""
    variable: str | None
    command: Sequence[str] | str | None

    def __bool__(self) -> bool:
        return bool(self.variable or self.command)

    def from_variable(self, environment: Mapping[str, str]) -> str | None:
        if self.variable is None:
            return None
        if value := environment.get(self.variable, "").strip():
            return self._checked(value)
        advice = "Set it, then run `mosaic reload` to hand it to the running supervisor."
        raise KeyMissing(f"{self.whose} needs a key in {self.variable}. {advice}")

    async def from_command(self, environment: Mapping[str, str]) -> str:
        """The first line that the command prints, because password managers print notes below it."""
        assert self.command
        argv = ["/bin/sh", "-c", self.command] if isinstance(self.command, str) else self.command
        try:
            done = await run_program(argv, environment)
        except OSError as error:
            raise self.command_failed(f"could not be run: {error.strerror}") from None
        if done.returncode:
            raise self.command_failed(f"exited with status {done.returncode}")
        if value := done.stdout.decode(errors="replace").strip().partition("\n")[0].strip():
            return self._checked(value)
        raise self.command_failed("printed nothing")

    def command_failed(self, problem: str) -> Refusal:
        return KeyMissing(f"{self.whose} has no key: its command {problem}. Try that in a terminal.")

    def _checked(self, value: str) -> str:
        if not (value.isascii() and value.isprintable()):
            raise KeyMissing(f"{self.whose} has a key with characters that no HTTP header can hold.")
        return value
