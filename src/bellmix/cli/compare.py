"""`bellmix compare`."""

from typing import Annotated

from typer import Option

from bellmix.cli import options


@options.reads_file
def compare(
    file: options.File,
    *,
    k: Annotated[int, Option("-k", min=1, metavar="K", help="The number of groups.")],
    covariance: options.Covariance = "full",
    scale: Annotated[
        str,
        Option(
            metavar="HOW",
            help="Columns for k-means: standard, none, or auto for the better of those.",
        ),
    ] = "auto",
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    weights: options.Weights = None,
    as_json: options.Json = False,
    seed: options.Seed = 0,
    file_format: options.FileFormat,
) -> None:
    """Fit a mixture and k-means to the same rows, and say which suits them.

    \b
    Example:
      bellmix compare examples/penguins.csv -k 3 --exclude year
    """
    from bellmix.analysis.comparison import compare_with_kmeans

    table = file_format.read(file)
    source, _ = options.source_of(
        table, options.split_names(columns, table.names), exclude, weights
    )
    result = compare_with_kmeans(
        source, k, covariance_type=covariance, scale=scale, random_state=seed
    )
    if as_json:
        options.print_json(result.as_json())
    else:
        print(result)
