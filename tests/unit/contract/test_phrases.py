import pytest

from launcher.contract.phrases import dollars, some_of


@pytest.mark.parametrize(("names", "text"), [("", ""), ("ab", "a, b"), ("abcd", "a, b and 2 more")])
def test_a_long_list_is_cut_and_counted(names, text):
    assert some_of(list(names), 2) == text


@pytest.mark.parametrize(("amount", "text"), [(0, "$0.00"), (0.001, "<$0.01"), (2.5, "$2.50"), (12345, "$12345.00")])
def test_an_amount_is_shown_to_the_cent(amount, text):
    assert dollars(amount) == text
