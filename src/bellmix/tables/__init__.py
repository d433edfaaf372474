"""Reading people's table files, and writing their rows back with columns added."""

from bellmix.tables.choice import MAX_COLUMNS, ColumnChoice, choose_columns
from bellmix.tables.destinations import check_destination, check_table_destination
from bellmix.tables.options import ReadOptions
from bellmix.tables.reading import read_table
from bellmix.tables.table import Table
from bellmix.tables.writing import write_rows

__all__ = [
    "MAX_COLUMNS",
    "ColumnChoice",
    "ReadOptions",
    "Table",
    "check_destination",
    "check_table_destination",
    "choose_columns",
    "read_table",
    "write_rows",
]
