"""The phrases that the supervisor's messages and the clients share."""

from collections.abc import Sequence


def some_of(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    shown = separator.join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def dollars(amount: float) -> str:
    """To the cent. An amount that would look like nothing is shown as less than a cent."""
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:.2f}"
