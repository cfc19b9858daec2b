"""Counts how often a session was compacted. A count is either exact or comes with the reason why it is not."""
