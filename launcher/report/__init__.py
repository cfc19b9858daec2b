"""The report on a project: what was done, spent and waited for. It is made from records alone."""
