from typing import Annotated

import msgspec
import pytest

from launcher.contract.params import CommitId, Dollars, Key, Params
from launcher.contract.patterns import about_parameters


class Form(Params, frozen=True):
    key: Key
    budget: Dollars | None = None
    commit: CommitId | None = None
    after: Annotated[list[str], msgspec.Meta(max_length=1000)] = []  # noqa: RUF012


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"key": ""}, "The value of key has to be text of at least 1 character."),
        ({"key": "k", "budget": 1e10}, "The value of budget has to be a number of at most 1,000,000,000."),
        ({"key": "k", "budget": -1}, "The value of budget has to be a number of at least 0."),
        ({"key": "k", "budget": "5"}, "The value of budget has to be a number, not text."),
        ({"key": "k", "after": ["a"] * 1001}, "The value of after has to be a list of at most 1,000 items."),
        ({"key": "k", "after": [1]}, "The value of after[0] has to be text, not a whole number."),
        ({"key": "k", "commit": "x"}, "The value of commit has to be a commit's id of 7 to 64 lower-case hex digits."),
        ({}, "The parameter key is missing."),
        ({"key": "k", "colour": 1}, "There is no parameter colour."),
    ],
)
def test_a_wrong_parameter_is_refused_in_words(given, words):
    with pytest.raises(msgspec.ValidationError) as refused:
        msgspec.convert(given, Form)
    assert about_parameters(refused.value) == words
