"""When requests may go to a provider that has had trouble. No I/O, and the time is passed in.

The pause belongs to the provider, so all its threads wait together. When it is over, one request goes ahead. Each
one that is answered lets one more go at a time, so the provider is not met by all of them at once.
"""

from dataclasses import dataclass

from launcher.gateway.models.errors import Trouble
from launcher.system.clock import backoff

LONGEST_BACKOFF = 30
RECOVERED_AT = 16
"""Once this many requests may go ahead at a time, the provider counts as well again."""
SLOW_ANSWER_SECONDS = 5
"""A request that goes ahead, and is slow to be answered, holds the next one back for only so long."""


@dataclass
class Pause:
    until: float = 0
    trouble: Trouble | None = None
    """What began the pause. It is None once a request has been answered since."""
    round: int = 0
    """This grows with each pause. A request that was sent in an earlier round says nothing new when it fails."""
    in_flight: int = 0
    _failures: int = 0
    _at_a_time: int = RECOVERED_AT
    _unanswered: int = 0
    _last_sent: float = 0

    def may_send(self, now: float, most_in_flight: int | None) -> bool:
        if now < self.until or (most_in_flight and self.in_flight >= most_in_flight):
            return False
        recovered = self._at_a_time >= RECOVERED_AT
        return recovered or self._unanswered < self._at_a_time or now >= self._last_sent + SLOW_ANSWER_SECONDS

    def sent(self, now: float) -> int:
        """Returns the round, to be passed to `answered` or `failed`."""
        self.in_flight += 1
        self._unanswered += 1
        self._last_sent = now
        return self.round

    def answered(self, sent_in: int) -> bool:
        """The provider has begun a good answer. Returns whether that ends an outage, and not just one failure."""
        self._unanswered -= 1
        if sent_in != self.round:
            return False
        was_down, self.trouble, self._failures = self._failures > 1, None, 0
        self._at_a_time = min(RECOVERED_AT, self._at_a_time + 1)
        return was_down

    def failed(self, sent_in: int, trouble: Trouble, now: float, chance: float) -> None:
        if sent_in == self.round:
            self.round, self._failures, self._at_a_time = self.round + 1, self._failures + 1, 1
            self.trouble, self.until = (
                trouble,
                trouble.resets_at or now + backoff(self._failures, longest=LONGEST_BACKOFF, chance=chance),
            )
        elif trouble.resets_at and trouble.resets_at > self.until:
            self.trouble, self.until = trouble, trouble.resets_at

    def ended(self, was_answered: bool) -> None:
        self.in_flight -= 1
        self._unanswered -= not was_answered

    def lift(self) -> None:
        """A person wants it tried again now."""
        self.until = 0
