"""`bellmix show` and `bellmix sample`: a saved model, whole, in part, or given some columns."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bellmix.cli import options
from bellmix.core import text
from bellmix.core.errors import InputError

if TYPE_CHECKING:
    from bellmix.mixture import Mixture

_CHUNK_CELLS = 1 << 21
_MAX_JSON_NUMBERS = 2_000_000  # which take a few hundred megabytes to print
Given = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Condition on this; repeatable.")
]
Kept = Annotated[str | None, Option(metavar="A,B", help="Keep only these columns.")]


def show(
    model: options.Model,
    given: Given = None,
    columns: Kept = None,
    cdf: Annotated[
        str | None, Option(metavar="X,Y", help="For one column: the share below these.")
    ] = None,
    ppf: Annotated[
        str | None, Option(metavar="P,Q", help="For one column: these quantiles.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Describe a saved model, or one of its marginal or conditional distributions.

    \b
    Example:
      bellmix show model.json --given flipper_length_mm=210 --columns body_mass_g --ppf 0.05,0.95
    """
    from bellmix.mixture import cutoffs, description

    mixture = _narrowed(model, given, columns)
    asked = {}
    for name, listed in ("cdf", cdf), ("ppf", ppf):
        if listed:
            points = options.parse_numbers(f"--{name}", listed)
            asked[name] = list(zip(points, getattr(mixture, name)(points).tolist(), strict=True))
    mean = mixture.mean()
    if as_json:
        n_numbers = mixture.n_components * mixture.n_features**2
        if n_numbers > _MAX_JSON_NUMBERS and not mixture.matrices.is_dense:
            raise InputError(
                f"--json would spell this model's variances out as {n_numbers:,} covariances, and "
                f"the limit is {_MAX_JSON_NUMBERS:,}; choose some --columns, or read the model file"
            )
        overall = {"mean": mean.tolist(), "covariance": mixture.covariance().tolist()}
        # JSON has no infinity, which is what the quantiles 0 and 1 are.
        finite = {
            name: [[value if math.isfinite(value) else None for value in pair] for pair in pairs]
            for name, pairs in asked.items()
        }
        options.print_json(description.as_json(mixture) | overall | finite)
        return
    overall_rows = [
        [name, text.number(centre, spread), text.number(spread)]
        for name, centre, spread in zip(
            description.column_names(mixture), mean, mixture.variance() ** 0.5, strict=True
        )
    ]
    lines = description.error_notes(mixture) + cutoffs.cutoff_sentences(mixture)
    lines += cutoffs.mode_notes(mixture)
    lines += [f"{name}({x:g}) = {y:.8g}" for name, pairs in asked.items() for x, y in pairs]
    parts = [
        description.component_table(mixture),
        text.table([["overall", "mean", "standard deviation"], *overall_rows])
        if overall_rows
        else "",
        text.paragraphs(lines),
    ]
    print("\n\n".join(filter(None, parts)))


def sample(
    model: options.Model,
    n: Annotated[int, Option("-n", min=1, metavar="N", help="How many rows to draw.")] = 1000,
    given: Given = None,
    columns: Kept = None,
    output: Annotated[
        str, Option(metavar="FILE", help="CSV, Parquet or xlsx; - prints CSV.")
    ] = "-",
    seed: options.Seed = 0,
) -> None:
    """Draw rows from a saved model, each with the component that it came from.

    \b
    Example:
      bellmix sample model.json -n 1000 --output draws.csv
    """
    import numpy as np

    from bellmix.cli.predict import component_columns, in_table_order, spellings
    from bellmix.io import check_table_destination, write_rows
    from bellmix.mixture.description import all_column_names

    mixture, random = _narrowed(model, given, columns), np.random.default_rng(seed)
    check_table_destination(output, None, [model])
    names, step = all_column_names(mixture), _CHUNK_CELLS // mixture.width

    def origins(labels: Any) -> dict[str, Any]:
        grouped = {"group": np.array([*mixture.groups, -1])[labels]} if mixture.groups else {}
        return component_columns(mixture, labels) | grouped

    if clashes := set(names) & set(origins(0)):
        options.note(
            f"The model's column {' and '.join(sorted(clashes))} is written with _value after it."
        )
        names = [f"{name}_value" if name in clashes else name for name in names]

    def runs() -> Iterator[dict[str, Any]]:
        for start in range(0, n, step):
            rows, labels = mixture.draw(min(step, n - start), random)
            draws = in_table_order(mixture, rows.values, rows.codes)
            yield dict(zip(names, draws, strict=True)) | origins(labels)

    levels = {names[column.place]: column.levels for column in mixture.categorical}
    write_rows(output, None, runs(), spellings(mixture) | levels)


def _narrowed(model: str, given: list[str] | None, columns: str | None) -> "Mixture":
    from bellmix.mixture import Mixture
    from bellmix.mixture.conditioning import places_of
    from bellmix.mixture.description import with_names

    mixture = with_names(Mixture.load(model))
    if given:
        names, values = zip(*(_name_and_value(entry, mixture) for entry in given), strict=True)
        if not all(names):
            raise InputError("--given takes COLUMN=VALUE")
        cells: list[Any] = []
        for place, value in zip(places_of(mixture, names), values, strict=True):
            is_number = place in mixture.gaussian_places
            cells += options.parse_numbers("--given", value) if is_number else [value]
        mixture = mixture.condition(names, cells)
    return (
        mixture.marginal(options.split_names(columns, mixture.all_columns)) if columns else mixture
    )


def _name_and_value(entry: str, mixture: "Mixture") -> tuple[str, str]:
    """A column's name may hold "=", and so may a level such as "<=50"."""
    named = (c.name for c in mixture.categorical if entry.startswith(f"{c.name}="))
    name = next(named, None) or entry.rpartition("=")[0]
    return name, entry[len(name) + 1 :]
