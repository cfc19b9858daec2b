"""Runs threads on several machines through Temporal. It needs the extra `fleet`, so it is imported only on use.

Each thread is a workflow. It asks the shared task queue for a host with room under `maxRunning`, and from then on sends
its jobs in order to that host's own queue. A start and a message carry a key, so a retry finds what the first try made.
Each question, such as a `wait` or a `diff`, is a short workflow of its own. Temporal ends a workflow whose history
grows too long, so a thread's continues as new from time to time, with the messages that still wait.

Temporal hands a task to any worker with an open poll, also to a dead one, so each kind of task has a way to reach
another within seconds. That is also why workflows are not cached.

The tests have two hosts. In a very large fleet, `fleet ls` would be the first thing to stop scaling, since it asks
every workflow and every host. Placement reserves nothing, so a burst of starts can queue on one host.
"""
