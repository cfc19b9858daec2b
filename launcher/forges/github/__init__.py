"""GitHub's issues and pull requests. Gitea's API has nearly the same shape, so its driver builds on this one."""
