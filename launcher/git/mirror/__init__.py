"""A thread's mirror, through which all commits enter and leave its clone."""
