"""Finds out whether this machine can run agents, and what to do where it cannot."""
