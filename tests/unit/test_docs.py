import json
import re

import pytest

from launcher.cli.command import GROUPS, all_commands
from launcher.config.load import load_settings
from launcher.contract import tools
from reference.api import all_verbs
from reference.config import all_keys
from reference.pages import FOLDER, all_pages
from reference.views import VIEWS
from tests.support.checkout import CHECKOUT

README = CHECKOUT / "README.md"
WRITTEN = [README, *sorted((CHECKOUT / "docs").glob("*.md"))]
each_written_page = pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)


def test_the_reference_is_current():
    assert {page.name: page.read_text() for page in FOLDER.iterdir()} == all_pages(), "run `make reference`"


def test_every_key_of_the_config_says_what_it_means():
    assert [key.name for key in all_keys() if not key.note] == []


def test_every_command_prints_a_view_that_exists():
    named = {
        name for command in all_commands().values() for name in re.findall(r"(?<!\. )\b[A-Z]\w+", command.prints or "")
    }
    assert named - VIEWS.keys() == set()


def test_every_notification_is_in_the_reference():
    source = "".join(path.read_text() for path in (CHECKOUT / "launcher").rglob("*.py"))
    sent = set(re.findall(r'(?:\.notify|\._show)\("(\w+)"', source))
    assert (
        "text" in sent and [name for name in sent if f"`{name}`" not in all_pages()["api.md"].partition("## ")[0]] == []
    )


def test_every_tool_that_is_declared_has_its_verb():
    assert {verb.tool for verb in all_verbs() if verb.tool} == set(tools.BY_NAME.values())


def test_help_lists_every_command_once():
    commands = {name.partition(" ")[0] for name in all_commands()}
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(commands)


def test_help_has_none_of_the_words_that_only_the_code_knows():
    words = re.findall(
        r"\b(?:mirror|ledger|slot|wish|shift|runner|instance|its run)\b",
        all_pages()["commands.md"].replace("#shift", ""),
    )
    assert words == []


@each_written_page
def test_every_command_and_option_in_the_manual_exists(page):
    commands, wrong = all_commands(), []
    for name, rest in re.findall(
        r"(?:^|`|\$ |&& )mosaic ((?:fleet )?[a-z]+)([^`&\n]*)", page.read_text(), re.MULTILINE
    ):
        known = {option for each in commands[name].arguments for option in each.names} | {"--help"}
        wrong += [
            (name, option) for option in re.findall(r" (--[a-z-]+)", rest.partition(" -- ")[0]) if option not in known
        ]
    assert wrong == []


@each_written_page
def test_every_config_in_the_manual_loads_without_a_warning(page, tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/CLAUDE.md").touch()
    for text in re.findall(r"```json\n(.*?)```", page.read_text(), re.DOTALL):
        (path := tmp_path / "config.json").write_text(json.dumps(json.loads(text)).replace("~", str(tmp_path)))
        assert load_settings(path, {}).warnings == []


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (*WRITTEN, *FOLDER.iterdir(), CHECKOUT / "CHANGELOG.md"):
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    pages = (page.relative_to(CHECKOUT) for page in (CHECKOUT / "docs").rglob("*.md"))
    assert [page for page in pages if f"({page})" not in README.read_text()] == []
