"""`bellmix cluster`."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from bellmix.cli import options
from bellmix.cli.options import FileFormat, split_names
from bellmix.cli.wording import with_option_names
from bellmix.core.errors import InputError


@options.reads_file
def cluster(
    file: options.File,
    *,
    k: Annotated[
        str, Option("-k", metavar="N", help="The number of groups, or auto (the default).")
    ] = "auto",
    columns: Annotated[
        str | None, Option(metavar="A,B", help="Fit exactly these; by default the measurements.")
    ] = None,
    exclude: options.Exclude = None,
    categorical: options.CategoricalColumns = None,
    describe: options.Describe = None,
    transforms: options.Transforms = "auto",
    weights: options.Weights = None,
    model: options.ModelFile = None,
    output: options.Output = None,
    report: options.Report = None,
    as_json: options.Json = False,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    file_format: FileFormat,
) -> None:
    """Find the groups in a file, and say what sets them apart.

    \b
    Example:
      bellmix cluster examples/penguins.csv --output rows.csv --report groups.html
    """
    from dataclasses import replace

    import numpy as np

    from bellmix.cli.predict import write_labelled
    from bellmix.grouping import driver
    from bellmix.grouping.columns import names_of, part_of

    if not re.fullmatch(r"auto|\d{1,9}", k):
        raise InputError(f"-k takes a number or auto, not {k!r}")
    options.require_one_printer(as_json, output)
    table = file_format.read(file, jobs)
    options.check_destinations(table, None, output, [model, report])
    chosen, wanted = (
        split_names(columns, table.names),
        options.categorical_names(categorical, table),
    )
    described = [table.column(name).name for name in split_names(describe, table.names)]
    read = chosen and [*chosen, *described]
    # Text is read even if it is not fitted, to describe the groups.
    source, left_out = options.source_of(
        table, read, exclude, weights, None, jobs, wanted or "auto"
    )
    names = names_of(source)
    named = [column.name for column in source.categorical if wanted]
    if absent := set(described) - {table.find(name) for name in names}:
        raise InputError(f"--describe names {min(absent)!r}, which was left out")
    aside = [j for j, name in enumerate(names) if table.find(name) in described]
    if len(aside) == len(names):
        raise InputError("--describe leaves no column to fit")
    request = driver.Request(
        k if k == "auto" else int(k),
        options.parse_transforms(transforms, table),
        [j for j, name in enumerate(names) if (chosen or name in named) and j not in aside],
        aside,
        fits_text=False,
    )
    found = driver.cluster(source, request, np.random.RandomState(seed))
    found = replace(found, left_out=left_out, reword=with_option_names)
    if model:
        found.mixture.replace(details=found.mixture.details | found.details()).save(model)
    if output:
        write_labelled(output, table, part_of(source, found.places), found.mixture)
    if report:
        from bellmix.report.groups import write_groups_report

        rows = part_of(source.sample(), found.places).sample()
        write_groups_report(report, found, rows, title=Path(file).name, command=options.command())
    if as_json:
        options.print_json(found.as_json())
    else:
        print(found.summary(), file=sys.stderr if output == "-" else sys.stdout)
    options.note_written(model, output, report)
