"""All that differs by harness, and the runner that drives one inside a sandbox.

Every run pays for what this package imports, so it keeps to the cheap end of the standard library:
named tuples in place of dataclasses, `os.path` in place of `pathlib`.
"""
