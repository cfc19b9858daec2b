"""Plans, starts, limits and ends bubblewrap sandboxes. This package knows nothing of agents."""
