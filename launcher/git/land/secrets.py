"""Tells secrets from ordinary values: among those that an agent was given, and by their shape in any text. No I/O."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[=:][ \t]*("[^"\n]*"|'[^'\n]*'|[^\s"']+)""")
_SECRET_NAME = re.compile(r"(?i)(token|secret|pass(word|wd|phrase)?|pwd|credential|(api|secret|access).?key)s?[_\d]*$")
_DOUBTFUL_NAME = re.compile(r"(?i)(key|key_base|auth|salt)s?[_\d]*$")
"""Such as `SORT_KEY`. With one of these, only a long value with a digit counts."""
_INNER_PASSWORD = re.compile(
    r"://([^\s/:@]*):(?!\1@)([^\s/@]+)@"  # In a URL, unless it is the user's name.
    r"|[;?&\s](?:password|pwd)=([^\s;&\"']+)"  # In a connection string.
    r"|\blogin\s+\S+\s+password\s+(\S+)",  # In .netrc.
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")
_ORDINARY = re.compile(
    r"[a-z]{1,8}|[\d.]{1,9}|[/.~$<{].*|\w+://.*|x+"  # A short word, a number, a path, a template or an address.
    r"|(your|change|replace)[ _-].*|localhost|development|production|placeholder|undefined|postgresql",
    re.IGNORECASE,
)
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40,}")
_SHORTEST, _SHORTEST_IN_DOUBT = 6, 12
_LONGEST_SHAPE = 1200
_PIECE = 8000
"""Some patterns take quadratic time, so each sees only so many characters at once."""


@dataclass(frozen=True)
class Secret:
    value: str
    what: str
    """How a message names it."""


def secrets_in_variable(name: str, value: str, place: str) -> Iterator[Secret]:
    """Its value if the name says so, a password within it, and any part that looks random."""
    found = [*_passwords(name, value), *_random_words(value)]
    return (Secret(each, f"the value of {name} {place}") for each in found)


def secrets_in_file(text: str, file: str, *, holds_settings: bool) -> Iterator[Secret]:
    """Only in a file of settings does it count that a value looks random. Elsewhere that is most likely a checksum."""
    for name, written in _ASSIGNMENT.findall(text):
        value = written[1:-1] if written[0] in "\"'" else written
        if holds_settings:
            yield from secrets_in_variable(name, value, f"in {file}")
        else:
            yield from (Secret(each, f"the value of {name} in {file}") for each in _passwords(name, value))
    values = _passwords("", text)
    values += _random_words(text) if holds_settings else ()
    yield from (Secret(value, f"a value from {file}") for value in values)


def credentials_in(text: str) -> Iterator[Secret]:
    """Those of a well-known shape."""
    text = f" {text}"
    for start in range(1, len(text), _PIECE):
        piece = text[start - 1 : start + _PIECE + _LONGEST_SHAPE]
        for kind, pattern in _shapes():
            for found in pattern.finditer(piece, 1):
                # Encoded data, such as an image in Base64, has any short prefix in the middle of some word.
                if found.start() > _PIECE or (piece[found.start() - 1].isalnum() and found[0][0].isalnum()):
                    continue
                if kind == "Private Key":  # Its pattern is only the heading, which is the same for all keys.
                    lines = _KEY_BODY.findall(piece, found.end(), found.end() + 400)
                    yield from (Secret(line, "a private key") for line in lines)
                else:
                    yield Secret(found[0], f"a credential ({kind})")


def _passwords(name: str, value: str) -> list[str]:
    written = (found[found.lastindex or 0] for found in _INNER_PASSWORD.finditer(value))
    inner = [each for password in written for each in (password, unquote(password))]
    is_odd = len(value) >= _SHORTEST_IN_DOUBT and any(map(str.isdigit, value))
    is_named = _SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and is_odd)
    named = [value] if is_named else []
    return [each for each in (*named, *inner) if len(each) >= _SHORTEST and not _ORDINARY.fullmatch(each)]


def _random_words(text: str) -> list[str]:
    return [word for word in _LONG_WORD.findall(text) if not word.isalpha() and not word.isdigit()]


@cache
def _shapes() -> list[tuple[str, re.Pattern[str]]]:
    """The detectors of detect-secrets that go by a vendor's prefix. Its others also match ordinary code and tests."""
    from detect_secrets.plugins import (  # They take a tenth of a second to import.
        aws,
        azure_storage_key,
        discord,
        github_token,
        gitlab_token,
        npm,
        openai,
        private_key,
        pypi_token,
        sendgrid,
        slack,
        square_oauth,
        stripe,
    )

    detectors = [
        aws.AWSKeyDetector(),
        azure_storage_key.AzureStorageKeyDetector(),
        discord.DiscordBotTokenDetector(),
        github_token.GitHubTokenDetector(),
        gitlab_token.GitLabTokenDetector(),
        npm.NpmDetector(),
        openai.OpenAIDetector(),
        private_key.PrivateKeyDetector(),
        pypi_token.PypiTokenDetector(),
        sendgrid.SendGridDetector(),
        slack.SlackDetector(),
        square_oauth.SquareOAuthDetector(),
        stripe.StripeDetector(),
    ]
    newer = {  # The library lacks these, and Mosaic's users are likely to have them.
        "Anthropic Key": r"sk-ant-[a-z]+\d\d-[\w-]{40,}",
        "OpenAI Token": r"sk-(?:proj|svcacct|admin)-[\w-]{40,}",
        "OpenRouter Key": r"sk-or-v1-[0-9a-f]{64}",
        "GitHub Token": r"github_pat_\w{82}",
        "Google API Key": r"AIza[\w-]{35}",
    }
    known = [(detector.secret_type, pattern) for detector in detectors for pattern in detector.denylist]
    return [*known, *((kind, re.compile(pattern)) for kind, pattern in newer.items())]
