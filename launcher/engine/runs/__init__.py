"""One life of a sandbox. `sequence.py` is the place to start reading."""
