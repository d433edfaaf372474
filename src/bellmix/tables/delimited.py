"""Loading CSV and its relatives, every cell as text."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from bellmix.core.errors import InputError
from bellmix.tables.database import Database, literal
from bellmix.tables.grid import SAMPLE_ROWS, Grid, column_list
from bellmix.tables.options import ReadOptions

# What spreadsheets save. Given a free choice, mostly numeric text passes for exotic code pages.
ENCODINGS = "utf_8 utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1251 cp932 gb18030 cp949"
SNIFFED_CHARACTERS = 20_000
LINE = re.compile(r".*\n")
COMMA_NUMBER = re.compile(r"\s*[-+\u2212]?(\d+|\d{1,3}(\.\d{3})+)(,\d+([eE][-+]?\d+)?)?\s*%?\s*")
ALIGNMENT = re.compile(r'("[^"]*")|^[# ]+| +$|(?<= ) +', re.MULTILINE)


def load_delimited(database: Database, content: bytes, name: str, options: ReadOptions) -> Grid:
    notes: list[str] = []
    text = _decode(content, options.encoding, notes)
    skipped = max((options.header_row or 0) - 1, 0)
    head = [line for line in islice(_lines(text), skipped, skipped + SAMPLE_ROWS) if line.strip()]
    if not head and not skipped:
        raise InputError("The file is empty.")
    delimiter = options.delimiter or _sniff(head, name)
    if delimiter == "," and not options.delimiter and _has_decimal_commas_only(head, options):
        delimiter = ";"
        notes.append("Read as one column. If the commas separate columns, pass --delimiter ','.")
    if delimiter == " ":
        text = ALIGNMENT.sub(r"\1", text)

    sample = [fields for _, fields in islice(_records(text, delimiter), skipped + SAMPLE_ROWS)]
    if text.startswith('"') and _has_row_names(sample):
        text = delimiter + text
        sample[0].insert(0, "")
    field_counts = [len(fields) for fields in sample]
    # A footnote is seldom quoted, so it may have more fields than the table.
    footer_counts = [line.count(delimiter) + 1 for line in text[-2000:].split("\n")[-10:]]
    width = max(field_counts + footer_counts)
    lines = _load(database, text, delimiter, width)
    return Grid(width, lines, "line", delimiter=delimiter, field_counts=field_counts, notes=notes)


def _decode(content: bytes, encoding: str | None, notes: list[str]) -> str:
    """The text, with "\\n" after every line."""
    if encoding is None:
        from charset_normalizer import from_bytes

        match = from_bytes(content, cp_isolation=ENCODINGS.split()).best()
        if match is None:
            raise InputError(
                "The file is not a table, or its encoding is unclear. "
                "If it is text, pass --encoding, such as --encoding cp1252."
            )
        text = str(match)
        if not match.encoding.startswith(("utf", "ascii")):
            notes.append(f"Read as {match.encoding}. If names look wrong, pass --encoding.")
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {encoding} cannot read the file: {error}") from error
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.removeprefix("\ufeff")
    return text if text.endswith("\n") and not text.endswith("\n\n") else text.rstrip("\n") + "\n"


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in LINE.finditer(text))


def _sniff(head: list[str], name: str) -> str:
    # Unlike DuckDB's sniffer, this one can be told that "1,5;2,5" is split at the semicolon.
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","] + ([] if ".csv" in name or ".tsv" in name else [" "])
    count = max(SNIFFED_CHARACTERS // max(map(len, head), default=1), 20)
    # Quoted text says nothing about the delimiter, and makes the sniffer quadratic.
    sample = re.sub(r'"[^"]*"|\'', "x", "".join(head[:count]))
    try:
        return sniffer.sniff(sample, "".join(sniffer.preferred)).delimiter
    except csv.Error:  # one column, or rows of uneven length
        return "\t" if ".tsv" in name else ","


def _has_decimal_commas_only(head: list[str], options: ReadOptions) -> bool:
    """Whether lines such as 1,5 are one number each rather than two."""
    numbers = [line for line in head if COMMA_NUMBER.fullmatch(line)]
    others = [line for line in head if "," in line and line not in numbers]
    if not any("," in line for line in numbers) or len(numbers) < len(others):
        return False
    above = head[: head.index(numbers[0])]
    if options.decimal is not None:
        return options.decimal == ","
    if above and ", " not in above[-1]:  # "Weight, kg" could be one name or two
        return "," not in above[-1]
    if others and not above:
        return False
    example = next(line.strip() for line in numbers if "," in line)
    raise InputError(
        f"Lines such as {example!r} could be one number or two. "
        "Pass --decimal ',' for one column, or --delimiter ',' for two."
    )


def _has_row_names(sample: list[list[str]]) -> bool:
    """Whether the header lacks a field for a first column of names, as R's write.table leaves."""
    header, *rows = sample
    return (
        all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The first line and the fields of each record, skipping empty lines as DuckDB does."""
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for fields in reader:
            if fields:
                yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"The quotes on line {line} do not enclose a whole cell ({error}). "
            f"Mend them or, if {delimiter!r} is not what separates cells, pass --delimiter."
        ) from error


def _load(database: Database, text: str, delimiter: str, width: int) -> Sequence[int]:
    """Fill the grid, and return the line on which each record starts."""
    column_list(width)
    # With a single column, DuckDB would make records of empty lines.
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(max(width, 2)))
    quoted = '"' in text
    with database.explaining(f"The file cannot be split into columns at {delimiter!r}"):
        # Padding in parallel fails on a line break inside quotes.
        [(count,)] = database.run(f"""
            CREATE TABLE grid AS SELECT {column_list(width)}
            FROM read_csv({database.stage(text.encode())}, columns = {{{columns}}},
                auto_detect = false, header = false, hive_partitioning = false, strict_mode = true,
                delim = {literal(delimiter)}, quote = '"', escape = '"', new_line = '\\n',
                null_padding = true, parallel = {not quoted})
        """)
    if count == text.count("\n") and not (quoted and text.count('"') % 2):
        return range(1, count + 1)
    # DuckDB gives no line numbers, and silently drops whatever follows an unclosed quote.
    lines = [line for line, _ in _records(text, delimiter)]
    if len(lines) != count:
        raise InputError("Stray quotes make it unclear where the file's rows end.")
    return lines
