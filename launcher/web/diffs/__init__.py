"""Turns git's patches into pages of highlighted lines."""
