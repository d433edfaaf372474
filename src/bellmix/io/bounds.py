"""Finding the table among a file's records: titles, header, data and footer."""

from itertools import pairwise, takewhile

import numpy as np

from bellmix.core.errors import InputError
from bellmix.io.cells import INTEGERS, NUMBERS, WORDS
from bellmix.io.edges import EdgeRow, edge_rows
from bellmix.io.raw import EDGE_ROWS, RawTable

EDGE_CELLS = 20_000  # wide tables are judged by fewer rows
MAX_HEADER_ROWS = 6
STRAY_WORDS = 2  # a row of data hardly has more different words where numbers belong


class TableBounds:
    """`header` is the row of names, if any, and `span` runs over the records of data."""

    def __init__(self, raw: RawTable, header_row: int | None) -> None:
        self._raw = raw
        size = int(np.clip(EDGE_CELLS // raw.width, 20, EDGE_ROWS))
        records, head, tail = edge_rows(raw, header_row or 0, size)
        if header_row and not (head and raw.line(head[0].record) == header_row):
            raise InputError(f"--header-row names {raw.line_word} {header_row}, which is empty.")
        self._last_record = records[-1]
        with_numbers = [row for row in head if NUMBERS.intersection(row.kinds)] or head
        body = with_numbers[len(with_numbers) // 3 :]
        self._usual_size = np.median([len(row.filled) for row in with_numbers])
        self._used = [c for c in range(raw.width) if any(row.cells[c] for row in body)]
        self._numeric = [
            column
            for column, kinds in enumerate(zip(*(row.kinds for row in body), strict=True))
            if sum(kind in NUMBERS for kind in kinds) >= max(sum(k in WORDS for k in kinds), 1)
        ]

        self.header: EdgeRow | None = None
        first = head[0].record
        if header_row is None:
            first, self.header = self._find_header(head)
        elif header_row:
            self.header = head[0]
        self._note_skipped("above the table", records[records < first], head)
        if self.header:
            first = self._skip_more_headers([row for row in head if row.record > first], first + 1)
        elif first == records[0]:
            first = 0
        end = self._find_end([row for row in tail if row.record >= first])
        self._note_skipped("below the table", records[records >= end], tail)
        data = records[(records >= first) & (records < end)]
        if not len(data):
            end = first
        elif end <= records[-1]:  # the empty rows above a footer are not data
            end = data[-1] + 1
        elif raw.keeps_empty_lines:
            end = self._last_written_record() + 1
        self.span = range(first, end)

    def _skip_more_headers(self, below: list[EdgeRow], first: int) -> int:
        """The record after the rows of units, formats or questions that follow the names."""
        rows = list(takewhile(self._is_more_header, below))
        if rows:
            rows += takewhile(lambda row: row.is_roles, below[len(rows) :])
        # Past the limit they are data, and their words are then reported as errors.
        if not rows or len(rows) > MAX_HEADER_ROWS or len(rows) == len(below):
            return first
        self._note_skipped("below the header", np.array([row.record for row in rows]), rows)
        return rows[-1].record + 1

    def _is_more_header(self, row: EdgeRow) -> bool:
        has_words = row.count(WORDS, self._numeric) > 0
        return row.is_rule or (has_words and not row.count(NUMBERS, self._numeric))

    def _last_written_record(self) -> int:
        """Blank lines at the end of a file are not rows, even in a single column."""
        for segment in reversed(self._raw.segments):
            query = (
                f"SELECT max(record) FROM {segment.numbered} WHERE NOT {self._raw.is_blank_line}"
            )
            if (record := segment.run(query)[0][0]) is not None:
                break
        return int(record)

    def _is_wordy(self, row: EdgeRow) -> bool:
        return row.count(WORDS, self._numeric) > row.count(NUMBERS, self._numeric)

    def _names_most(self, row: EdgeRow) -> bool:
        """Whether the row has a word for most numeric columns. An index may go unnamed."""
        columns = [column for column in self._numeric if column or row.cells[0]]
        return self._is_wordy(row) and 2 * sum(bool(row.cells[c]) for c in columns) > len(columns)

    def _find_header(self, rows: list[EdgeRow]) -> tuple[int, EdgeRow | None]:
        """The first record of the table, and its header if it has one."""
        if not self._numeric:
            header = max(rows, key=lambda row: len(row.filled))
            return header.record, header
        is_data = self._mark_data(rows)
        start = self._after_export_details(rows, is_data)
        stop = next((index for index in range(start, len(rows)) if is_data[index]), len(rows))
        above = rows[start:stop]
        if candidates := [row for row in above if self._names_most(row)]:
            header = self._with_most_names(candidates)
            return header.record, header
        titles = [row for row in above if row.count(WORDS, self._numeric) or row.is_remark]
        data = rows[rows.index(titles[-1]) + 1 :] if titles else rows
        if self._has_numbered_names(data):
            return data[0].record, data[0]
        if titles and not (data and (data[0].after_gap or self._is_aside(titles[-1]))):
            raise self._unclear(titles[-1])
        self._raw.notes.append("Found no header. If there is one, pass --header-row.")
        return data[0].record, None

    def _mark_data(self, rows: list[EdgeRow]) -> list[bool]:
        is_data = [
            row.count(NUMBERS, self._numeric) > 0
            and not self._is_wordy(row)
            and len(row.filled) > self._usual_size / 2
            for row in rows
        ]
        # A line of settings may have a word where the table has numbers, and then come the names.
        for index, (row, following) in enumerate(pairwise(rows)):
            if row.count(WORDS, self._numeric) and self._is_more_header(following):
                is_data[index] = False
        return is_data

    def _after_export_details(self, rows: list[EdgeRow], is_data: list[bool]) -> int:
        """Such details can look like data, but an empty line sets them off from the header."""
        for index in range(len(rows) - 1, 0, -1):
            n_above, n_below = sum(is_data[:index]), sum(is_data[index:])
            is_little_above = n_above <= index / 2 and n_above < n_below
            if rows[index].after_gap and self._names_most(rows[index]) and is_little_above:
                return index
        return 0

    def _with_most_names(self, candidates: list[EdgeRow]) -> EdgeRow:
        most = max(row.count_names(self._used) for row in candidates)
        *rivals, header = [row for row in candidates if row.count_names(self._used) == most]
        if rivals := [row for row in rivals if not row.is_comment]:
            raise self._unclear(*rivals[-MAX_HEADER_ROWS:], header)
        return header

    def _has_numbered_names(self, rows: list[EdgeRow]) -> bool:
        """Whether the first row is names although most are numbers. One sign alone is unclear."""
        if len(rows) < 2:
            return False
        first, second = (row.plain_numbers for row in rows[:2])
        words = {rows[0].cells[c] for c in self._numeric if rows[0].kinds[c] in WORDS}
        is_series = _is_even_series(first) and not _is_even_series(second)
        fractional = any(row.count(NUMBERS - INTEGERS, self._numeric) for row in rows[1:])
        whole = not rows[0].count(NUMBERS - INTEGERS, self._numeric)
        is_from_pandas = len(first) > 1 and first == list(range(len(first))) and whole
        if (is_from_pandas and fractional) or (words and is_series) or len(words) > STRAY_WORDS:
            return True
        largest = max((value for row in rows[1:] for value in row.plain_numbers), default=np.inf)
        if (
            words
            or is_series
            or (len(first) > 2 and first == sorted(first) and first[0] > 2 * largest)
            or (rows[0].filled == ["0"] and fractional)
            # Some programs open a file with its numbers of rows and columns.
            or (first == [self._last_record - rows[0].record, self._raw.width] and fractional)
        ):
            raise self._unclear(rows[0])
        return False

    def _unclear(self, *rows: EdgeRow) -> InputError:
        shown = " or ".join(f"{self._raw.place(row.record)} ({row.preview})" for row in rows)
        return InputError(
            f"It is unclear whether {shown} holds the column names. Pass --header-row with the "
            f"number of the {self._raw.line_word} that does, or 0 if none does. "
            "If a number is mistyped, correct it; if cells are split wrongly, pass --delimiter."
        )

    def _find_end(self, rows: list[EdgeRow]) -> int:
        """The record at which totals and footnotes start."""
        end = self._raw.segments[-1].span.stop
        for index in range(len(rows) - 1, 0, -1):
            row = rows[index]
            # A label that recurs is a category, such as the rating "average".
            if row.is_total and not any(row.filled[0] in other.cells for other in rows[:index]):
                end = row.record
            elif row.count(NUMBERS, self._numeric) and not row.is_statistic:
                break
            elif self._is_aside(row) or (
                row.is_text and row.after_gap and not rows[index - 1].after_gap
            ):
                end = row.record
        return end

    def _is_aside(self, row: EdgeRow) -> bool:
        """A remark, or a keyword such as END, which in a narrow table could be a mistyped row."""
        is_keyword = len(row.filled) == 1 and row.filled[0].isidentifier() and self._is_wordy(row)
        return row.is_remark or (is_keyword and self._usual_size > 2)

    def _note_skipped(self, what: str, records: np.ndarray, sample: list[EdgeRow]) -> None:
        if len(records):
            raw = self._raw
            last = f" to {raw.line(records[-1])}" if len(records) > 1 else ""
            shown = "".join(f": {row.preview}" for row in sample if row.record == records[0])
            raw.notes.append(f"Skipped {raw.place(records[0])}{last} ({what}){shown}.")


def _is_even_series(values: list[float]) -> bool:
    steps = {round(later - earlier, 6) for earlier, later in pairwise(values)}
    is_years = len(values) > 1 and all(1900 <= value < 2100 and not value % 1 for value in values)
    return 0 not in steps and (is_years or (len(values) > 2 and len(steps) == 1))
