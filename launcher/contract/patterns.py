"""Patterns that text must match, each with the words in which an error says what was expected."""

from msgspec import Meta

_WORDS: dict[str, str] = {}


def matching(pattern: str, words: str, max_length: int | None = None) -> Meta:
    _WORDS[pattern] = words
    return Meta(pattern=pattern, max_length=max_length)


def in_words(error: Exception) -> str:
    """Return msgspec's message, with the words for a pattern in its place."""
    message = str(error)
    for pattern, words in _WORDS.items():
        message = message.replace(f"`str` matching regex {pattern!r}", words)
    return message
