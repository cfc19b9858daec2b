import shlex
from typing import get_args

import pytest

from launcher.cli.command import all_commands
from launcher.client.display.needs import commands_for
from launcher.contract.views import NeedKind


@pytest.mark.parametrize("kind", get_args(NeedKind))
@pytest.mark.parametrize("task", [None, "#12", "it's"])
def test_each_choice_is_a_command_that_a_shell_would_pass_on_whole(kind, task):
    need = {"kind": kind, "project": "app", "thread": "t", "task": task, "host": "a.org", "command": "mosaic needs"}
    choices = [shlex.split(line, comments=True) for line in commands_for(need)]
    assert ["mosaic", "needs"] in choices
    for _, name, *words in choices:
        options = {option for argument in all_commands()[name].arguments for option in argument.names}
        assert {word for word in words if word.startswith("--")} <= options
        assert name != "task" or (words[:2] == ["close", task] and (task != "#12" or kind == "reverted"))
