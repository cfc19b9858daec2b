"""A project's check, and the verbs that run it."""
