"""Takes the `Accept:` lines out of the body of a listed task."""

import re

from launcher.features.tasks.markdown.outline import FENCE, ITEM, Line, refusal

_ACCEPT = re.compile(r"(?P<mark>\*{0,2}|_{1,2}|`)accept(?:(?P<closed>(?P=mark):|:(?P=mark))|:)", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"`?(?:(?:application|text|image|audio|video|multipart)/[\w.+*-]+|\*/\*)(?:[,;`]|$)")
_GOES_ON = ("\\", "&&", "|")
_NEEDS_NEXT_LINE = re.compile(
    r"(?:^|;\s?)(?:then|do)$|\s\{$|^case\s.*\sin$|<<-?\s?['\"]?[A-Z]|^(?:cd|export|source|\.)\s[^;&|]*$"
)


def accept_text(line: Line) -> str | None:
    """What follows `Accept:`, if the line starts with that and is not about the HTTP header."""
    words = _without_marker(line)
    found = _ACCEPT.match(words)
    if line.is_code or not found:
        return None
    text = words[found.end() :]
    if not found["closed"]:
        text = text.removesuffix(found["mark"])
    return None if _MEDIA_TYPE.match(text.strip()) else text.strip()


def take_accept(lines: list[Line]) -> tuple[list[str], list[Line]]:
    """Returns the shell lines, and what is left of the body."""
    commands: list[str] = []
    rest: list[Line] = []
    place = 0
    while place < len(lines):
        text = accept_text(lines[place])
        if text is None:
            rest.append(lines[place])
            place += 1
        elif text:
            command, place = _command(lines, place, text)
            commands.append(command)
        else:
            block, end = _block(lines, place)
            if not block:
                raise refusal(lines[place].number, "`Accept:` is empty. Put a shell line after it, or remove it.")
            commands += block
            place = end
    return commands, rest


def _block(lines: list[Line], start: int) -> tuple[list[str], int]:
    """The commands in the fenced block or the bullets that follow a bare `Accept:`, and where they end."""
    label = lines[start]
    place = _skip_gap(lines, start + 1)
    if place < len(lines) and lines[place].is_code:
        return _fenced(lines, place)
    commands = []
    indent = label.indent + bool(ITEM.match(label.words))
    end = place
    while place < len(lines) and lines[place].indent >= indent and ITEM.match(lines[place].words):
        indent = lines[place].indent
        command, end = _command(lines, place, accept_text(lines[place]) or _without_marker(lines[place]))
        commands.append(command)
        place = _skip_gap(lines, end)
    return list(filter(None, commands)), end


def _fenced(lines: list[Line], start: int) -> tuple[list[str], int]:
    commands = []
    place = start + 1
    while place < len(lines) and not FENCE.match(lines[place].words):
        line = lines[place]
        if not line.words or line.words.startswith("#"):
            place += 1
            continue
        command, place = _command(lines, place, line.words)
        if _NEEDS_NEXT_LINE.search(command):
            raise refusal(line.number, "Each line of `Accept:` runs alone. Join this one with those that need it.")
        commands.append(command)
    return commands, place + 1


def _command(lines: list[Line], place: int, text: str) -> tuple[str, int]:
    """The command that starts with this text at this place, and where it ends."""
    first, parts = lines[place], [text]
    place += 1
    following = lines[place] if place < len(lines) else None
    while parts[-1].endswith(_GOES_ON):
        if not following or not following.words or FENCE.match(following.words):
            raise refusal(first.number, "This `Accept:` line breaks off. Finish it.")
        parts[-1] = parts[-1][:-1] if parts[-1].endswith("\\") else parts[-1] + " "
        parts.append(following.words)
        place += 1
        following = lines[place] if place < len(lines) else None
    is_wrapped = following and following.words and following.indent > first.indent and following.node is first.node
    if is_wrapped and not first.is_code and not text.endswith("`"):
        raise refusal(first.number, "This `Accept:` seems to go on in the next line. Join them, or end it with \\.")
    command = "".join(parts)
    return (command if first.is_code else _unquoted(command, first)).removeprefix("$ "), place


def _unquoted(text: str, line: Line) -> str:
    """The shell would run what stands in backticks, and then run its output."""
    quote = text[: len(text) - len(text.lstrip("`"))]
    if not quote:
        return text
    command, closed, rest = text[len(quote) :].partition(quote)
    if not (closed and command.strip()) or rest not in ("", "."):
        raise refusal(line.number, "`Accept:` takes one shell line. Put all of it in backticks, and nothing after it.")
    return command.strip()


def _without_marker(line: Line) -> str:
    marker = ITEM.match(line.words)
    return line.words[marker.end() :] if marker else line.words


def _skip_gap(lines: list[Line], place: int) -> int:
    while place < len(lines) and not lines[place].words:
        place += 1
    return place
