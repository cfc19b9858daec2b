"""Reads tasks from Markdown, as people and planning tools write it. No I/O.

A list is UTF-8. If one item is refused, the error names its line and no task is added.

- An item begins with `-`, `*`, `+`, `1.` or `1)`. In a file with checkboxes, only an item with a checkbox is a task,
  and one beside those that has a reference. Paragraphs, tables, code blocks and comments are ignored.
- `REF: title` gives its reference. An item without one gets that of the project's task with the same title, or else the
  next free `T-N`. A word that labels several items, such as `Bug:`, stays in their titles.
- Indented text is its body, nested items too. A title that is too long is cut, and stands whole in the body.
- `(after T-1, T-2)` or `(depends on T-1..T-4)` gives its order, and so does a line that begins with `Depends on:`,
  `Dependencies:` or `Blocked by:`. In a numbered list, `(after 2)` is item 2.
- `Accept: LINE` is an acceptance line. The word may be a bullet or bold, and the line may be in backticks. A bare
  `Accept:` takes its lines from the bullets or the code block that follow.

Marks and headings say what is open. A heading covers its subheadings, a line such as `**Done**` counts as one, and only
English ones are understood.

- `[ ]`, `[/]` and `[~]` are open. An item with `[x]`, ✅ or `(done)` is added as closed. One with another mark, or that
  is struck through, is ignored. A legend such as `[~] = dropped` overrides what a mark means.
- Items under Done, Shipped and the like are added as closed, unless a heading such as Remaining opens them again.
- Items under Non-goals, Out of scope, Deferred and the like are ignored, and so are plain bullets under Notes.

A list is a plan if most of its items have one of these forms. A plan is worked from top to bottom, except where a task
names its dependencies or says `Depends on: none`.

- Spec Kit writes `- [ ] T001 [P] [US1] Title`. Tasks with `[P]` that stand together run side by side.
- Kiro and OpenSpec write `- [ ] 2.1 Title`. Task 2 comes after its subtasks if it has text of its own, and is ignored
  if not. In Kiro's files `[-]` is open, and an optional task, `- [ ]*`, is ignored.
- `- Task 1: Title`, or a heading `## Task 1: Title`, has the reference `Task-1`. All under the heading is its body.
"""
