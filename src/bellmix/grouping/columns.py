"""What each column is, and so whether it may make groups. Places count all the table's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.data.census import FEW_VALUES, ROWS_A_CODE
from bellmix.data.levels import all_names, are_numbers, gaussian_places
from bellmix.data.rows import Rows
from bellmix.data.source import Source, width_of
from bellmix.data.stream import Stream

# Dates are left out, and so are the parts of one that has been split into columns.
_DATE_PARTS = {"year", "quarter", "month", "week", "day", "weekday", "hour", "minute"}
# So many rows are enough to show that most columns do not follow another.
_GLANCE = 30


class Kinds(NamedTuple):
    """The columns' places, by kind. Constant ones are in no list."""

    measurements: list[int]
    # Flags, codes and short scales: numbers with only a few values.
    codes: list[int]
    texts: list[int]
    # Parts of dates, mostly empty columns, and those that only restate a measurement.
    bystanders: list[int]


def kinds_of(rows: Rows, ignored: Sequence[int] = ()) -> Kinds:
    """Of all the columns but those at the `ignored` places."""
    kinds, few = Kinds([], [], [], []), max(2, min(FEW_VALUES, rows.n_rows // ROWS_A_CODE))
    numbers: dict[int, Floats] = {}
    for place, cells in zip(_gaussian(rows), rows.values.T, strict=True):
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if len(values) > 1 and place not in ignored:
            is_code = len(values) <= few or _are_labels(values, counts)
            (kinds.codes if is_code else kinds.measurements).append(place)
            numbers[place] = cells
    for j, column in enumerate(rows.categorical):
        if len(column.levels) > 1 and column.place not in ignored:
            is_code = are_numbers(column.levels) or set(column.levels) == {"True", "False"}
            (kinds.codes if is_code else kinds.texts).append(column.place)
            if is_code and rows.codes is not None:
                numbers[column.place] = np.where(rows.codes[:, j] < 0, np.nan, rows.codes[:, j])
    idle = _bystanders(numbers, kinds.measurements, names_of(rows))
    measurements, codes = ([j for j in own if j not in idle] for own in kinds[:2])
    return Kinds(measurements, codes, kinds.texts, sorted(idle))


def _bystanders(
    numbers: dict[int, Floats], measurements: list[int], names: Sequence[str]
) -> set[int]:
    """The places of columns that would make groups where the things measured have none."""
    idle = {
        place
        for place, cells in numbers.items()
        if names[place].lower() in _DATE_PARTS and not (cells % 1 > 0).any()
    }
    # A component sets such a column by a handful of rows, and the rest are filled in to match.
    filled = {j: np.isfinite(numbers[j]).sum() for j in measurements if j not in idle}
    usual = np.median(list(filled.values()) or [0])
    idle |= {j for j, count in filled.items() if count < tuning.LEAST_FILLED * usual}
    # A column beside its logarithm makes a curve, and beside its own bands it makes steps.
    places, table = np.array(list(numbers)), np.array(list(numbers.values())).T.copy()
    for j in measurements:
        if j not in idle:
            idle |= set(places[_restating(table, numbers[j])].tolist()) - {j}
    return idle


def _restating(table: Floats, column: Floats) -> list[int]:
    """Which of the columns (n, d) are rising or falling functions of this one."""
    order = column.argsort()[: np.isfinite(column).sum()]

    def follows(cells: Floats) -> bool:
        seen = order[np.isfinite(cells[order])]
        steps, tied = np.diff(cells[seen]), np.diff(column[seen]) == 0
        adds_nothing = len(seen) == np.isfinite(cells).sum() and not steps[tied].any()
        return adds_nothing and bool((steps > 0).any() != (steps < 0).any())

    steps = np.diff(table[order[np.linspace(0, len(order) - 1, _GLANCE).astype(int)]], axis=0)
    one_way = (steps > 0).any(axis=0) != (steps < 0).any(axis=0)
    return [j for j in np.flatnonzero(one_way).tolist() if follows(table[:, j])]


def _are_labels(values: Floats, counts: Ints) -> bool:
    """Whole numbers with gaps, all of them common. A measurement thins out beside a gap."""
    gaps = np.diff(values)
    return bool(counts.min() >= ROWS_A_CODE and gaps.max() > gaps.min() and not (values % 1).any())


def gaussian_among(rows: Rows, places: list[int]) -> list[int]:
    """The Gaussian columns among these ascending places, by their numbers in `rows.values`."""
    return np.flatnonzero(np.isin(_gaussian(rows), places)).tolist()


def on_columns(rows: Rows, places: list[int]) -> Rows:
    """With only the columns at these ascending places."""
    if len(places) == width_of(rows):
        return rows
    own = gaussian_among(rows, places)
    coded = [j for j, column in enumerate(rows.categorical) if column.place in places]
    kept = [rows.categorical[j] for j in coded]
    return replace(
        rows,
        values=rows.values[:, own],
        names=None if rows.names is None else tuple(rows.names[j] for j in own),
        incomplete=rows.incomplete and bool(np.isnan(rows.values[:, own]).any()),
        categorical=tuple(replace(column, place=places.index(column.place)) for column in kept),
        codes=np.ascontiguousarray(rows.codes[:, coded])
        if coded and rows.codes is not None
        else None,
    )


def names_of(source: Source) -> tuple[str, ...]:
    names = all_names(source.names, source.categorical)
    return names or tuple(f"column {j}" for j in range(width_of(source)))


def part_of(source: Source, places: list[int]) -> Source:
    """Some columns of rows or of a stream. Unnamed ones are called by their places in the whole."""
    names = names_of(source)

    def part(rows: Rows) -> Rows:
        categorical = tuple(replace(c, name=names[c.place]) for c in rows.categorical)
        own = tuple(names[j] for j in _gaussian(rows))
        return on_columns(replace(rows, names=own, categorical=categorical), places)

    return (
        Stream(lambda: map(part, source)) if isinstance(source, Stream) else part(source.sample())
    )


def _gaussian(rows: Rows) -> list[int]:
    return gaussian_places(rows.categorical, rows.n_columns)
