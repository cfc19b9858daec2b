"""The landing queue: merges a thread's commits onto a branch, checks the result, has it reviewed, and moves the branch."""
