"""Wording and formats that the terminal and the web console share."""
