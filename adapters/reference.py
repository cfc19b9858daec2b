"""Rewrites the table of what each harness can do in a page of the docs. `make reference` runs it."""

import sys
from collections.abc import Iterable
from pathlib import Path

from adapters import registry
from adapters.adapter import Adapter
from adapters.capabilities import Capability, capabilities

BEGIN = "<!-- `make reference` writes this table from the adapters' declarations. -->"
END = "<!-- End of the table. -->"


def with_capabilities(page: str) -> str:
    adapters = [registry.load(name) for name in registry.MODULES]
    rows = [
        ["", *(f"`{name}`" for name in registry.MODULES), "without it"],
        ["---"] * (len(adapters) + 2),
        ["tested versions", *(", ".join(adapter.tested) for adapter in adapters), ""],
        ["model APIs", *(_as_code(adapter.apis) for adapter in adapters), "it needs no model"],
        ["effort levels", *(_as_code(adapter.efforts) for adapter in adapters), "`--effort` is refused"],
    ]
    for capability in Capability:
        if capability is not Capability.EFFORT:
            gives, without = capability.value
            rows.append([gives, *(_answer(adapter, capability) for adapter in adapters), without])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{page.partition(BEGIN)[0]}{BEGIN}\n\n{table}\n\n{END}{page.partition(END)[2]}"


def _answer(adapter: Adapter, capability: Capability) -> str:
    """Yes or no, or else the tested versions that have the capability."""
    versions = adapter.tested or ("",)
    able = tuple(version for version in versions if capability in capabilities(adapter, version))
    return "yes" if able == versions else ", ".join(able) or "no"


def _as_code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_capabilities(path.read_text()))
