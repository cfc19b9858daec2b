"""Stand-ins for the parts of the standard library that the runner would spend most of its start importing.

Each behaves like the original as far as this package uses it, and the type checker sees the original.
"""

__all__ = [
    "Any",
    "Callable",
    "Iterable",
    "Iterator",
    "Mapping",
    "NamedTuple",
    "Protocol",
    "Sequence",
    "signal",
    "suppress",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
    from contextlib import suppress
    from typing import Any, NamedTuple, Protocol
else:
    import _signal as signal  # The same functions, with plain numbers in place of enums.
    from _collections_abc import Callable, Iterable, Iterator, Mapping, Sequence

    Any = Protocol = object

    class suppress:
        def __init__(self, *errors):
            self._errors = errors

        def __enter__(self):
            pass

        def __exit__(self, kind, error, traceback):
            return isinstance(error, self._errors)

    class NamedTuple(tuple):
        """The original compiles a constructor for each class."""

        def __init_subclass__(cls):
            cls._fields = cls.__match_args__ = tuple(cls.__annotations__)
            cls._field_defaults = {name: value for name, value in vars(cls).items() if name in cls._fields}
            for place, name in enumerate(cls._fields):
                setattr(cls, name, property(lambda self, place=place: self[place]))

        def __new__(cls, *values, **named):
            given = dict(**dict(zip(cls._fields[: len(values)], values, strict=True)), **named)
            fields = cls._field_defaults | given
            if fields.keys() != set(cls._fields):
                raise TypeError(f"{cls.__name__} has the fields {cls._fields}, but was given {tuple(given)}")
            return super().__new__(cls, map(fields.get, cls._fields))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
            return f"{type(self).__name__}({fields})"

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, **changes):
            return type(self)(**self._asdict() | changes)
