"""Writing a table's rows back, with columns added."""

import csv
import io
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bellmix.core.atomic import replacing
from bellmix.tables.cells import FORMULA_START, Kind
from bellmix.tables.column import Column
from bellmix.tables.database import Database, identifier, literal
from bellmix.tables.destinations import reporting_failure, table_suffix
from bellmix.tables.table import NUMBER_MACROS, Table, unique_names
from bellmix.tables.workbook import check_sheet_size, write_workbook

SHEET_TYPES = re.compile(r"U?[A-Z]*INT(EGER)?|DOUBLE|BOOLEAN|DATE|TIME|TIMESTAMP(_.?S)?")


def write_rows(
    path: str | Path, table: Table | None, added: dict[str, np.ndarray]
) -> dict[str, str]:
    """Write the table's columns and then `added`. Return the name that each added one was given.

    The suffix sets the format, and "-" is CSV on standard output. NaN and masked values are empty.
    """
    output = _Output(table, added)
    if str(path) == "-":
        draft = output.database.folder / "output"
        with output.database.explaining("Cannot write the rows"):
            output.write_delimited(draft, ".csv")
        sys.stdout.flush()
        with draft.open("rb") as rows:
            shutil.copyfileobj(rows, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        suffix = table_suffix(path)
        explaining = output.database.explaining(f"Cannot write {path}")
        with reporting_failure(path), explaining, replacing(path) as draft:
            if suffix == ".xlsx":
                check_sheet_size(output.n_rows, len(output.names))
                write_workbook(draft, output.sheet_rows())
            elif suffix == ".parquet":
                output.write_parquet(draft)
            else:
                output.write_delimited(draft, suffix)
    return dict(zip(added, output.added_names, strict=True))


class _Output:
    def __init__(self, table: Table | None, added: dict[str, np.ndarray]) -> None:
        self.table = table
        self.database = table.database if table else Database()
        self.n_rows = table.n_rows if table else len(next(iter(added.values())))
        if any(values.shape != (self.n_rows,) for values in added.values()):
            raise ValueError(f"Each added column must have shape ({self.n_rows},).")
        self.columns = list(table.columns.values()) if table else []
        self.added_names = unique_names(list(added), table.names if table else ())
        self.names = [*(table.names if table else ()), *self.added_names]
        typed = [column.heading for column in self.columns]
        self.headings = [*typed, *self.added_names] if any(typed) else self.names

        sources = ["grid"] if table else []
        if added:
            # DuckDB reads NaN in an array as NULL.
            filled = [np.ma.filled(v.astype(float, copy=False), np.nan) for v in added.values()]
            self.database.register("added", filled)
            sources.append("added")
        self.source = " POSITIONAL JOIN ".join(sources)
        self.added = [
            f"added.c{index}" + ("::BIGINT" if values.dtype.kind in "biu" else "")
            for index, values in enumerate(added.values())
        ]

    def _select(self, cells: Sequence[str]) -> str:
        return f"SELECT {', '.join(cells)} FROM {self.source}"

    def write_delimited(self, path: Path, suffix: str) -> None:
        """Follow the input's semicolons and decimal commas, so that one convention holds."""
        semicolons = self.table is not None and self.table.grid.delimiter == ";"
        delimiter = "\t" if ".tsv" in suffix else ";" if semicolons else ","
        cells, added = [_defused(column) for column in self.columns], self.added
        if {column.decimal for column in self.columns if column.is_numeric} == {","}:
            added = [f"replace({cell}::VARCHAR, '.', ',')" for cell in added]
        elif self.table and self.table.grid.typed_rows:
            # A sheet may hold "2,5" as text beside real numbers, which are written with a point.
            pairs = zip(self.columns, cells, strict=True)
            cells = [_typed(c) if c.decimal == "," and _is_lossless(c) else sql for c, sql in pairs]
        header = io.StringIO()
        csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(
            "'" + name if re.match(FORMULA_START, name) else name for name in self.headings
        )
        # DuckDB's own header would rename empty and repeated names.
        self.database.run(f"""
            COPY ({self._select([*cells, *added])}) TO {literal(path)} (
                FORMAT csv, DELIMITER '{delimiter}', USE_TMP_FILE false, HEADER false,
                PREFIX {literal(header.getvalue())}, SUFFIX '\n',
                COMPRESSION {"gzip" if suffix.endswith(".gz") else "none"})
        """)

    def write_parquet(self, path: Path) -> None:
        has_types = self.table is not None and self.table.grid.headings is not None
        own = [column.sql if has_types else _typed(column) for column in self.columns]
        cells = zip([*own, *self.added], self.names, strict=True)
        query = self._select([f"{cell} AS {identifier(name)}" for cell, name in cells])
        self.database.run(f"COPY ({query}) TO {literal(path)} (FORMAT parquet, USE_TMP_FILE false)")

    def sheet_rows(self) -> Iterator[Sequence[Any]]:
        yield self.headings
        result = self.database.connection.execute(
            self._select([*map(_for_sheet, self.columns), *self.added])
        )
        rows = (row for batch in iter(lambda: result.fetchmany(2048), []) for row in batch)
        if self.table is None or (originals := self.table.grid.typed_rows) is None:
            yield from rows
            return
        for record, row in zip(self.table.records, rows, strict=True):
            own = [originals[record][column.index] for column in self.columns]
            yield [*own, *row[len(own) :]]


def _defused(column: Column) -> str:
    """An apostrophe in front makes a spreadsheet show a formula as text."""
    cell = f"nullif({column.text_sql}, '')" if column.sql_type == "VARCHAR" else column.sql
    if not column.kinds[Kind.FORMULA]:
        return cell
    text = column.text_sql
    return f"CASE WHEN cell_kind({text}) = '{Kind.FORMULA}' THEN '''' || {text} ELSE {text} END"


def _is_lossless(column: Column) -> bool:
    """Whether a column of text says nothing that its numbers would not."""
    extras = column.kinds[Kind.CODE] or column.units - {""} or column.unreadable_kinds
    return column.sql_type == "VARCHAR" and column.is_numeric and not extras


def _typed(column: Column) -> str:
    if not _is_lossless(column):
        return column.sql
    if column.is_integer:
        return f"TRY_CAST(point_number({column.sql}) AS BIGINT)"
    return f"nullif({NUMBER_MACROS[column.decimal or '.']}({column.sql}), 'nan'::DOUBLE)"


def _for_sheet(column: Column) -> str:
    if column.sql_type == "VARCHAR" or SHEET_TYPES.fullmatch(column.sql_type):
        return _typed(column)
    return column.text_sql + ("::DOUBLE" if column.typed_kind == Kind.POINT else "")
