"""Makes, changes and removes threads."""
