"""Markdown lists of tasks, as people write them."""

import pytest

from launcher.contract.refusal import Refusal
from launcher.contract.tasks import Task, TaskState
from launcher.features.tasks.markdown import read_list

PLAN = """\ufeff---
tags:
- no task
---
# Plan

Some prose.

* [ ] **T-7:** Add search (after login, T-1 and #3)
\tUse the index.

\t- a nested point
* [x] login: Add login
* * *
<!--
- hidden
-->
```
- code
```
1. Bug: clean up (after the release)
2) Bug: UTF-8 in names
   (After 1)

More prose.
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_plan_with_prose_around_it(newline):
    drafts = read_list(PLAN.replace("\n", newline), [Task("T-1", TaskState.OPEN, "Old")])
    assert [tuple(vars(draft).values()) for draft in drafts] == [
        ("T-7", "Add search", "Use the index.\n\n- a nested point", ["login", "T-1", "#3"], False, 9),
        ("login", "Add login", "", [], True, 13),
        ("T-2", "Bug: clean up (after the release)", "", [], False, 21),
        ("T-3", "Bug: UTF-8 in names", "", ["T-2"], False, 22),
    ]


@pytest.mark.parametrize("item", ["A-1: Go", "`A-1`: Go", "**A-1: Go**", "[A-1] Go", "A-1 — Go", "A-1:\xa0Go  "])
def test_ways_to_write_a_reference(item):
    assert [(draft.ref, draft.title) for draft in read_list(f"- {item}", [])] == [("A-1", "Go")]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Only prose", "no list"),
        ("- a\n\x1b[31m- b", "Line 2: Remove the control"),
        ("- a\n-b", "Line 2: .* space"),
        ("- a\n```\n- b", "Line 2: .* ```"),
        ("1. a\n1. b\n1. c (after 1)", "Line 3: Several"),
        ("- a (after T-1 is done)", "Line 1: Name only"),
        ("- a\n- Old", "Line 2: T-1 has this title"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line(text, problem):
    with pytest.raises(Refusal, match=problem):
        read_list(text, [Task("T-1", TaskState.OPEN, "Old")])


def test_a_line_that_no_task_could_hold_is_refused():
    with pytest.raises(Refusal, match="Line 2: A line may have 65,536 characters"):
        read_list(f"- A task\n{'`' * 80_000} `", [])
