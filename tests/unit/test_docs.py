import re
from typing import get_args, get_origin

import msgspec

from adapters.reference import with_capabilities
from launcher.cli.command import GROUPS, all_commands
from launcher.config import settings as config
from launcher.contract import tools
from launcher.contract.events import EventKind, Shelf, shelf_of
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import Code
from launcher.engine.scheduler.reference import with_table
from launcher.engine.scheduler.states import SHOWN_AS
from launcher.features.landing import reference as landing_reference
from launcher.features.pull_requests import reference as pull_request_reference
from launcher.supervisor.reference import all_verbs, with_reference
from tests.support.checkout import CHECKOUT

DOCS = CHECKOUT / "docs"
NAMED_ENTRIES = {"providers", "harnesses", "roles", "projects"}


def named_in_first_cells(page):
    """What the rows of a page's tables are about."""
    cells = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    return [name for cell in cells for name in re.findall("`([^`]+)`", cell)]


def is_a_section(kind):
    return isinstance(kind, type) and not get_origin(kind) and issubclass(kind, config.Section)


def keys_of(section, prefix=""):
    """Each key by its whole path. One that holds a section stands for that section's keys."""
    for field in msgspec.structs.fields(section):
        name = prefix + field.encode_name
        inner = [kind for kind in (field.type, *get_args(field.type)) if is_a_section(kind)]
        if not inner or name.endswith(".sandbox"):
            yield name
        else:
            is_nested_table = get_origin(field.type) is dict and name not in NAMED_ENTRIES
            yield from keys_of(inner[0], f"{name}.ID." if is_nested_table else f"{name}.")


def test_the_verb_table_is_current():
    page = (DOCS / "api.md").read_text()
    assert page == with_reference(page), "run `make reference`"


def test_the_table_of_states_is_current():
    page = (DOCS / "architecture.md").read_text()
    assert page == with_table(page), "run `make reference`"
    rows = [
        line.strip("| ").split(" | ") for line in page.partition("| phase |")[2].partition("\n\n")[0].split("\n")[2:]
    ]
    documented = {
        phase: (states.split(", ") * 2)[place]
        for phases, _, states in rows
        for place, phase in enumerate(phases.split(", "))
    }
    assert documented == {phase.name.lower(): f"`{state}`" for phase, state in SHOWN_AS.items()}


def test_the_table_of_landings_is_current():
    page = (DOCS / "landing-states.md").read_text()
    assert page == landing_reference.with_table(page), "run `make reference`"


def test_the_table_of_pull_requests_is_current():
    page = (DOCS / "pull-requests.md").read_text()
    assert page == pull_request_reference.with_table(page), "run `make reference`"


def test_the_table_of_capabilities_is_current():
    page = (DOCS / "harnesses.md").read_text()
    assert page == with_capabilities(page), "run `make reference`"


def test_every_tool_that_is_declared_has_its_verb():
    assert {verb.tool for verb in all_verbs() if verb.tool} == set(tools.BY_NAME.values())


def test_every_outcome_and_listed_event_is_documented():
    page = (DOCS / "commands.md").read_text()
    kinds = [kind for kind in EventKind if shelf_of(kind) is not Shelf.NEWS and not kind.startswith("launch.")]
    assert [name for name in (*Outcome, *kinds) if f"`{name}`" not in page] == []


def test_every_command_and_error_code_is_documented():
    page = (DOCS / "commands.md").read_text()
    usages = [f"{usage} " for usage in named_in_first_cells(page)]
    assert [name for name in all_commands() if not any(usage.startswith(f"{name} ") for usage in usages)] == []
    assert sorted(named_in_first_cells(page.partition("| error code |")[2])) == sorted(Code)


def test_help_lists_every_command_once():
    commands = {name.partition(" ")[0] for name in all_commands()}
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(commands)


def test_the_config_page_has_a_row_for_each_key_and_for_no_other():
    top, *sections = re.split(r"^## `(\w+)`", (DOCS / "config.md").read_text(), flags=re.MULTILINE)
    documented = named_in_first_cells(top)
    for name, text in zip(sections[::2], sections[1::2], strict=True):
        documented += [f"{name}.{key}" for key in named_in_first_cells(text)]
    assert sorted(documented) == sorted(keys_of(config.Config))


def test_every_link_leads_to_a_file_and_a_heading_and_the_readme_lists_every_page():
    pages = [readme := DOCS.parent / "README.md", *DOCS.glob("*.md")]
    broken = []
    for page in pages:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
    assert [page.name for page in pages[1:] if f"(docs/{page.name})" not in readme.read_text()] == []
