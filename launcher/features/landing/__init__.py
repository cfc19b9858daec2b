"""The landing queue: it merges a thread's commits, has the result checked and reviewed, and moves the branch."""
