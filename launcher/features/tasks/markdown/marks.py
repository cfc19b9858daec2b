"""Says what a heading, a checkbox or a mark in a title means for an item."""

import re
from collections.abc import Mapping
from enum import Enum

from launcher.features.tasks.markdown.outline import Node


class Mark(Enum):
    """The value is the reason that an ignored item is given."""

    OPEN = "It is open."
    DONE = "It is done."
    UNWANTED = "Its heading says that it is not to be done."
    PUT_OFF = "Its heading puts it off."
    NO_WORK = "Its heading says that it is no work."
    NOTE = "It is a note."
    NO_BOX = "It has no checkbox, and other items have one."
    UNTICKED = "It is not ticked, but stands under something that is done."
    STRUCK = "It is struck through."
    CANCELLED = "It is marked as cancelled."
    UNKNOWN_BOX = "Its checkbox is neither open nor ticked."
    OPTIONAL = "It is optional. Remove the * to add it."
    GROUP = "It only groups the tasks under it."
    UNNUMBERED = "It stands apart from the numbered tasks of the plan."
    EMPTY = "It is empty."

    @property
    def is_task(self) -> bool:
        return self in (Mark.OPEN, Mark.DONE)


_THINGS = r"(?:tasks?|items?|features?|work|bugs?|issues?|milestones?|phases?|todos?|ideas?)"
_STAGE = r"(?:(?:phase|milestone|sprint|stage|tier|version|release) \S+|v?\d\S*)"
_DONE = r"(?:done|shipped|completed|finished|released|implemented|resolved|delivered|fixed|closed|archived|landed)"
# A pattern matches a whole part of a heading, so "Mark as done" means nothing. The first that matches decides.
_HEADINGS = {
    Mark.UNWANTED: (
        r"(?:explicit(?:ly)? |deliberately |currently )?(?:(?:non|anti) ?goals?|out of scope|not in scope|no gos?)\b.*"
        r"|(?:(?:what|things) )?(?:we |i )?(?:are |were |am |is )?"
        r"(?:(?:wont|will not) ?(?:be|do|fix|have|build|implement|add|support)|not (?:doing|building|planned))\b.*"
        r"|not (?:goals?|a goal|to do|needed(?: now)?|included|on the roadmap|in this \w+)"
        rf"|(?:rejected|declined|dropped|cancell?ed|abandoned|discarded|obsolete|superseded|excluded)(?: {_THINGS})?"
    ),
    Mark.PUT_OFF: (
        rf"(?:deferred|postponed|parked)(?: to .*|(?: \w+)? {_THINGS})?|on hold|icebox|parking lot|someday|not now"
    ),
    Mark.NO_WORK: (
        r"definition of (?:done|ready)|done (?:when|means)|(?:acceptance|success|exit|done|completion) criteria"
        r"|(?:status )?legend|status key|task format"
    ),
    Mark.OPEN: (
        rf"(?:to ?do|open|remaining|pending|planned|upcoming|outstanding|unfinished|known)(?: {_THINGS})?"
        rf"|(?:not|not yet|to be|partly|partially|almost) (?:{_DONE}|complete|started)(?: yet)?|still .*"
        r"|in progress|next(?: up| steps)?|up next|backlog|follow ups?|user story \d.*"
    ),
    Mark.DONE: (
        rf"(?:(?:already|recently|all|whats|what is|what we|what weve|what was|{_THINGS}|{_STAGE}) ){{0,3}}"
        rf"(?:complete|{_DONE}"
        rf"(?: (?:{_THINGS}|already|recently|so far|today|(?:in|on|this|last|since) .*|v?\d.*)){{0,3}})"
        r"|archive|change ?log|(?:release|version) history|what works(?: today| now)?"
    ),
    Mark.NOTE: r"notes?|see also|references|links|(?:table of )?contents|(?:how to )?contribut(?:e|ing)|principles",
}
_PATTERNS = {mark: re.compile(pattern) for mark, pattern in _HEADINGS.items()}
_PARTLY = re.compile(r"\b(?:\d\d?\s?%|(\d+)/(?!\1\b)\d+)\s+(?:done|complete)", re.IGNORECASE)
_TICK = "[✅✔✓☑]\ufe0f?"
_TICKED_HEADING = re.compile(rf"{_TICK}[*\s]*$|^{_TICK}\s*{_STAGE}|\[x\]", re.IGNORECASE)
_DONE_TITLE = re.compile(rf"^{_TICK}|{_TICK}$|^[*\[]{{0,2}}DONE\b|[(\[](?i:done|shipped|completed)[)\]][.*]{{0,3}}$")
_CANCELLED_TITLE = re.compile(r"^[❌🚫]|[(\[](?:cancell?ed|dropped|won.?t ?(?:do|fix))[)\]][.*]{0,3}$", re.IGNORECASE)
_STRUCK = re.compile(r"[*_]{0,2}(?:~~|<(?:s|del|strike)>)")
_LEGEND = re.compile(
    r"\[([-~/?!>])\][`*\s=:|\u2013—-]{1,9}(?:(?P<open>in.progress|partial|started|doing|wip|blocked)"
    r"|cancel|dropped|skipped|declined|won.?t|obsolete|n/a|not applicable|deferred)\w*(?! +\w)",
    re.IGNORECASE,
)


def read_boxes(text: str) -> dict[str, Mark]:
    """What each kind of checkbox means in this text, which may have a legend."""
    is_kiro = "_Requirements:" in text  # Kiro writes `[-]` for a task that is in progress.
    boxes = {"": Mark.OPEN, "/": Mark.OPEN, "~": Mark.OPEN, "-": Mark.OPEN if is_kiro else Mark.CANCELLED}
    legend = {found[1]: Mark.OPEN if found["open"] else Mark.CANCELLED for found in _LEGEND.finditer(text)}
    return boxes | dict.fromkeys("x✓✔✅", Mark.DONE) | legend


def section_mark(node: Node, outer: Mark) -> Mark:
    """The mark of what stands under a heading, or under a bullet that serves as one."""
    if not outer.is_task and outer is not Mark.NOTE:
        return outer
    if _STRUCK.match(node.text):
        return Mark.STRUCK
    heading = node.text[:200]
    if _PARTLY.search(heading):
        return Mark.OPEN
    parts = re.split(r"[:(),|/&\[\]\u2013—]|\s-\s", re.sub(r"['\u2019]|^[\W_]*\d+[.)]\s", "", heading.lower()))
    parts = [" ".join(re.findall(r"[^\W_]+(?:\.\w+)*", part)) for part in parts]
    if not node.level and sum(map(bool, parts)) > 1:
        return outer  # A bullet such as "Add two states: done, archived" is work.
    mark = next((mark for mark, pattern in _PATTERNS.items() if any(map(pattern.fullmatch, parts))), None)
    if mark is Mark.NOTE and node.level < 2:
        return outer  # A file that is called "Notes" may well be a list of tasks.
    return mark or (Mark.DONE if _TICKED_HEADING.search(heading) else outer)


def item_mark(node: Node, title: str, section: Mark, boxes: Mapping[str, Mark]) -> Mark:
    if not section.is_task and (section is not Mark.NOTE or node.box is None):
        return section
    box = None if node.box is None else boxes.get(node.box, Mark.UNKNOWN_BOX)
    if box and box is not Mark.OPEN:
        return box
    if _STRUCK.match(node.text) or _STRUCK.match(title):
        return Mark.STRUCK
    if _CANCELLED_TITLE.search(node.text):
        return Mark.CANCELLED
    if section is Mark.DONE:
        return Mark.UNTICKED if box else Mark.DONE
    if not box and _DONE_TITLE.search(node.text):
        return Mark.DONE
    return Mark.OPTIONAL if node.is_optional else Mark.OPEN
