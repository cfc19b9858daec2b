"""The runner is pid 1 of every sandbox. It drives the harness and runs commands.

Its socket to the supervisor is called the lifeline, because the runner ends when that socket closes. The runner has
one thread and one poll loop. It imports neither trio nor `subprocess`, because they would slow every run's start.
"""
