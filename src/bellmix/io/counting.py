"""Counting the kinds of cell in every column, and naming the first cell that cannot be read."""

from collections import Counter

from bellmix.core.errors import InputError
from bellmix.io.cells import NUMBERS, WORDS, Kind, split_kind
from bellmix.io.column import TableColumn
from bellmix.io.raw import RawTable, Segment, stacked

_CELLS_SAMPLED = 20_000


def count_cells(raw: RawTable, columns: list[TableColumn]) -> None:
    """Fill in the columns' kinds and the segments' rows. A sample would miss some kinds."""
    typed = [column for column in columns if column.typed_kind]
    texts = [column for column in columns if not column.typed_kind]
    first = raw.segments[0]
    repeats = len(first.span) * len(texts) > 4 * _CELLS_SAMPLED and _cells_repeat(first, texts)

    def count(segment: Segment) -> Counter[tuple[TableColumn, str]]:
        return _count_typed(segment, typed) + _count_texts(segment, texts, repeats)

    for counts in raw.database.in_parallel(count, raw.segments):
        for (column, label), n_cells in counts.items():
            kind, unit = split_kind(label)
            column.kinds[kind] += n_cells
            if kind in NUMBERS:
                column.units.add(unit)


def _count_typed(segment: Segment, columns: list[TableColumn]) -> Counter[tuple[TableColumn, str]]:
    if not columns:
        return Counter()
    cells = (
        f"nullif({c.sql}, 'nan')" if c.sql_type in ("FLOAT", "DOUBLE") else c.sql for c in columns
    )
    counts = ", ".join(f"count({cell})" for cell in cells)
    [(segment.n_rows, *found)] = segment.run(f"SELECT count(*), {counts} FROM {segment.source}")
    return Counter({(c, str(c.typed_kind)): n for c, n in zip(columns, found, strict=True)})


def _cells_repeat(segment: Segment, columns: list[TableColumn]) -> bool:
    """Whether the first cells suggest rounded numbers or words, and not numbers in full."""
    cells = stacked([column.text_sql for column in columns], segment.source)
    first = f"(FROM {cells} LIMIT {_CELLS_SAMPLED})"
    [(repeats,)] = segment.run(f"SELECT count(DISTINCT cell) < 0.9 * count(*) FROM {first}")
    return bool(repeats)


def _count_texts(
    segment: Segment, columns: list[TableColumn], repeats: bool
) -> Counter[tuple[TableColumn, str]]:
    if not columns:
        return Counter()
    cells = stacked([column.text_sql for column in columns], segment.numbered, segment.is_data)
    # Counting the copies of a cell is far quicker than judging each, but is wasted without any.
    copies = "count(*) AS copies" if repeats else "1 AS copies"
    found = segment.run(f"""
        SELECT tag, position, cell_kind(cell), sum(copies)
        FROM (SELECT tag, position, cell, {copies} FROM {cells} {"GROUP BY ALL" * repeats})
        GROUP BY ALL
    """)
    if sum(row[-1] for row in found) != len(segment.span) * len(columns):
        raise InputError("Stray quotes make it unclear where the file's rows end.")
    counts = Counter({(columns[i], label): n for is_data, i, label, n in found if is_data})
    segment.n_rows = counts.total() // len(columns)
    return counts


def check_cells(raw: RawTable, column: TableColumn) -> None:
    """Fail unless every cell is missing or is a number that is written like the others."""
    name = column.name
    if len(column.units - {""}) > 1 or column.units == {"", "%"}:
        signs = " and ".join(sorted(unit or "no sign" for unit in column.units))
        raise InputError(f"Column {name!r} mixes numbers with {signs}. Use one unit in it.")
    if not (unreadable := column.unreadable_kinds):
        return
    kinds = ", ".join(f"'{kind}'" for kind in unreadable | WORDS)

    def search(segment: Segment) -> list[tuple[int, str, str]]:
        return segment.run(f"""
            SELECT record, {column.text_sql} AS cell, cell_kind(cell) AS kind FROM {segment.data}
            WHERE split_part(kind, ' ', 1) IN ({kinds}) LIMIT 1
        """)

    [(record, cell, label)] = next(filter(None, raw.database.in_parallel(search, raw.segments)))
    kind, _ = split_kind(label)
    if kind in WORDS or kind == Kind.INFINITE:
        problem = (
            f"is {'not a number' if kind in WORDS else 'infinite'}. Correct it, "
            "pass --missing if it stands for a missing value, or --exclude the column"
        )
    elif column.decimal is None:
        problem = "could hold a decimal mark or a thousands separator. Pass --decimal '.' or ','"
    else:
        problem = f"does not have the decimal mark {column.decimal!r} (see --decimal)"
    raise InputError(f"Column {name!r}, {raw.place(record)}: {cell[:60]!r} {problem}.")
