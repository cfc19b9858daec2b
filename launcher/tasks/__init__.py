"""Adds local tasks, polls a project's issue tracker, and opens pull requests there. All of it runs on the host."""
