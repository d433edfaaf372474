"""`bellmix predict`, and the labelled rows that it shares with `fit`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bellmix.cli import options
from bellmix.core.errors import InputError

if TYPE_CHECKING:
    from bellmix.data.rows import Rows
    from bellmix.io import Table
    from bellmix.mixture import Mixture

_CHUNK_CELLS = 1 << 21


@options.reads_file
def predict(
    model: options.Model,
    file: options.File,
    *,
    output: Annotated[
        str, Option(metavar="FILE", help="CSV, Parquet or xlsx; - prints CSV.")
    ] = "-",
    impute: Annotated[
        bool,
        Option(
            "--impute",
            help="Add the columns with their gaps filled in, even ones that the file lacks.",
        ),
    ] = False,
    distances: Annotated[
        bool, Option("--distances", help="Add the Mahalanobis distance to each component.")
    ] = False,
    errors: options.Errors = None,
    jobs: options.Jobs = None,
    file_format: options.FileFormat,
) -> None:
    """Label a file's rows with a saved model. Columns are matched by name.

    \b
    Example:
      bellmix predict model.json new.csv --output rows.csv
    """
    from bellmix.io import check_table_destination
    from bellmix.mixture import Mixture
    from bellmix.mixture.deconvolved import caution_without_errors

    mixture, table = Mixture.load(model), file_format.read(file, jobs)
    check_table_destination(output, table, [model, *table.paths])
    names = mixture.all_columns or ()
    present = [name for name in names if table.find(name)]
    if absent := ", ".join(repr(name) for name in names if name not in present):
        if not (impute and present):
            raise InputError(
                f"{file} lacks the model's columns {absent}; it has {', '.join(table.names)}"
            )
        options.note(f"The file lacks {absent}, which is imputed in every row.")
    if mixture.categorical and not names:
        # Without names, the model's columns are all those of the file.
        present = list(table.names)
    levels = (mixture.marginal(present) if absent else mixture).categorical
    measured = options.parse_errors(errors, table)
    if not measured and (caution := caution_without_errors(mixture, "--errors")):
        options.note(caution)
    source, _ = options.source_of(table, present, None, jobs=jobs, levels=levels, errors=measured)
    write_labelled(output, table, source, mixture, impute=impute, distances=distances)


def write_labelled(
    path: str,
    table: "Table",
    source: Any,
    mixture: "Mixture",
    *,
    impute: bool = False,
    distances: bool = False,
) -> None:
    """Write the table with each row's label, probabilities and log-density after it."""
    from bellmix.data.rows import Rows
    from bellmix.io import write_rows

    def runs() -> Iterator[dict[str, Any]]:
        step = max(1, _CHUNK_CELLS // (mixture.n_components + mixture.width))
        for chunk in [source] if isinstance(source, Rows) else source:
            for start in range(0, chunk.n_rows, step):
                rows = _widened(chunk.take(slice(start, start + step)), mixture)
                yield _added_columns(rows, mixture, names, impute, distances)

    fitted = {table.find(name) or name for name in source.names}
    names = mixture.all_columns or (table.names if mixture.categorical else source.names)
    spelled = spellings(mixture) | {
        f"{names[c.place]}_imputed": c.levels for c in mixture.categorical
    }
    for wanted, used in write_rows(path, table, runs(), spelled, fitted).items():
        if wanted != used:
            options.note(f"The file already has a column {wanted!r}, so the new one is {used!r}.")


def _widened(rows: "Rows", mixture: "Mixture") -> "Rows":
    """With the model's columns that the rows lack as missing cells."""
    from dataclasses import replace

    import numpy as np

    from bellmix.data.source import width_of

    if mixture.columns is None or rows.names is None or width_of(rows) == mixture.width:
        return rows
    values = np.full((rows.n_rows, mixture.n_features), np.nan)
    places = [mixture.columns.index(name) for name in rows.names]
    values[:, places] = rows.values
    if rows.errors is not None:
        errors = np.zeros(values.shape)
        errors[:, places] = rows.errors
        rows = replace(rows, errors=errors)
    rows = replace(rows, values=values, names=mixture.columns, incomplete=mixture.n_features > 0)
    if not mixture.categorical:
        return rows
    codes = np.full((rows.n_rows, len(mixture.categorical)), -1, dtype=np.int32)
    if rows.codes is not None:
        names = [column.name for column in mixture.categorical]
        codes[:, [names.index(column.name) for column in rows.categorical]] = rows.codes
    return replace(rows, codes=codes, categorical=mixture.categorical)


def _added_columns(
    rows: "Rows", mixture: "Mixture", names: Sequence[str], impute: bool, distances: bool
) -> dict[str, Any]:
    import numpy as np

    from bellmix.mixture import conditioning, groups

    results = mixture.score_rows(rows, "labels", "responsibilities", "log_densities")
    shares, labels, prefix = results.responsibilities, results.labels, "responsibility"
    added = component_columns(mixture, labels)
    if mixture.groups:
        shares, prefix = shares @ groups.membership(mixture), "probability"
        labels = groups.most_probable(mixture, shares)
        added = {"group": labels}
    added["probability"] = shares[np.arange(rows.n_rows), labels]
    terms = [*range(mixture.n_groups), "noise"]
    added |= {f"{prefix}_{k}": column for k, column in zip(terms, shares.T, strict=False)}
    added["log_density"] = results.log_densities
    if rows.errors is not None:
        means, variances = mixture.true_values(rows)
        for j, place in enumerate(mixture.gaussian_places):
            name = names[place]
            added |= {f"{name}_true": means[:, j], f"{name}_true_sd": np.sqrt(variances[:, j])}
    if distances:
        added |= {f"distance_{k}": column for k, column in enumerate(mixture.mahalanobis(rows).T)}
    if impute:
        columns = in_table_order(mixture, *conditioning.impute(mixture, mixture.check(rows)))
        added |= {f"{name}_imputed": column for name, column in zip(names, columns, strict=True)}
    return added


def in_table_order(mixture: "Mixture", values: Any, codes: Any) -> list[Any]:
    """Each column (n,) of the Gaussian cells and of any codes."""
    columns = list(values.T)
    for j, column in enumerate(mixture.categorical):
        columns.insert(column.place, codes[:, j])
    return columns


def component_columns(mixture: "Mixture", labels: Any) -> dict[str, Any]:
    named = {"component_name": labels + 1} if mixture.component_names else {}
    return {"component": labels} | named


def spellings(mixture: "Mixture") -> dict[str, Sequence[str]]:
    return (
        {"component_name": ["noise", *mixture.component_names]} if mixture.component_names else {}
    )
