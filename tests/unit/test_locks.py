"""The lock files install on any machine, whichever packages its registry serves."""

import json

from tests.support.checkout import CHECKOUT


def locked_packages():
    packages = json.loads((CHECKOUT / "fixtures/harnesses/package-lock.json").read_text())["packages"]
    return {path: entry for path, entry in packages.items() if path}


def test_every_harness_package_has_a_version_and_a_checksum():
    """npm writes a bare entry for an optional package that its registry lacks, and dies on it where one has it."""
    assert [path for path, entry in locked_packages().items() if not {"version", "integrity"} <= entry.keys()] == []


def test_every_dependency_of_a_harness_is_locked():
    packages = locked_packages()
    locked = {path.rpartition("node_modules/")[2] for path in packages}
    kinds = ("dependencies", "optionalDependencies")
    assert {name for entry in packages.values() for kind in kinds for name in entry.get(kind, ())} - locked == set()


def test_no_harness_package_is_tied_to_a_registry():
    assert [path for path, entry in locked_packages().items() if "resolved" in entry] == []
