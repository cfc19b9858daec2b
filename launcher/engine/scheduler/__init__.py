"""Decides when each thread runs. `states.py` is the place to start reading."""
