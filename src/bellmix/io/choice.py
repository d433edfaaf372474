"""Deciding which columns are measurements."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bellmix.core.errors import InputError
from bellmix.io.cells import INTEGERS, NUMBERS, WORDS, Kind
from bellmix.io.column import TableColumn
from bellmix.io.database import Database
from bellmix.io.numbers import parse
from bellmix.io.table import Table

MAX_COLUMNS = 2_000
FIRST_ROWS = 50  # that are looked at before a column is read whole
SMALLEST_SERIAL = 10_000  # smaller whole numbers are as likely to be counts or years
DISTINCT_SERIALS = 0.9  # the share that must differ; a patient may come twice
UNBROKEN_STEPS = 0.9  # the share of a counter's steps that are 1, if some rows were taken out
FEWEST_SHUFFLED = 20  # fewer different integers can fill a run by chance
MAX_COUNTERS = 100  # further above the limit, it is not worth looking for them
INDEX_NAME = re.compile(r"Unnamed: 0|__index_level_\d+__|\.\.\.1|row[._ ]?names?")
# "lipid" and "mass number" are measurements, so those endings count only after such a noun.
NUMBERED = "case|user|subj(ect)?|pat(ient)?|person|sample|record|row"
IDENTIFIER_NAME = re.compile(
    r"#|.*[a-z](Id|ID|Key)|(?i:.*[\W_](key|code))"
    rf"|(?i:(.*[\W_]|{NUMBERED})?id|({NUMBERED}|id)[\W_](no\.?|number))"
)
DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|timestamp))")


@dataclass(frozen=True)
class ColumnChoice:
    names: tuple[str, ...]
    left_out: dict[str, str]  # the reason for each column that the user did not rule out

    @property
    def notes(self) -> list[str]:
        reasons = "; ".join(f"{name} ({why})" for name, why in self.left_out.items())
        return [f"Left out: {reasons}."] if reasons else []


def choose_columns(
    table: Table,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    kept: Callable[[str, str], bool] | None = None,
) -> ColumnChoice:
    """The given columns or else the numeric ones, less `exclude`.

    Stray words do not rule a column out: `Table.numbers` reports them. `kept` is asked, with the
    name and the reason, about each column that would be left out.
    """
    excluded = {table.column(name).name for name in exclude}
    wanted = {name: table.column(name).name for name in columns or table.names}
    if len(set(wanted.values())) < len(wanted):
        twice = Counter(wanted.values()).most_common(1)[0][0]
        asked = " and ".join(repr(name) for name, own in wanted.items() if own == twice)
        raise InputError(f"{asked} are the same column of the file.")
    # They keep the names that they were asked for by, since those may be a model's.
    names = [name for name, own in wanted.items() if own not in excluded]
    left_out = {} if columns else _reasons_to_leave_out(table, names)
    left_out = {name: why for name, why in left_out.items() if not (kept and kept(name, why))}
    names = [name for name in names if name not in left_out]
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{len(names):,} columns are more than the limit of {MAX_COLUMNS:,}. "
            "Choose some with --columns, or reduce them first, for example by PCA. "
            "In Python, an array or a frame may be wider."
        )
    if not names and not left_out:
        raise InputError("--exclude leaves no columns.")
    if not names:
        reasons = ", ".join(f"{name[:60]!r} ({why})" for name, why in list(left_out.items())[:20])
        problem = (
            f"No column holds measurements: {reasons}. Name some with --columns or --categorical "
            "or, if the file was misread, pass --delimiter or --header-row."
        )
        raise InputError(" ".join([problem, *table.notes]))
    return ColumnChoice(tuple(names), left_out)


def _reasons_to_leave_out(table: Table, names: list[str]) -> dict[str, str]:
    has_header = any(column.heading for column in table.columns.values())
    n_rows = table.n_filled_rows
    reasons = {
        name: table.raw.declared.get(table.columns[name].index)
        or _reason(table.columns[name], n_rows, has_header)
        for name in names
    }
    numeric = [name for name in names if not reasons[name]]
    if len(numeric) > MAX_COLUMNS + MAX_COUNTERS:
        numeric = []
    selection = tuple((table.columns[name], None) for name in numeric)
    first_rows = parse(table.segments[0], selection, FIRST_ROWS)
    starts = dict(zip(numeric, map(_present, first_rows.T), strict=True))
    for name, start in starts.items():
        column = table.columns[name]
        # Going by the values, since SPSS, Stata and pandas with a gap keep integers as floats.
        if IDENTIFIER_NAME.fullmatch(column.heading.strip()) and not (start % 1).any():
            reasons[name] = "identifier"
        elif column.count(NUMBERS) == n_rows and _counts_rows(table, name, start):
            reasons[name] = "row counter"
    if not has_header and not table.raw.is_typed and len(table.names) > 1:
        # Without a name to go by, an identifier comes first and looks like no other column.
        serials = [name for name, start in starts.items() if _are_serial_numbers(start)]
        if serials == [table.names[0]] and len(numeric) > 1:
            reasons[serials[0]] = reasons[serials[0]] or "identifier"
    return {name: reason for name, reason in reasons.items() if reason}


def _reason(column: TableColumn, n_rows: int, has_header: bool) -> str | None:
    n_filled = column.count(NUMBERS | WORDS)
    heading = column.heading.strip()
    unnamed = has_header and not heading
    if not n_filled:
        return "empty"
    if not column.is_numeric:
        return "dates" if 2 * column.kinds[Kind.DATE] > n_filled else "text"
    if unnamed and 2 * n_filled < n_rows:
        return "unnamed and mostly empty"
    if (unnamed and column.index == 0) or INDEX_NAME.fullmatch(heading):
        return "row counter" if column.is_integer else "unnamed index"
    if column.count(NUMBERS) == column.count(INTEGERS):
        if DATE_NAME.fullmatch(heading):
            return "dates"
        if column.kinds[Kind.CODE]:
            return "identifier"
    return None


def _present(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _are_serial_numbers(values: np.ndarray) -> bool:
    is_large = (values >= SMALLEST_SERIAL) & (values == values.round())
    return len(np.unique(values[is_large])) >= max(DISTINCT_SERIALS * len(values), 3)


def _counts_rows(table: Table, name: str, start: np.ndarray) -> bool:
    """`start` is the column's first numbers, which spare most columns from being read whole."""
    if (start % 1).any() or len(np.unique(start)) < len(start):
        return False
    n_rows, selection = table.n_filled_rows, ((table.columns[name], None),)

    def blocks() -> Iterator[np.ndarray]:
        return table.database.in_parallel(lambda s: _present(parse(s, selection)), table.segments)

    if n_rows >= 3 and _rises_by_one(iter([start])) and _rises_by_one(blocks()):
        return True
    could_be_run = n_rows >= FEWEST_SHUFFLED and len(start) and np.ptp(start) < n_rows
    return bool(could_be_run) and _is_shuffled_run(blocks(), n_rows, table.database)


def _rises_by_one(blocks: Iterator[np.ndarray]) -> bool:
    """Always upwards, so that sorted measurements, which have ties, are not mistaken for it."""
    last, n_steps, n_ones = np.empty(0), 0, 0
    for values in blocks:
        joined = np.r_[last, values]
        if ((steps := np.diff(joined)) < 1).any():
            return False
        last, n_steps, n_ones = joined[-1:], n_steps + len(steps), n_ones + (steps == 1).sum()
    return bool(n_ones >= UNBROKEN_STEPS * n_steps)


def _is_shuffled_run(blocks: Iterator[np.ndarray], n_rows: int, database: Database) -> bool:
    """Sums of hashes compare the values with a run of integers without holding or sorting them."""
    lowest, total = np.inf, 0
    for values in filter(len, blocks):
        lowest = min(lowest, values.min())
        total += database.run("SELECT sum(hash(c0)) FROM block", block=[values])[0][0]
    run = f"SELECT sum(hash('{lowest}'::DOUBLE + range)) FROM range({n_rows})"
    return database.run(run) == [(total,)]
