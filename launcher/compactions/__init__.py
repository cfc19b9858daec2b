"""How often a session was compacted: exactly, or with the reason why that is not known."""
