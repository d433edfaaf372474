"""A close look at the first and last rows of a grid, for finding its header and footer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bellmix.core.errors import InputError
from bellmix.tables.cells import WORDS, Kind, split_kind
from bellmix.tables.database import Database
from bellmix.tables.grid import Grid, column_list

TOTAL = re.compile(
    r"((grand |sub)?totals?|totale|sum|summe|gesamt|mean|average|median|итого|合计|合計)\W*", re.I
)
# These count as footer only below a total, since Max may be a name.
STATISTIC = re.compile(
    r"(s\.?d|se|sem|std|st(d|andard)? ?dev\w*|var\w*|min\w*|max\w*|count|n)\W*", re.I
)
COMMENT = re.compile(r"[#*`(©]|sep=|[^\W\d][\w ]*:(\s|$)")


@dataclass(frozen=True)
class Row:
    record: int
    cells: list[str]
    kinds: list[Kind]
    after_gap: bool

    def count(self, kinds: frozenset[Kind], columns: Iterable[int]) -> int:
        return sum(self.kinds[column] in kinds for column in columns)

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_text(self) -> bool:
        return sum(kind in WORDS for kind in self.kinds) == len(self.filled)

    @property
    def is_total(self) -> bool:
        return bool(TOTAL.fullmatch(self.filled[0]))

    @property
    def is_statistic(self) -> bool:
        return bool(STATISTIC.fullmatch(self.filled[0]))

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.filled[0]))

    @property
    def is_remark(self) -> bool:
        """A comment, or a phrase on its own."""
        return self.is_comment or (len(self.filled) == 1 and self.filled[0].count(" ") > 1)

    @property
    def plain_numbers(self) -> list[float]:
        return [float(cell) for cell in self.cells if re.fullmatch(r"\d+(\.\d+)?", cell)]

    @property
    def preview(self) -> str:
        text = ", ".join(self.filled)
        return repr(text if len(text) <= 50 else text[:47] + "...")


def filled_records(database: Database, grid: Grid) -> np.ndarray:
    # In most rows, a visible first character settles it.
    blank = database.array(f"""
        SELECT rowid FROM grid WHERE CASE WHEN ascii(c0) BETWEEN 33 AND 126 THEN false
        ELSE stripped(concat({column_list(grid.width)})) = '' END
    """)
    if len(blank) == len(grid.lines):
        raise InputError("The file is empty.")
    return np.delete(np.arange(len(grid.lines)), blank)


def sample_rows(
    database: Database, grid: Grid, records: np.ndarray, head: slice, n_last: int
) -> tuple[list[Row], list[Row]]:
    """The rows `records[head]` and `records[-n_last:]`."""
    wanted = np.union1d(records[head], records[-n_last:]).tolist()
    found = database.run(f"""
        SELECT coalesce(stripped(cell), ''), cell_kind(cell) FROM (
            SELECT rowid AS record, unnest(range({grid.width})) AS position,
                   unnest([{column_list(grid.width)}]) AS cell
            FROM grid WHERE list_contains({wanted}, rowid))
        ORDER BY record, position
    """)
    rows = {}
    for index, record in enumerate(wanted):
        cells, labels = zip(*found[index * grid.width : (index + 1) * grid.width], strict=True)
        previous = records[max(int(np.searchsorted(records, record)) - 1, 0)]
        after_gap = grid.lines[record] - grid.lines[previous] > 1
        rows[record] = Row(record, list(cells), [split_kind(k)[0] for k in labels], after_gap)
    return [rows[r] for r in records[head]], [rows[r] for r in records[-n_last:]]
