"""The page of what each harness can do, and of what is particular to it."""

import sys
from collections.abc import Iterator

from adapters import registry
from adapters.adapter import Adapter
from adapters.capabilities import Capability, capabilities
from reference.source import as_code, details_of, table


def page() -> Iterator[str]:
    adapters = {name: registry.load(name) for name in registry.MODULES}
    yield from ("# Harnesses", "A version that the tests do not run is started with a warning.")
    rows = (
        [each.value[0], *(_answer(adapter, each) for adapter in adapters.values()), each.value[1]]
        for each in Capability
    )
    yield table(["", *(f"`{name}`" for name in adapters), "without it"], rows)
    for name, adapter in adapters.items():
        yield from (f"## {name}", " ".join(_facts(adapter)), details_of(sys.modules[registry.MODULES[name]]))


def _answer(adapter: Adapter, capability: Capability) -> str:
    """Yes or no, or else the tested versions that have the capability."""
    versions = adapter.tested or ("",)
    able = tuple(version for version in versions if capability in capabilities(adapter, version))
    return "yes" if able == versions else ", ".join(able) or "no"


def _facts(adapter: Adapter) -> Iterator[str]:
    if not adapter.package:
        return
    yield f"Install {adapter.title} with `npm install -g {adapter.package}`."
    yield f"The tests run {' and '.join(adapter.tested)}. It speaks {as_code(adapter.apis)}."
    if any(adapter.oldest_node):
        yield "It needs Node {}.{} or newer.".format(*adapter.oldest_node)
    if adapter.usual_model:
        yield f"Where the default model is of another API, it takes `{adapter.usual_model}`."
    if adapter.efforts:
        yield f"Its levels of effort are {as_code(adapter.efforts)}."
    yield f"A repository's {as_code(adapter.places.need_trust)} apply only with `trustRepoSettings`."
