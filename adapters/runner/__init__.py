"""The runner is pid 1 of every sandbox. It drives the harness and runs commands.

Its socket to the supervisor is called the lifeline, because the runner ends when that socket closes. The runner has
one thread and one poll loop. Every sandbox waits for its imports, so until it is ready it loads only `os`, a
few C modules and its own code. What only a harness or a terminal needs is imported when one is asked for.
"""
