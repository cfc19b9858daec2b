"""Where agents work: the lock on a workspace, private clones, and how work gets out of them."""
