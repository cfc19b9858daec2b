"""How long a turn waits for its provider in its sandbox, when it is parked, and when it gives up. No I/O."""

from dataclasses import dataclass

PARK_SECONDS = 90
"""Most rate limits are shorter than this. They are waited out in the sandbox, whose processes thus stay alive."""
SHORTEST_PARK, LONGEST_PARK = 5, 900


@dataclass(frozen=True)
class ProviderWait:
    since: float
    """When the wait began, in seconds since the epoch, as all times here are."""
    seconds: float
    """The provider's `waitSeconds`."""

    @property
    def deadline(self) -> float:
        return self.since + self.seconds

    def can_outwait(self, resets_at: float | None, now: float) -> bool:
        """A reset that the provider names for after the deadline is not waited for at all."""
        return (resets_at or now) < self.deadline

    def is_long(self, until: float) -> bool:
        return min(until, self.deadline) - self.since > PARK_SECONDS

    def parked_until(self, resets_at: float | None, now: float) -> float:
        return resets_at or min(self.deadline, now + pause_after(now - self.since))


def pause_after(waited: float) -> float:
    """Each try of a parked turn starts a run and adds a line to the agent's memory, so tries grow rarer with time."""
    return min(LONGEST_PARK, max(SHORTEST_PARK, waited / 4))
