"""Rewrites the table of verbs at the end of a page of the docs. `make reference` runs it."""

import sys
from pathlib import Path

import msgspec

from launcher.rpc.access import Who
from launcher.rpc.dispatch import Verb, declared
from launcher.supervisor import wiring

MARK = "<!-- `make reference` writes the rest from the verbs' declarations. -->"


def all_verbs() -> list[Verb]:
    found = {verb for member in vars(wiring).values() if isinstance(member, type) for verb, _ in declared(member)}
    return sorted(found, key=lambda verb: verb.name)


def with_reference(page: str) -> str:
    rows = ["| verb | parameters | callers | does |", "|---|---|---|---|"]
    for verb in all_verbs():
        fields = msgspec.structs.fields(verb.params)
        parameters = ", ".join(f"`{field.encode_name}{'' if field.required else '?'}`" for field in fields)
        callers = ", ".join(str(who.name).lower() for who in verb.access.value if not (verb.tool and who is Who.ROLE))
        callers = f"{callers}, roles with the tool".removeprefix(", ") if verb.tool else callers
        rows.append(f"| `{verb.name}` | {parameters} | {callers} | {verb.summary} |")
    return "\n".join([page.partition(MARK)[0] + MARK, "", *rows, ""])


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_reference(path.read_text()))
