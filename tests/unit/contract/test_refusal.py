import re

import pytest

from launcher.contract.refusal import Code, Refusal
from tests.support.checkout import CHECKOUT


@pytest.mark.parametrize("code", Code)
def test_each_code_comes_back_from_the_wire_as_its_own_class(code):
    refusal = Refusal.of(str(code), "No.")
    assert type(refusal) is not Refusal
    assert type(refusal).code is code


def test_a_code_of_a_newer_supervisor_is_kept():
    assert Refusal.of("out-of-tea", "No.").code == "out-of-tea"


def test_a_log_is_a_field_and_ends_the_whole_text():
    refusal = Refusal.of(Code.SETUP_FAILED, "It failed.", "boom")
    assert (refusal.message, refusal.log, str(refusal)) == ("It failed.", "boom", "It failed. Its log ends:\nboom")


def test_no_code_ignores_every_kind_of_refusal():
    sources = CHECKOUT.glob("launcher/**/*.py")
    assert [path.name for path in sources if re.search(r"suppress\([^)]*\bRefusal\b", path.read_text())] == []
