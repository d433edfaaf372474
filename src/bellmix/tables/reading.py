"""From a path to a `Table`."""

import gzip
import sys
import zlib
from pathlib import Path

import numpy as np

from bellmix.core.errors import InputError
from bellmix.tables.binary import load_array, load_parquet
from bellmix.tables.cells import define_macros
from bellmix.tables.database import Database
from bellmix.tables.delimited import load_delimited
from bellmix.tables.grid import Grid
from bellmix.tables.layout import Layout
from bellmix.tables.options import ReadOptions
from bellmix.tables.table import Table
from bellmix.tables.workbook import load_workbook

DEFAULT_OPTIONS = ReadOptions()


def read_table(path: str | Path, options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Read a CSV, TSV, Parquet, xlsx or .npy file, gzipped or not. "-" is standard input."""
    content = _read_bytes(path)
    database = Database()
    define_macros(database, options.missing)
    grid = _load(database, content, Path(path).name.lower(), options)
    if grid.headings is None:
        records, headings = _cut_out_table(database, grid, options.header_row)
    else:
        records, headings = np.arange(len(grid.lines)), dict(enumerate(grid.headings))
    if not len(records):
        raise InputError(" ".join(["The file has no rows of data.", *grid.notes]))
    return Table(database, grid, records, headings, options)


def _read_bytes(path: str | Path) -> bytes:
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}."
        ) from error


def _load(database: Database, content: bytes, name: str, options: ReadOptions) -> Grid:
    """Go by the first bytes, since standard input has no suffix and exports often a wrong one."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return load_workbook(database, content, options.sheet)
    if options.sheet is not None:
        raise InputError("--sheet was given, but the file is not a workbook.")
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or name.endswith(".parquet")):
        return load_parquet(database, content)
    if content.startswith(b"\x93NUMPY"):
        return load_array(database, content)
    if name.endswith((".xlsx", ".parquet", ".npy")):
        raise InputError(f"The file is damaged, or is not really a {Path(name).suffix} file.")
    return load_delimited(database, content, name, options)


def _cut_out_table(
    database: Database, grid: Grid, header_row: int | None
) -> tuple[np.ndarray, dict[int, str]]:
    """Leave only data in the grid. Return its records, and the heading of each column in use."""
    layout = Layout(database, grid, header_row)
    header = layout.header
    headings = dict(enumerate(header.cells if header else [""] * grid.width))
    database.register("skipped", [np.delete(np.arange(len(grid.lines)), layout.records)])
    database.run("DELETE FROM grid WHERE rowid IN (FROM skipped)")
    unnamed = [index for index, heading in headings.items() if not heading]
    if not unnamed:
        return layout.records, headings
    firsts = ", ".join(f"min(CASE WHEN trim(c{index}) <> '' THEN rowid END)" for index in unnamed)
    n_fields = grid.field_counts[header.record] if header and grid.field_counts else grid.width
    for index, record in zip(unnamed, database.run(f"SELECT {firsts} FROM grid")[0], strict=True):
        if record is None:
            del headings[index]
        elif index >= n_fields:
            raise InputError(
                f"There are more cells on {grid.place(record)} than the {n_fields} in the header. "
                f"Put quotes around cells that contain {grid.delimiter!r}, "
                "or pass --delimiter or --header-row."
            )
    return layout.records, headings
