"""A turn within a run: the harness, its provider, and what they use."""
