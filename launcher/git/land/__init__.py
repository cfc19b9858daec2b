"""Finds a thread's own work, merges it, and moves the branch."""
