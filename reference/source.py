"""Reads the notes that stand beside declarations, which Python does not keep, and spells things as Markdown."""

import ast
import inspect
import re
import sys
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache
from itertools import pairwise
from types import ModuleType


@cache
def _parsed(module: ModuleType) -> tuple[list[ast.stmt], list[str]]:
    text = inspect.getsource(module)
    return ast.parse(text).body, text.split("\n")


def _name_of(statement: ast.stmt) -> str | None:
    match statement:
        case ast.ClassDef(name) | ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    return None


def _docstrings(body: Sequence[ast.stmt]) -> dict[str, str]:
    return {
        name: one_line(following.value.value)
        for statement, following in pairwise(body)
        if (name := _name_of(statement)) and isinstance(following, ast.Expr)
        if isinstance(following.value, ast.Constant) and isinstance(following.value.value, str)
    }


def _declaration(module: ModuleType, name: str) -> ast.stmt:
    return next(each for each in _parsed(module)[0] if _name_of(each) == name)


def bases_of(kind: type) -> list[str]:
    """Their names. A TypedDict does not remember them."""
    statement = _declaration(sys.modules[kind.__module__], kind.__name__)
    return [ast.unparse(base) for base in statement.bases] if isinstance(statement, ast.ClassDef) else []


def notes_in(module: ModuleType, name: str) -> dict[str, str]:
    """The docstring after each attribute of a class, or else the comment after each quoted word of an assignment."""
    statement, lines = _declaration(module, name), _parsed(module)[1]
    if isinstance(statement, ast.ClassDef):
        return _docstrings(statement.body)
    text = "\n".join(lines[statement.lineno : statement.end_lineno])
    return dict(re.findall(r'^ +"([\w-]+)".*  # (.*)$', text, re.MULTILINE))


def notes_of(kind: type) -> dict[str, str]:
    return notes_in(sys.modules[kind.__module__], kind.__name__)


def details_of(module: ModuleType) -> str:
    """Its docstring after the first paragraph, which is only for whoever reads the code."""
    return (module.__doc__ or "").partition("\n\n")[2].strip()


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def as_code(words: Iterable[object], separator: str = ", ") -> str:
    return separator.join(f"`{word}`" for word in words)


def in_words(members: Iterable[Enum]) -> str:
    return ", ".join(member.name.lower().replace("_", " ") for member in members)


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
