"""Reads tasks from Markdown, as people and planning tools write it. No I/O."""
