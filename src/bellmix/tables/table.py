"""A file's rows as they were typed, and its columns as numbers."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from bellmix.core.errors import InputError
from bellmix.tables.cells import NUMBERS, WORDS, Kind, split_kind
from bellmix.tables.column import Column, settle_decimals
from bellmix.tables.database import Database
from bellmix.tables.grid import Grid
from bellmix.tables.options import ReadOptions

NUMBER_MACROS = {".": "point_number", ",": "comma_number"}


def unique_names(wanted: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Number the repeats: x, x_2, x_3. Case is ignored, as it is by DuckDB and Excel."""
    used = {name.casefold() for name in taken}
    reserved = {name.casefold() for name in wanted}
    names, numbers = [], dict.fromkeys(wanted, 1)
    for stem in wanted:
        name = stem
        while name.casefold() in used or (name != stem and name.casefold() in reserved):
            numbers[stem] += 1
            name = f"{stem}_{numbers[stem]}"
        used.add(name.casefold())
        names.append(name)
    return names


class Table:
    """Made by `read_table`. Callers need only `names`, `n_rows`, `notes`, `numbers` and `place`."""

    def __init__(
        self,
        database: Database,
        grid: Grid,
        records: np.ndarray,
        headings: dict[int, str],
        options: ReadOptions,
    ) -> None:
        self.database, self.grid, self.records = database, grid, records
        self._options = options
        self.n_rows = len(records)
        stems = [
            unicodedata.normalize("NFC", " ".join(heading.replace("\0", "").split()))
            or f"column_{number}"
            for number, heading in enumerate(headings.values(), 1)
        ]
        self.names = tuple(unique_names(stems))
        types = [row[1] for row in database.run("DESCRIBE grid")]
        self.columns = {
            name: Column(index, heading, types[index])
            for name, (index, heading) in zip(self.names, headings.items(), strict=True)
        }
        self._survey()
        renamed = [name for stem, name in zip(stems, self.names, strict=True) if name != stem]
        notes = [f"Repeated column names were numbered: {', '.join(renamed)}."] if renamed else []
        if percents := [n for n, c in self.columns.items() if c.is_numeric and "%" in c.units]:
            notes.append(f"Percentages are read as written (12% is 12) in: {', '.join(percents)}.")
        self.notes = (*grid.notes, *notes)

    def place(self, row_index: int) -> str:
        """How the user would find a row of data, such as "line 14"."""
        return self.grid.place(self.records[row_index])

    def column(self, name: str) -> Column:
        if name not in self.columns:
            shown = ", ".join(self.names[:50]) + (", ..." if len(self.names) > 50 else "")
            raise InputError(f"There is no column {name!r}. The columns are: {shown}.")
        return self.columns[name]

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """These columns as float64, of shape (n_rows, len(names)), with NaN for missing cells."""
        for name in names:
            self._check_cells(name)
        values = self.parse([self.column(name) for name in names])
        for spelling in self._options.missing:
            with suppress(ValueError):
                values[values == float(spelling.replace(",", "."))] = np.nan
        if np.isinf(values).any():
            row, position = np.argwhere(np.isinf(values))[0]
            raise InputError(f"Column {names[position]!r} is infinite on {self.place(row)}.")
        if _ends_in_sums(values):
            raise InputError(
                f"The numbers on {self.place(-1)} are the totals of the rows above. "
                "Delete that row, or start it with the word Total."
            )
        return values

    def parse(self, columns: Sequence[Column], limit: int | None = None) -> np.ndarray:
        """Like `numbers`, without its checks, for the first `limit` rows."""
        n_rows = min(limit or self.n_rows, self.n_rows)
        source = f"(FROM grid LIMIT {limit}) AS grid" if limit else "grid"
        groups: dict[str, dict[int, str]] = {}
        for position, column in enumerate(columns):
            # DuckDB rounds text correctly, but not every DECIMAL.
            if column.typed_kind in NUMBERS and "DECIMAL" not in column.sql_type:
                groups.setdefault("", {})[position] = f"{column.sql}::DOUBLE"
            else:
                macro = NUMBER_MACROS[column.decimal or "."]
                groups.setdefault(macro, {})[position] = column.text_sql
        values = np.empty((n_rows, len(columns)))
        for macro, cells in groups.items():
            # One long column needs one copy of the macro, however wide the table is.
            block = self.database.array(f"""
                SELECT coalesce({macro}(cell), 'nan'::DOUBLE)
                FROM (SELECT unnest([{", ".join(cells.values())}]) AS cell FROM {source})
            """).reshape(n_rows, len(cells))
            if len(groups) == 1:
                return block
            values[:, list(cells)] = block
        return values

    def _survey(self) -> None:
        """Count the kinds of cell in every column, over all rows, since a sample misses some."""
        columns = list(self.columns.values())
        if typed := [column for column in columns if column.typed_kind]:
            counts = ", ".join(_count_filled(column) for column in typed)
            [found] = self.database.run(f"SELECT {counts} FROM grid")
            for column, count in zip(typed, found, strict=True):
                column.kinds[column.typed_kind or Kind.TEXT] = count
        if texts := [column for column in columns if not column.typed_kind]:
            for position, label, count in self.database.run(f"""
                SELECT position, cell_kind(cell) AS kind, count(*) FROM (
                    SELECT unnest(range({len(texts)})) AS position,
                           unnest([{", ".join(column.text_sql for column in texts)}]) AS cell
                    FROM grid)
                GROUP BY position, kind
            """):
                kind, unit = split_kind(label)
                texts[position].kinds[kind] += count
                if kind in NUMBERS:
                    texts[position].units.add(unit)
        settle_decimals(columns, self._options.decimal, self.grid)

    def _check_cells(self, name: str) -> None:
        column = self.column(name)
        if len(column.units - {""}) > 1 or column.units == {"", "%"}:
            signs = " and ".join(sorted(unit or "no sign" for unit in column.units))
            raise InputError(f"Column {name!r} mixes numbers with {signs}. Use one unit in it.")
        if not (unreadable := column.unreadable_kinds):
            return
        kinds = ", ".join(f"'{kind}'" for kind in unreadable)
        [(record, cell, label)] = self.database.run(f"""
            SELECT rowid, {column.text_sql} AS cell, cell_kind(cell) AS kind FROM grid
            WHERE split_part(kind, ' ', 1) IN ({kinds}) ORDER BY rowid LIMIT 1
        """)
        kind, _ = split_kind(label)
        if kind in WORDS or kind == Kind.INFINITE:
            problem = (
                f"is {'not a number' if kind in WORDS else 'infinite'}. Correct it, "
                "pass --missing if it stands for a missing value, or --exclude the column"
            )
        elif column.decimal is None:
            problem = (
                "could hold a decimal mark or a thousands separator. Pass --decimal '.' or ','"
            )
        else:
            problem = f"does not have the decimal mark {column.decimal!r} (see --decimal)"
        raise InputError(f"Column {name!r}, {self.grid.place(record)}: {cell[:60]!r} {problem}.")


def _count_filled(column: Column) -> str:
    is_float = column.sql_type in ("FLOAT", "DOUBLE")
    return f"count(nullif({column.sql}, 'nan'))" if is_float else f"count({column.sql})"


def _ends_in_sums(values: np.ndarray) -> bool:
    """Whether the last row is a spreadsheet's unlabelled row of totals."""
    filled = np.isfinite(values[-1]) & (values[-1] != 0)
    if not filled.any():
        return False
    with np.errstate(all="ignore"):
        # The first column alone clears nearly every table, at a fraction of the cost.
        for position in np.flatnonzero(filled):
            above, last = values[:-1, position], values[-1, position]
            is_sum = np.isclose(np.nansum(above), last, rtol=1e-9, atol=0)
            if not (is_sum and abs(last) > 3 * np.nanmax(np.abs(above))):
                return False
    return True
