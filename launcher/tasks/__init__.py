"""Reads a project's issue tracker, on the host. Never writes to one."""
