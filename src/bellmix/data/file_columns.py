"""Choosing a file's columns when some are categorical."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bellmix.core.errors import InputError
from bellmix.data.census import FIRST_ROWS, Seen, is_automatic, listed_columns, places_named
from bellmix.data.levels import level_name
from bellmix.data.validation import InputRules
from bellmix.io import Table, choose_columns
from bellmix.io.cells import NUMBERS, WORDS
from bellmix.io.choice import ColumnChoice
from bellmix.io.numbers import parse

# Of the reasons to leave a column out, these do not hold for a categorical one.
_NOT_NUMBERS = ("text", "categories")


def choose_typed_columns(
    table: Table,
    columns: Sequence[str] | None,
    exclude: Sequence[str],
    reading: InputRules,
    categorical: Any,
) -> tuple[ColumnChoice, InputRules]:
    """`choose_columns`, with those that `categorical` asks for among them, and rules to read them.

    If `reading` has categorical columns already, `columns` are those of the model that they are of.
    """
    if categorical is None or reading.categorical:
        return choose_columns(table, columns, exclude), reading
    if is_automatic(categorical):
        choice, seen = _found(table, columns, exclude)
    else:
        listed = [
            table.column(c).name if isinstance(c, str) else c for c in listed_columns(categorical)
        ]
        named = [table.names[j] for j in places_named(listed, table.names, len(table.names))]
        if both := set(named) & {table.column(name).name for name in exclude}:
            raise InputError(f"column {min(both)!r} is both categorical and left out of the fit")
        own = {table.column(name).name for name in columns or ()}
        wanted = columns and [*columns, *(name for name in named if name not in own)]
        choice = choose_columns(table, wanted, exclude, kept=lambda name, _: name in named)
        seen = {name: _seen(table, name) for name in choice.names if table.find(name) in named}
    found = (
        seen[name].column(j, choice.names) for j, name in enumerate(choice.names) if name in seen
    )
    return choice, replace(reading, categorical=tuple(found))


def _found(
    table: Table, columns: Sequence[str] | None, exclude: Sequence[str]
) -> tuple[ColumnChoice, dict[str, Seen]]:
    """Text that repeats, and whole numbers with few values."""

    def repeats(name: str, reason: str) -> bool:
        own = _seen_if_few(table, name) if reason in _NOT_NUMBERS else None
        return own is not None and not own.mostly_different

    choice, seen = choose_columns(table, columns, exclude, kept=repeats), {}
    numeric = {}
    for name in choice.names:
        column = table.column(name)
        if column.is_numeric and column.index not in table.raw.declared:
            numeric[name] = column
        else:
            seen[name] = _seen(table, name)
    asked = tuple((column, None) for column in numeric.values())
    firsts = parse(table.segments[0], asked, FIRST_ROWS).T if asked else ()
    for name, first in zip(numeric, firsts, strict=True):
        own = _seen_if_few(table, name) if Seen.of(first, False).could_be_codes else None
        if own and own.could_be_codes and own.looks_categorical:
            seen[name] = own
    return choice, seen


def _seen(table: Table, name: str) -> Seen:
    levels = frozenset(filter(None, map(level_name, table.categories(name))))
    return Seen(levels, table.column(name).count(NUMBERS | WORDS))


def _seen_if_few(table: Table, name: str) -> Seen | None:
    try:
        return _seen(table, name)
    except InputError:
        return None
