"""Which columns are categorical, and which levels they have."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bellmix.core.errors import InputError
from bellmix.core.limits import MAX_LEVELS
from bellmix.data.frames import Columns
from bellmix.data.levels import Categorical, CategoricalColumn, distinct_cells, in_order
from bellmix.data.rows import column_label

# "auto" takes whole numbers for codes if they have at most so many values, each of which comes
# this often on average.
FEW_VALUES, ROWS_A_CODE = 10, 4
# The first rows are enough to show that a column is a measurement.
FIRST_ROWS = 1000
# Up to this many levels may all be different, as in a very short table.
_ALWAYS_FEW = 10


class Seen(NamedTuple):
    """What some of a column's cells hold."""

    levels: frozenset[str]
    n_cells: int
    # Whether its type says that it is categorical.
    declared: bool = False

    @classmethod
    def of(cls, cells: Any, declared: bool) -> "Seen":
        names, places = distinct_cells(cells)
        observed = np.array([name is not None for name in names])[places]
        return cls(frozenset(filter(None, names)), int(observed.sum()), declared)

    def plus(self, other: "Seen") -> "Seen":
        levels = self.levels if len(self.levels) > MAX_LEVELS else self.levels | other.levels
        return Seen(levels, self.n_cells + other.n_cells, self.declared or other.declared)

    @property
    def is_text(self) -> bool:
        return self.declared or not all(map(_is_number, self.levels))

    @property
    def could_be_codes(self) -> bool:
        whole = all(name.removeprefix("-").isdecimal() for name in self.levels)
        return whole and len(self.levels) <= FEW_VALUES

    @property
    def looks_categorical(self) -> bool:
        repeats = 1 < len(self.levels) <= self.n_cells / ROWS_A_CODE
        return self.is_text or (self.could_be_codes and repeats)

    @property
    def mostly_different(self) -> bool:
        return len(self.levels) > min(max(self.n_cells / 2, _ALWAYS_FEW), MAX_LEVELS)

    def column(self, place: int, names: tuple[str, ...] | None) -> CategoricalColumn:
        label, n_levels = column_label(names, place), len(self.levels)
        if not n_levels:
            raise InputError(f"{label} has no observed value")
        if self.mostly_different:
            count = f"{n_levels:,} different values in {self.n_cells:,} cells"
            if n_levels > MAX_LEVELS:
                count = f"over {MAX_LEVELS:,} different values"
            raise InputError(
                f"{label} has {count}, too many for categories. Leave it out if it is an "
                "identifier, fit it as numbers if it is a measurement, or join its rare values"
            )
        return CategoricalColumn(place, names[place] if names else None, in_order(set(self.levels)))


@dataclass(frozen=True)
class Census:
    """What the columns that `categorical` asks for hold. Censuses of chunks add up."""

    names: tuple[str, ...] | None
    seen: dict[int, Seen]
    automatic: bool

    @classmethod
    @np.errstate(invalid="ignore")
    def of(cls, categorical: Any, data: Any) -> "Census":
        table = Columns(data)
        if not is_automatic(categorical):
            places = places_named(categorical, table.names, table.width)
            return cls(table.names, {j: Seen.of(table.cells(j), True) for j in places}, False)
        seen = {}
        for j in range(table.width):
            cells, declared = table.cells(j), table.is_declared(j)
            if cells.dtype.kind == "f" and not declared and (cells[:FIRST_ROWS] % 1 > 0).any():
                # One fraction settles it, and naming every value would take far longer.
                cells = cells[:FIRST_ROWS][cells[:FIRST_ROWS] % 1 > 0][:1]
            elif not _could_be_levels(cells[:FIRST_ROWS]):
                # Read as numbers, such cells are refused by their row and column.
                cells = np.full(1, np.nan)
            seen[j] = Seen.of(cells[:FIRST_ROWS], declared)
            if len(cells) > FIRST_ROWS and (seen[j].is_text or seen[j].could_be_codes):
                seen[j] = Seen.of(cells, declared)
        return cls(table.names, seen, True)

    def __add__(self, other: "Census") -> "Census":
        if (self.names, self.seen.keys()) != (other.names, other.seen.keys()):
            raise InputError("a later chunk has other columns than the first")
        seen = {j: own.plus(other.seen[j]) for j, own in self.seen.items()}
        return Census(self.names, seen, self.automatic)

    def categorical(self) -> Categorical:
        return tuple(
            seen.column(place, self.names)
            for place, seen in sorted(self.seen.items())
            if not self.automatic or seen.looks_categorical
        )


def is_automatic(categorical: Any) -> bool:
    return isinstance(categorical, str) and categorical == "auto"


def listed_columns(categorical: Any) -> list[Any]:
    several = isinstance(categorical, Iterable) and not isinstance(categorical, str)
    return list(categorical) if several else [] if categorical is None else [categorical]


def places_named(categorical: Any, names: tuple[str, ...] | None, width: int) -> list[int]:
    places = set()
    for column in listed_columns(categorical):
        is_index = isinstance(column, Integral) and not isinstance(column, bool)
        if is_index and -width <= column < width:
            places.add(int(column) % width)
        elif isinstance(column, str) and names and column in names:
            places.add(names.index(column))
        else:
            known = f"{', '.join(names[:50])}, or " if names else ""
            raise InputError(
                f'categorical has {column!r}, which is no column; give "auto", or choose from '
                f"{known}0 to {width - 1}"
            )
    return sorted(places)


def _could_be_levels(cells: Any) -> bool:
    if cells.dtype == object:
        return all(isinstance(cell, Hashable) for cell in cells)
    return cells.dtype.kind not in "cmMV"


def _is_number(name: str) -> bool:
    try:
        float(name)
    except ValueError:
        return False
    return True
