"""The figures of a report, each with its caption."""

from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from bellmix import plot
from bellmix.data.rows import Rows
from bellmix.fit.result import Result
from bellmix.mixture import Mixture
from bellmix.mixture.cutoffs import Intervals, cutoffs_of
from bellmix.plot import style
from bellmix.plot.overviews import PROFILE_ENTRIES, count_entries, heat_map_size
from bellmix.plot.pictures import PAIRED_COLUMNS
from bellmix.plot.scene import POINTS
from bellmix.report.images import address_of, image_of

# More lines than this make a tangle, and more colours cannot be told apart in small panels.
_MOST_LINES, _MOST_IN_PANELS = 6, 10


class Picture(NamedTuple):
    address: str
    title: str
    caption: str
    wide: bool = False


def row_pictures(mixture: Mixture, rows: Rows, intervals: Intervals | None) -> list[Picture]:
    """The rows under the mixture: all the columns at once, and then the most telling one."""
    pictures, d, noun = [], mixture.n_features, _noun(mixture)
    several = mixture.n_groups > 1
    if d > 1:
        caption = f"Each mark is a row, in the colour of its likeliest {noun}. "
        caption += f"An outline holds 95% of one component{' of a group' * bool(mixture.groups)}."
        if d > 2:
            caption += " Each axis is a blend of the columns"
            caption += f", chosen to show the {noun}s apart." if several else "."
        if rows.n_rows > POINTS:
            caption += f" At most {POINTS:,} rows are drawn."
        pictures.append(Picture(image_of(plot.scatter, mixture, rows), "The rows", caption))
    if d > 0:
        caption = f"Bars are the rows, curves the {noun}s, and the dashed line is their sum."
        if real := [cutoff for cutoff in cutoffs_of(mixture, intervals) if cutoff.is_real]:
            caption += " A solid upright line is a cut-off"
            caption += ", and its band the interval." if any(c.interval for c in real) else "."
        title = "The rows" if d == 1 else "The most telling column" if several else "One column"
        address = image_of(partial(plot.histogram, intervals=intervals), mixture, rows)
        pictures.append(Picture(address, title, caption))
    return pictures


def doubt_pictures(fit: Result, rows: Rows) -> list[Picture]:
    mixture = fit.mixture
    if len(fit.all_sizes) == 1 or mixture.n_features == 0:
        return []
    caption = "The larger a mark, the less sure it is which component the row belongs to."
    if mixture.n_features == 1:
        caption = "Where curves cross, a row could belong to either component."
    sizes = "Each component's share, and N_k, the number of rows that it accounts for."
    return [
        Picture(image_of(plot.uncertainty, mixture, rows), "Uncertainty", caption),
        Picture(image_of(plot.weights, mixture, fit.all_sizes), "Sizes", sizes),
    ]


def pairs_picture(mixture: Mixture, rows: Rows) -> list[Picture]:
    """None if the scatter shows every column, or small panels of so many groups cannot be read."""
    if (d := mixture.n_features) <= 2 or mixture.n_groups > _MOST_IN_PANELS:
        return []
    m, figure = min(d, PAIRED_COLUMNS), Figure((7.2, 6.4), layout="constrained")
    plot.pairs(mixture, rows, ax=figure.subplots(m, m))
    caption = "Each column alone, and below it each pair of columns."
    if d > m:
        best = f", those that separate the {_noun(mixture)}s best" * (mixture.n_groups > 1)
        caption += f" These are {m} of the {d}{best}."
    return [Picture(address_of(figure), "Column by column", caption, wide=True)]


def overview_picture(mixture: Mixture) -> list[Picture]:
    """The profile plot, or the heat map if there is too much for lines."""
    n_entries, noun = count_entries(mixture), _noun(mixture)
    if mixture.n_groups == 1 or n_entries == 1:
        return []
    if n_entries <= PROFILE_ENTRIES and mixture.n_groups <= _MOST_LINES:
        ax = plot.profiles(mixture, ax=Figure((7.2, 3.8), layout="constrained").subplots())
        caption = f"Each line is a {noun}, with its share of the rows."
        if mixture.n_features:
            caption += " Above the dotted line it is higher than the average of all rows."
    else:
        figure = Figure(heat_map_size(n_entries), layout="constrained")
        ax = plot.heat_map(mixture, ax=figure.subplots())
        ax.set_xlabel(noun, **style.LITERAL)
        caption = "Red is above the average of all rows, and blue below."
    return [Picture(address_of(ax.figure), "Profiles", caption, wide=True)]


def _noun(mixture: Mixture) -> str:
    return "group" if mixture.groups else "component"
