"""`bellmix explain`."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bellmix.cli import options
from bellmix.core.errors import InputError, require_choice

if TYPE_CHECKING:
    from bellmix.data.rows import Rows
    from bellmix.io import Table
    from bellmix.mixture import Mixture

# An exercise is shown whole. Of a longer table, a few rows make the point.
_ALL_SHOWN, _FIRST_SHOWN = 12, 5
_COORDINATE = re.compile(r"[xyz]_?\d?", re.IGNORECASE)


@options.reads_file
def explain(
    file: Annotated[
        str | None, Argument(metavar="[FILE]", help="The points, unless --points has them.")
    ] = None,
    *,
    points: Annotated[
        str | None,
        Option(metavar="LIST", help='The points: 1,2,7/2 or, for two columns, "0,0;1,2;3,4".'),
    ] = None,
    k: Annotated[
        int | None, Option("-k", min=1, metavar="K", help="Components, unless the start says.")
    ] = None,
    start: Annotated[str | None, Option(metavar="FILE", help="A model file to start from.")] = None,
    means: Annotated[
        str | None,
        Option(metavar="LIST", help='Starting means: 1,5 or, for two columns, "0,0;3,4".'),
    ] = None,
    variances: Annotated[
        str | None,
        Option(metavar="LIST", help="Starting variances: 1, K, K x d or K x d x d numbers."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="LIST", help="Starting weights; equal by default.")
    ] = None,
    fixed: options.FixedParts = None,
    covariance: options.Covariance = "full",
    iterations: Annotated[int, Option(min=1, metavar="N", help="How many iterations to show.")] = 3,
    rows: Annotated[
        int | None,
        Option(min=1, metavar="N", help="How many rows to work through; all of up to 12, else 5."),
    ] = None,
    style: Annotated[
        str, Option("--format", metavar="NAME", help="text, markdown or json.")
    ] = "text",
    as_json: options.Json = False,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    file_format: options.FileFormat,
) -> None:
    """Work through EM step by step with an exercise's numbers.

    \b
    Example:
      bellmix explain examples/five_points.csv --means 2,8 --variances 4,4 --weights 0.5,0.5
      bellmix explain --points 1,2,3,4,5,6 --means 2,5 --variances 1 --fixed variances
    """
    from bellmix.analysis.steps import em_steps
    from bellmix.analysis.walkthrough import as_markdown, as_text, walk_through
    from bellmix.mixture import Mixture

    require_choice("--format", style, ("text", "markdown", "json"))
    first, held = Mixture.load(start) if start else None, options.parse_fixed(fixed)
    names = first.columns if first else None
    if file is not None and points is None:
        source = _rows_of_file(file_format.read(file), columns, exclude, names)
    elif points is not None and file is None:
        source = _typed_rows(points, names)
    else:
        raise InputError("give either a file or --points, as in --points 1,2,5,6")
    for part, option, given in (
        ("means", "--means", means),
        ("covariances", "--variances", variances),
    ):
        if part in held and given is None and first is None:
            raise InputError(f"--fixed holds known values, so give them with {option} or --start")
    first = _start(source, first, k, means, variances, weights, seed, covariance)
    steps = em_steps(source, first, covariance_type=covariance, fixed=held, max_iter=iterations)
    n_shown = rows or (source.n_rows if source.n_rows <= _ALL_SHOWN else _FIRST_SHOWN)
    document = walk_through(steps, n_shown, covariance)
    if as_json or style == "json":
        options.print_json(document)
    else:
        print(as_text(document) if style == "text" else as_markdown(document))


def _typed_rows(points: str, names: tuple[str, ...] | None) -> "Rows":
    """Semicolons or brackets part the points. Without any, each number is one."""
    from dataclasses import replace

    from bellmix.data.validation import InputRules

    parts = (options.parse_numbers("--points", part) for part in re.split(r"[;)\]]", points))
    cells = [numbers for numbers in parts if numbers]
    if not cells or len(set(map(len, cells))) > 1:
        raise InputError(f"--points needs the same count of numbers in each point, not {points!r}")
    rows = InputRules(flat="column").rows(cells[0] if len(cells) == 1 else cells)
    d = rows.n_columns
    own = ("x",) if d == 1 else tuple(f"x{j + 1}" for j in range(d))
    return replace(rows, names=names if names and len(names) == d else own)


def _rows_of_file(
    table: "Table", columns: str | None, exclude: str | None, names: tuple[str, ...] | None
) -> "Rows":
    """An exercise's points may well be 1, 2, 3 and so on, which elsewhere would count the rows."""
    from bellmix.io import choose_columns

    chosen = options.split_names(columns, table.names) or list(names or ())
    if not chosen:
        counters: list[str] = []

        def kept(name: str, reason: str) -> bool:
            counters.extend([name] * (reason == "row counter"))
            return reason == "row counter"

        found = choose_columns(table, None, options.split_names(exclude, table.names), kept).names
        coordinates = [name for name in counters if _COORDINATE.fullmatch(name)]
        if coordinates or len(counters) == len(found):
            chosen = [name for name in found if name in coordinates or name not in counters]
            chosen = chosen or counters[-1:]
    source, _ = options.source_of(table, chosen, exclude)
    if source.sample() is not source:
        raise InputError("the file is too large to work through; give explain a part of it")
    return source.sample()


def _start(
    rows: "Rows",
    first: "Mixture | None",
    k: int | None,
    means: str | None,
    variances: str | None,
    weights: str | None,
    seed: int,
    covariance: str,
) -> "Mixture":
    """The model file or a simple start, with any parts that were given in place of its own."""
    import numpy as np

    from bellmix.analysis.steps import simple_start

    d, changes = rows.n_columns, {}
    given = {
        name: np.array(options.parse_numbers(f"--{name}", listed))
        for name, listed in (("means", means), ("variances", variances), ("weights", weights))
        if listed is not None
    }
    k = (
        k
        or (first and first.n_components)
        or len(given.get("weights", ()))
        or len(given.get("means", ())) // d
    )
    if not k:
        raise InputError(f"give -k, --start, or --means with {d} numbers for each component")
    if first and first.n_components != k:
        raise InputError(f"the start has {first.n_components} components, but -k is {k}")
    shapes: dict[str, list[tuple[int, ...]]] = {
        "weights": [(k,)],
        "means": [(k, d)],
        "variances": [(1, 1), (k, 1), (k, d), (k, d, d)],
    }
    for name, values in given.items():
        sizes = {int(np.prod(shape)): shape for shape in shapes[name]}
        if len(values) not in sizes:
            wanted = " or ".join(map(str, sizes))
            raise InputError(
                f"--{name} needs {wanted} numbers for K = {k} and d = {d}, not {len(values)}"
            )
        changes[name] = values.reshape(sizes[len(values)])
    if (spread := changes.pop("variances", None)) is not None:
        changes["covariances"] = spread if spread.ndim == 3 else np.broadcast_to(spread, (k, d))
    first = first or simple_start(rows, k, np.random.RandomState(seed), covariance)
    return first.replace(**changes)
