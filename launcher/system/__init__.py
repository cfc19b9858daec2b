"""This machine: its paths, files, disk, processes and clock."""
