"""Options that several commands share, and reading the file that they describe."""

import inspect
import json
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bellmix.core.errors import InputError
from bellmix.core.text import printable

if TYPE_CHECKING:
    from bellmix.data.levels import Categorical
    from bellmix.data.source import Source
    from bellmix.io import Table

File = Annotated[
    str,
    Argument(metavar="FILE", help="CSV or other text, Parquet, xlsx, .npy; - is standard input."),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A model file from --model.")]
Columns = Annotated[
    str | None, Option(metavar="A,B", help="The columns to use; by default the numeric ones.")
]
Exclude = Annotated[str | None, Option(metavar="A,B", help="Columns to leave out.")]
CategoricalColumns = Annotated[
    str | None,
    Option(metavar="A,B", help="Columns to fit as categories; auto takes text and codes."),
]
Describe = Annotated[
    str | None, Option(metavar="A,B", help="Columns to compare between the groups, and not to fit.")
]
Transforms = Annotated[
    str,
    Option(
        metavar="KIND", help="For skewed columns: auto, none, log, asinh, sqrt, or A=log,B=auto."
    ),
]
ModelFile = Annotated[str | None, Option(metavar="FILE", help="Save the model as JSON.")]
Output = Annotated[
    str | None,
    Option(metavar="FILE", help="Save the labelled rows as CSV, Parquet or xlsx; - prints them."),
]
Report = Annotated[str | None, Option(metavar="FILE", help="Save an HTML report.")]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="A column of frequencies.")]
Errors = Annotated[
    str | None,
    Option(metavar="A=E,B=F", help="For measured columns, the column of their standard errors."),
]
FixedParts = Annotated[
    str | None,
    Option(metavar="PARTS", help="What to hold at the start, such as variances,weights,means:0."),
]
Covariance = Annotated[
    str, Option(metavar="NAME", help="full, tied, diag, spherical, or a code from EII to VVV.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads; by default all that are allowed.")]


@dataclass(frozen=True)
class FileFormat:
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="Between cells; also tab or space.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark, . or ,")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1252.")] = None
    header_row: Annotated[int | None, Option(metavar="N", help="The header's line; 0 if none.")] = (
        None
    )
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Also means missing; repeatable.")
    ] = None

    def read(self, file: str, jobs: int | None = None) -> "Table":
        from bellmix.engine.threads import count_threads
        from bellmix.io import ReadOptions, read_table

        given = {name: value for name, value in vars(self).items() if value is not None}
        table = read_table(file, ReadOptions(**given), count_threads(jobs))
        for line in table.notes:
            note(line)
        return table


def reads_file(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of the command's `file_format` as an option of its own."""
    signature, names = inspect.signature(command), [field.name for field in fields(FileFormat)]

    @wraps(command)
    def gathered(**arguments: Any) -> None:
        command(
            file_format=FileFormat(**{name: arguments.pop(name) for name in names}), **arguments
        )

    own = [p for p in signature.parameters.values() if p.name != "file_format"]
    added = [
        p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(FileFormat).parameters.values()
    ]
    gathered.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in own + added}
    return gathered


def note(line: str) -> None:
    print(printable(line), file=sys.stderr)


def note_written(*paths: str | None) -> None:
    if written := [path for path in paths if path and path != "-"]:
        note(f"Wrote {', '.join(written)}.")


def command() -> str:
    """The one that is running."""
    return shlex.join(["bellmix", *sys.argv[1:]])


def require_one_printer(as_json: bool, output: str | None) -> None:
    if as_json and output == "-":
        raise InputError("--json and --output - would both print; send the rows to a file")


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def split_names(listed: str | None, known: tuple[str, ...] | None = None) -> list[str]:
    """Names separated by commas; one that has a comma goes in double quotes, unless it is alone."""
    import csv

    if listed is None or listed in (known or ()):
        return [listed] if listed else []
    return [name.strip() for name in next(csv.reader([listed], skipinitialspace=True), [])]


def categorical_names(listed: str | None, table: "Table") -> Any:
    return listed if listed in (None, "auto") else split_names(listed, table.names)


def parse_transforms(listed: str, table: "Table") -> Any:
    """One kind for every column, or COLUMN=KIND for some."""
    if "=" not in listed:
        return None if listed == "none" else listed
    entries = [entry.rpartition("=") for entry in split_names(listed)]
    if not all(name for name, _, _ in entries):
        raise InputError(f"--transforms takes one kind, or COLUMN=KIND for each, not {listed!r}")
    return {table.column(name).name: None if kind == "none" else kind for name, _, kind in entries}


def parse_errors(listed: str | None, table: "Table") -> dict[str, str]:
    from bellmix.data.error_columns import error_columns

    entries = [entry.partition("=") for entry in split_names(listed)]
    if listed is not None and not (entries and all(name and error for name, _, error in entries)):
        raise InputError(f"--errors takes COLUMN=ERRORS for each, as in age=error, not {listed!r}")
    if len({name for name, _, _ in entries}) < len(entries):
        raise InputError(f"--errors names a column twice: {listed!r}")
    return error_columns(table, {name: error for name, _, error in entries})


def parse_numbers(option: str, listed: str) -> list[float]:
    """Decimals or fractions, with any brackets around them."""
    # A minus that was copied from a book is not a hyphen.
    words = re.findall(r"[^\s,;()\[\]{}]+", listed.replace("\N{MINUS SIGN}", "-"))
    try:
        parts = (word.partition("/") for word in words)
        return [float(top) / float(bottom if slash else 1) for top, slash, bottom in parts]
    except (ValueError, ZeroDivisionError):
        raise InputError(
            f"{option} takes numbers or fractions separated by commas, not {listed!r}"
        ) from None


def parse_fixed(listed: str | None) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    for entry in split_names(listed):
        name, _, component = entry.partition(":")
        if component and not component.isdecimal():
            raise InputError(f"--fixed takes parts such as means or means:0, not {entry!r}")
        name = "covariances" if name == "variances" else name
        whole = not component or parts.get(name) is True
        parts[name] = whole or [*parts.get(name, []), int(component)]
    return parts


def source_of(
    table: "Table",
    columns: list[str] | None,
    exclude: str | None,
    weights: str | None = None,
    labels: str | None = None,
    jobs: int | None = None,
    categorical: Any = None,
    levels: "Categorical" = (),
    described: Sequence[str] = (),
    errors: dict[str, str] | None = None,
) -> tuple["Source", dict[str, str]]:
    """The chosen columns' rows, and why each other column is left out.

    `categorical` is as for `GaussianMixture`. `levels` are instead those that a model has already.
    """
    from bellmix.data.error_columns import notes_on_error_columns
    from bellmix.data.file_columns import choose_typed_columns
    from bellmix.data.files import TableRows
    from bellmix.data.validation import InputRules
    from bellmix.engine.threads import count_threads

    left_out = [*split_names(exclude, table.names), *filter(None, (weights, labels)), *described]
    left_out += (errors := errors or {}).values()
    reading = InputRules(count_threads(jobs), categorical=levels)
    choice, reading = choose_typed_columns(table, columns or None, left_out, reading, categorical)
    if levels and (choice.names != tuple(columns or ()) or len(choice.names) <= levels[-1].place):
        raise InputError("the columns must be those of the model")
    for line in choice.notes:
        note(line)
    source = TableRows(table, choice.names, reading, weights, labels, errors).source()
    for line in () if columns else notes_on_error_columns(source):
        note(line)
    roles = {weights: "the weights", labels: "the known groups"}
    roles |= dict.fromkeys(errors.values(), "measurement errors")
    reasons = {table.find(name): role for name, role in roles.items() if name} | choice.left_out
    used = set(map(table.find, choice.names))
    others = [name for name in table.names if name not in used]
    return source, {name: reasons.get(name, "by request") for name in others}


def other_source(table: "Table", names: list[str], jobs: int | None) -> "Source | None":
    """The columns of --describe."""
    return source_of(table, names, None, jobs=jobs, categorical="auto")[0] if names else None


def check_destinations(
    table: "Table", start: str | None, output: str | None, others: list[str | None]
) -> None:
    from bellmix.io import check_destination, check_table_destination

    inputs = [*table.paths, Path(start)] if start else table.paths
    if output:
        check_table_destination(output, table, inputs)
    for path in filter(None, others):
        check_destination(path, inputs)
    paths = [Path(path).resolve() for path in (output, *others) if path]
    if len(set(paths)) < len(paths):
        raise InputError(
            "--output, --model, --report and --checkpoint each need a file of their own"
        )
