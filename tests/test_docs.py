from pathlib import Path

import msgspec

import launcher.cli
from launcher.config import settings as config
from launcher.contract.refusal import Code
from launcher.verbs.reference import with_reference

DOCS = Path(__file__).resolve().parents[1] / "docs"


def test_the_verb_table_is_current():
    page = (DOCS / "api.md").read_text()
    assert page == with_reference(page), "run `make reference`"


def test_every_command_and_error_code_is_documented():
    page = (DOCS / "commands.md").read_text()
    assert [name for name in (*launcher.cli.COMMANDS, *Code) if f"`{name}" not in page] == []


def test_every_config_key_is_documented():
    page = (DOCS / "config.md").read_text()
    keys = [field.encode_name for kind in config.Section.__subclasses__() for field in msgspec.structs.fields(kind)]
    assert [key for key in keys if key not in page] == []
