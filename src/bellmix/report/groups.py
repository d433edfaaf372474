"""The report of `bellmix cluster`."""

import os

from bellmix.data.rows import Rows
from bellmix.grouping.result import Clustering
from bellmix.plot import style
from bellmix.report.images import house_style
from bellmix.report.pictures import overview_picture, pairs_picture, row_pictures
from bellmix.report.rendering import write_page


def write_groups_report(
    path: str | os.PathLike[str], found: Clustering, rows: Rows, *, title: str, command: str
) -> None:
    """`rows` have the fitted columns. `command` is shown as the recipe."""
    mixture = found.mixture
    with house_style():
        pictures = row_pictures(mixture, rows, found.cutoff_intervals)
        pictures += overview_picture(mixture) + pairs_picture(mixture, rows)
    write_page(
        path,
        "groups.html",
        found=found,
        opening=found.opening(),
        title=title,
        command=command,
        colours=[style.colour(group) for group in range(found.n_groups)],
        pictures=pictures,
    )
