"""Pid 1 of every sandbox. Drives the harness, runs commands, and ends when its lifeline does.

One thread and one poll loop. It imports neither trio nor `subprocess`: see the package's import budget.
"""
