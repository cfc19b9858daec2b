"""All that Mosaic does with git on the host. `git.py` is the one place that runs it."""
