import re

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
from launcher.supervisor.reference import all_verbs, with_reference
from tests.support.checkout import CHECKOUT

DOCS = CHECKOUT / "docs"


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
    assert [name for name in (*all_commands(), *Code) if f"`{name}" not in page] == []


def test_help_lists_every_command_once():
    commands = {name.partition(" ")[0] for name in all_commands()}
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(commands)


def test_every_config_key_is_documented():
    page = (DOCS / "config.md").read_text()
    keys = [field.encode_name for kind in config.Section.__subclasses__() for field in msgspec.structs.fields(kind)]
    assert [key for key in keys if key not in page] == []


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
