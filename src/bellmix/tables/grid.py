"""What every format's loader returns."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from bellmix.core.errors import InputError

MAX_FILE_COLUMNS = 16_384
SAMPLE_ROWS = 100


@dataclass
class Grid:
    """Describes the database table `grid`, which has columns c0, c1, ... and a row per record.

    Unless the format has `headings` of its own, the records include titles, header and footer.
    """

    width: int
    lines: Sequence[int]  # the number by which the user knows each record
    line_word: str = "row"
    headings: list[str] | None = None
    delimiter: str | None = None
    field_counts: Sequence[int] = ()  # of the first records, before short ones were padded
    typed_rows: list[list[Any]] | None = None  # a sheet's cells with their own types
    point_columns: Container[int] = ()  # those with fractions that we turned into text
    notes: list[str] = field(default_factory=list)

    def place(self, record: int) -> str:
        return f"{self.line_word} {self.lines[record]}"


def column_list(width: int) -> str:
    """The grid's columns, for SQL. Each loader calls this before it loads, to refuse quickly."""
    if width == 0:
        raise InputError("The file is empty.")
    if width > MAX_FILE_COLUMNS:
        raise InputError(
            f"The file has {width:,} columns, and at most {MAX_FILE_COLUMNS:,} can be read. "
            "Each row should be one observation."
        )
    return ", ".join(f"c{index}" for index in range(width))
