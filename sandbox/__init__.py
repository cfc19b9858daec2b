"""Bubblewrap sandboxes: what one may see, how it is started and how it is ended. Knows nothing of agents."""
