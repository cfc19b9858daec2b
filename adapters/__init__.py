"""Everything that differs between harnesses, and the runner that drives a harness inside a sandbox.

Every run waits for this package's imports, so it uses only standard modules that load quickly. That is why it has
named tuples instead of dataclasses, and `os.path` instead of `pathlib`.
"""
