"""Markdown lists of tasks, as people write them."""

import pytest

from launcher.contract.refusal import Refusal
from launcher.features.tasks.markdown.read import Ignored, read_list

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
1. [ ] Bug: clean up (after the release)
2) [ ] Bug: UTF-8 in names
   (After 1)

More prose.
"""


def tasks(text):
    return read_list(text, [], {})[0]


def order(text):
    return {draft.ref: " ".join(draft.after) for draft in tasks(text)}


def state(text):
    """What becomes of the item that has the word "it"."""
    found = [draft for draft in tasks(text) if "it" in draft.title.split()]
    return ("done" if found[-1].done else "open") if found else "ignored"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_plan_with_prose_around_it(newline):
    drafts, _ = read_list(PLAN.replace("\n", newline), ["T-1"], {})
    assert [(draft.ref, draft.title, draft.body, draft.after, draft.done, draft.line) for draft in drafts] == [
        ("T-7", "Add search", "Use the index.\n\n- a nested point", ["login", "T-1", "#3"], False, 9),
        ("login", "Add login", "", [], True, 13),
        ("T-2", "Bug: clean up (after the release)", "", [], False, 21),
        ("T-3", "Bug: UTF-8 in names", "", ["T-2"], False, 22),
    ]


@pytest.mark.parametrize("item", ["A-1: Go", "`A-1`: Go", "**A-1: Go**", "[A-1] Go", "A-1 — Go", "A-1:\xa0Go  "])
def test_ways_to_write_a_reference(item):
    assert [(draft.ref, draft.title) for draft in tasks(f"- {item}")] == [("A-1", "Go")]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Only prose", "no list"),
        ("- a\n\x1b[31m- b", "Line 2: Remove the control"),
        ("- a\n-b", "Line 2: .* space"),
        ("- a\n```\n- b", "Line 2: .* ```"),
        ("1. a\n1. b\n1. c (after 1)", "Line 3: Several"),
        ("- a (after T-1 is done)", "Line 1: Name only"),
        ("- a\n  Accept:\n- b", "Line 2: `Accept:` is empty"),
        ("- a\n  - Accept:\n  - a note", "Line 2: `Accept:` is empty"),
        ("- a\n  Accept: `make` passes", "Line 2: .* one shell line"),
        ("- a\n  Accept: make &&", "Line 2: .* breaks off"),
        ("- a\n  - Accept: pytest one\n    two", "Line 2: .* go on"),
        ("- a\n  Accept:\n  ```\n  cd web\n  make\n  ```", "Line 4: .* runs alone"),
        ("- a\n\nAccept: make", "Line 3: .* no task"),
        ("- a\n- Accept: make", "Line 2: .* no task"),
        ("- group\n  Accept: make\n  - [ ] a", "Line 2: .* no task"),
        ("- [-] A-1: a\n- [ ] b (after A-1)", "Line 2: .* A-1, which is no task. .* cancelled"),
        pytest.param("- a\n" * 1001, "Line 1001: .* 1000 tasks", id="too many tasks"),
        pytest.param("1. a\n" + "- b\n" * 100 + "2. c\n- d (after 1-2)", "Line 103: .* 100 others", id="wide range"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line(text, problem):
    with pytest.raises(Refusal, match=problem):
        tasks(text)


def test_a_line_that_no_task_could_hold_is_refused():
    with pytest.raises(Refusal, match="Line 2: A line may have 65,536 characters"):
        tasks(f"- A task\n{'`' * 80_000} `")


def test_only_the_first_item_with_a_known_title_gets_its_reference():
    drafts, _ = read_list("- Old\n- Old", ["T-4"], {"Old": "T-4"})
    assert [draft.ref for draft in drafts] == ["T-4", "T-5"]


def test_a_known_title_does_not_take_the_reference_that_another_item_carries():
    drafts, _ = read_list("- Old\n- T-4: New", ["T-4"], {"Old": "T-4"})
    assert [draft.ref for draft in drafts] == ["T-5", "T-4"]


@pytest.mark.parametrize("title", ["#12: Go", "Watch:", "2.0 release notes", "UTF-8 in names", "3 more tests"])
def test_what_only_looks_like_a_reference_stays_in_the_title(title):
    first, _ = tasks(f"- [ ] {title}\n- [ ] Other")
    assert (first.ref, first.title) == ("T-1", title)


def test_a_long_title_stands_whole_in_the_body():
    (draft,) = tasks("- " + "word " * 200)
    assert (len(draft.title), draft.body) == (500, "word " * 199 + "word")


@pytest.mark.parametrize(
    ("body", "accept"),
    [
        ("Accept: make test", ["make test"]),
        ("- **Accept:** `make test`", ["make test"]),
        ("- **Accept**: make test", ["make test"]),
        ("**Accept: make test**", ["make test"]),
        ("`Accept: make test`", ["make test"]),
        ("Accept:\xa0ls *_a_* | grep 'x  y\tz' **", ["ls *_a_* | grep 'x  y\tz' **"]),
        ("Accept: ``test `id -u` = 0``", ["test `id -u` = 0"]),
        ("Accept: echo (after A-1)", ["echo (after A-1)"]),
        ("Accept: one\nAccept: two", ["one", "two"]),
        ("Accept: one \\\n  two &&\n  three", ["one two && three"]),
        ("Accept:\n- `one`\n- two", ["one", "two"]),
        ("- Accept:\n  - one\n\n  - two", ["one", "two"]),
        ("Accept:\n\n```sh\n# Why.\n$ one\ntwo \\\n  -v\n```", ["one", "two -v"]),
    ],
)
def test_acceptance_lines_leave_the_body(body, accept):
    (draft,) = tasks(f"- Go\nText.\n{body}".replace("\n", "\n  "))
    assert (draft.accept, draft.body) == (accept, "Text.")


@pytest.mark.parametrize(
    "body",
    ["Acceptance criteria:\n- fast", "Acceptance: it works", "```\nAccept: x\n```", "Accept: application/json"],
)
def test_what_is_no_shell_line_stays_in_the_body(body):
    (draft,) = tasks(f"- Go\n{body}".replace("\n", "\n  "))
    assert (draft.accept, draft.body) == ([], body)


@pytest.mark.parametrize(
    ("above", "expected"),
    [
        ("## Shipped", "done"),
        ("## ✅ Done in v1.2", "done"),
        ("## Phase 1: Basics (complete)", "done"),
        ("## Phase 1 ✅", "done"),
        ("Completed\n---", "done"),
        ("**Done**", "done"),
        ("- other\nDone:", "done"),
        ("## Done\n### Parser", "done"),
        ("## Done\n### Remaining", "open"),
        ("## Done\n## Parser", "open"),
        ("Done:\n- other\n\nProse.\n", "open"),
        ("<details><summary>Done</summary>\n\n- other\n</details>\n", "open"),
        ("## Not done", "open"),
        ("## Phase 2 (80% complete)", "open"),
        ("## Phase 2 (3/5 done)", "open"),
        ("## Mark as done", "open"),
        ("# ✅ Checklist", "open"),
        ("# Notes", "open"),
        ("## Notes", "ignored"),
        ("## Definition of done", "ignored"),
        ("## 4. Non-goals", "ignored"),
        ("## Won\u2019t do", "ignored"),
        ("## Out of scope\n### Next", "ignored"),
        ("## Deferred", "ignored"),
    ],
)
def test_a_heading_says_what_an_item_is(above, expected):
    assert state(f"{above}\n- do it") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- [/] do it", "open"),
        ("- [~] do it", "open"),
        ("- [\xa0] do it", "open"),
        ("- [-] do it", "ignored"),
        ("- [?] do it", "ignored"),
        ("`[~]` = dropped\n\n- [~] do it", "ignored"),
        ("- [-] 1. do it\n  - _Requirements: 1.1_", "open"),
        ("- [ ]* 1. do it", "ignored"),
        ("- [ ]\\* 1. do it", "ignored"),
        ("- [x]* 1. do it", "done"),
        ("- [ ] ~~do it now~~ too slow", "ignored"),
        ("- A-1: ~~do it now~~", "ignored"),
        ("- [ ] do it ~~now~~", "open"),
        ("- ✅ do it", "done"),
        ("- do it (done)", "done"),
        ("- do it now: done, archived\n  - soon", "open"),
        ("- do it\n- [ ] other", "ignored"),
        ("- Parser\n  - [ ] do it", "open"),
        ("- Non-goals\n  - [ ] do it", "ignored"),
        ("## Non-goals\n- [ ] do it", "ignored"),
        ("## Notes\n- [ ] do it", "open"),
        ("## Done\n- [ ] do it", "ignored"),
        ("- [ ] ~~1. other~~\n  - [ ] 1.1 do it", "ignored"),
        ("## Task 1: do it\n- [x] one\n- [x] two", "done"),
        ("## Task 1: do it\n- [x] one\n- [ ] two", "open"),
        ("## Task 1: do it\n**Status**: Done", "done"),
        ("- do it\n## Task 1: other", "ignored"),
        ("- [ ] T001 a\n- [ ] T002 b\n## Checks\n- [ ] do it", "ignored"),
        ("- [ ] T001 a\n- [ ] T002 b\n- [ ] do it", "open"),
    ],
)
def test_marks_say_what_an_item_is(text, expected):
    assert state(text) == expected


def test_each_item_that_is_no_task_is_reported():
    _, ignored = read_list("- plain\n  - inner\n- [x] closed\n  - [ ] left\n- [ ] open\n  - [ ] step", [], {})
    assert ignored == [
        Ignored(1, "plain", "It has no checkbox, and other items have one."),
        Ignored(2, "inner", "It belongs to line 1, which is no task."),
        Ignored(4, "left", "It is not ticked, but stands under something that is done."),
    ]


def test_a_task_names_its_group():
    assert [draft.body for draft in tasks("- Parser\n  - [ ] Add tests")] == ["Part of: Parser"]


def test_a_heading_that_is_a_task_has_its_steps_as_its_body():
    first, _ = tasks("## Task 1: Parse\n- [ ] Test\n### Files\na.py\n\nAccept: make\n## Task 2: Print")
    assert (first.title, first.body, first.accept) == ("Parse", "- [ ] Test\n### Files\na.py", ["make"])


SPEC_KIT = """\
## Phase 1: Setup
- [ ] T001 Start
- [ ] T002 [P] Lint
- [ ] T003 [P] Format
## Phase 2: User Story 1 - Done items
- [ ] T004 [P] [US1] Model
- [ ] T005 [P] [US1] View
- [ ] T006 [P] [US1] Form (depends on T004 for the fields)
- [ ] T007 [US1] Route (depends on T001-T005)
  - [ ] a step
## Notes
- [P] marks what may run side by side
"""


@pytest.mark.parametrize(
    "saved",
    [SPEC_KIT, "\ufeff" + SPEC_KIT.replace("\n", " \r\n"), SPEC_KIT.replace("  ", "\t"), SPEC_KIT.replace(" ", "\xa0")],
    ids=["plain", "windows", "tabs", "no-break spaces"],
)
def test_spec_kit_runs_only_parallel_tasks_side_by_side(saved):
    assert list(order(saved).values()) == ["", "T001", "T001", "T002 T003", "T002 T003", "T004", "T005 T006"]


def test_spec_kit_titles_keep_their_story():
    assert tasks(SPEC_KIT)[3].title == "[US1] Model"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## 1. A\n- [ ] 1.1 a\n- [ ] 1.2 b\n## 2. B\n- [ ] 2.1 c", {"1.1": "", "1.2": "1.1", "2.1": "1.2"}),
        ("- [ ] 1. a\n  - [ ] 1.1 b\n  - [ ]* 1.2 c\n- [ ] 2. d", {"1.1": "", "2": "1.1"}),
        ("- [ ] 1. a\n  - text\n- [ ] 1.1 b\n- [ ] 2. c", {"1": "1.1", "1.1": "", "2": "1"}),
        ("- [ ] 1. a\n  - [ ] 1.1 b\n  - [ ] 1.2 c\n- [ ] 2. d (after 1)", {"1.1": "", "1.2": "1.1", "2": "1.2"}),
        ("- [ ] 1. a\n- [x] 2. b\n- [ ] 3. c", {"1": "", "2": "", "3": "1"}),
        ("- [ ] 1. a\n- [ ] 2. b\n  Depends on: none\n- [ ] 3. c", {"1": "", "2": "", "3": "1 2"}),
        ("## A\n- [ ] 1. a\n## B\n- [ ] 1. b", {"T-1": "", "T-2": "T-1"}),
        ("- [ ] T001 a (depends on T002)\n- [ ] T002 b", {"T001": "T002", "T002": ""}),
        ("- [ ] T001 a\n- [ ] T002 b (depends on US1)", {"T001": "", "T002": "T001"}),
        ("- **Task 1:** a\n- Task 2 - b", {"Task-1": "", "Task-2": "Task-1"}),
        ("## Task 1: a\n## Task 2: b\n**Depends on**: Task 1", {"Task-1": "", "Task-2": "Task-1"}),
        ("## Task 1: a\n- [ ] 1.1 b\n- [ ] 1.2 c", {"1.1": "", "1.2": "1.1"}),
        ("1. [ ] a\n2. [ ] b", {"T-1": "", "T-2": ""}),
        ("- [ ] A: a\n- Later (after A)\n  - [ ] B: b", {"A": "", "B": "A"}),
    ],
)
def test_the_order_that_a_form_implies(text, expected):
    assert order(text) == expected


@pytest.mark.parametrize(
    ("body", "after"),
    [
        ("Depends on: A-1, A-2", "A-1 A-2"),
        ("- **Blocked by:** `A-1` (the schema) and #7", "A-1 #7"),
        ("_Dependencies: A-1 through A-3_", "A-1 A-2 A-3"),
        ("Dependencies:\n  - A-1\n  - Second", "A-1 A-2"),
        ("Size: S | Depends on: A-1 | Blocks: A-3", "A-1"),
        ("Depends on: none, unlike A-1", ""),
        ("Dependencies: Python 3, redis", ""),
        ("```\n  Depends on: A-1\n  ```", ""),
    ],
)
def test_a_line_in_the_body_gives_the_order(body, after):
    assert order(f"- A-1: First\n- A-2: Second\n- A-3: Third\n- B: Go\n  {body}")["B"] == after


def test_a_wide_plan_keeps_each_order_short():
    drafts = tasks("".join(f"- [ ] T{number:03} [P] Go\n" for number in range(1000)))
    assert max(len(draft.after) for draft in drafts) == 100
