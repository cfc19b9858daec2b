"""The page of the socket's verbs, the agents' tools and the Python client."""

import inspect
import re
from collections.abc import Iterator
from typing import get_type_hints

import msgspec

from launcher import rpc
from launcher.client import Client
from launcher.engine.roles import find_role, role_names
from launcher.rpc.access import Who
from launcher.rpc.dispatch import Handler, Verb, declared
from launcher.supervisor import wiring
from reference.source import as_code, details_of, one_line, table
from reference.views import type_of

_CLIENT = """`launcher.client` is the typed client, and the only module that other programs may import. It starts the
supervisor if none is running, goes on across a restart, and raises `Refusal`, which has a `code` and a `message`.
`Client.call(verb, **params)` reaches any verb.

```python
from launcher.client import Client

with Client() as mosaic:
    mosaic.start("fix", harness="pi", repo="/code/app")
    result = mosaic.ask("fix", "Fix the failing test")
    print(result["ok"], result["text"])
```"""


def all_verbs() -> dict[Verb, Handler]:
    groups = (member for member in vars(wiring).values() if isinstance(member, type))
    return dict(sorted((entry for group in groups for entry in declared(group)), key=lambda entry: entry[0].name))


def page() -> Iterator[str]:
    verbs = all_verbs()
    yield from ("# Socket API", details_of(rpc), "## Verbs", "A parameter with `?` may be left out.")
    rows = (
        [f"`{verb.name}`", _parameters(verb), type_of(get_type_hints(handler)["return"]), _callers(verb), verb.summary]
        for verb, handler in verbs.items()
        if not verb.tool
    )
    yield table(["verb", "parameters", "result", "callers", "does"], rows)
    yield "## Tools"
    yield "An agent has the tools of its role. Each is also the verb `tool.NAME`. `mosaic mcp` offers those of a PM."
    rows = ([f"`{verb.tool.name}`", _parameters(verb), _callers(verb), verb.summary] for verb in verbs if verb.tool)
    yield table(["tool", "parameters", "callers", "does"], rows)
    yield from ("## Python", _CLIENT, "\n".join(_methods()))


def _parameters(verb: Verb) -> str:
    return as_code(field.encode_name + ("" if field.required else "?") for field in msgspec.structs.fields(verb.params))


def _callers(verb: Verb) -> str:
    people = [str(who.name).lower() for who in verb.access.value if who is not Who.ROLE]
    if not verb.tool:
        return ", ".join([*people, *(["agent"] if Who.ROLE in verb.access.value else [])])
    return ", ".join([*(name for name in role_names({}) if verb.tool.name in find_role({}, name).tools), *people])


def _methods() -> Iterator[str]:
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if not name.startswith("_"):
            signature = inspect.signature(method)
            plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()][1:]
            result = re.sub(r"\bviews\.", "", str(signature.return_annotation))
            yield f"- `{name}{inspect.Signature(plain)} -> {result}` {one_line(method.__doc__)}".rstrip()
