"""All the columns at once: a line for each component, or a heat map."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from bellmix.analysis.describing import profiles_of
from bellmix.analysis.traits import ColumnProfile, Description
from bellmix.core import text
from bellmix.core.arrays import Floats
from bellmix.mixture import Mixture
from bellmix.mixture.description import group_names
from bellmix.plot import style
from bellmix.plot.scene import mixture_in

# The most means and levels that each plot has room for.
PROFILE_ENTRIES, _HEAT_ENTRIES = 24, 60
_NUMBERED_CELLS, _NAMED_COMPONENTS = 200, 12
_STANDARDISED = "standard deviations from all rows"


class Overview(NamedTuple):
    """m entries, each a column's mean or a level's share."""

    names: list[str]
    labels: list[str]
    # (K, m): in the data's units, and in deviations from all rows.
    values: Floats
    effects: Floats
    are_shares: list[bool]
    remarks: list[str]


def count_entries(mixture: Mixture) -> int:
    counts = [len(column.levels) for column in mixture.categorical]
    return mixture.n_features + sum(counts) - counts.count(2)


def overview_of(model: Any, most: int) -> Overview:
    """In the columns' own order. If there are too many entries, the most telling are kept."""
    columns: list[ColumnProfile]
    if isinstance(model, Description):
        names, weights, columns = model.names, model.weights, list(model.columns.values())
    else:
        mixture = mixture_in(model)
        names, columns = group_names(mixture), profiles_of(mixture)
        weights = columns[0].weights * mixture.weights.sum()
    # One of a flag's two levels says it all.
    entries = [(c, j) for c in columns for j in range(len(c.overall) == 2, len(c.overall))]
    values = np.column_stack([column.values[:, j] for column, j in entries])
    effects = np.hstack([c.effects[:, int(len(c.overall) == 2) :] for c in columns])
    kept = np.sort(np.argsort(-(weights @ np.nan_to_num(effects) ** 2), kind="stable")[:most])
    return Overview(
        [
            f"{style.shortened(name, 20)} ({weight:.0%})"
            for name, weight in zip(names, weights, strict=False)
        ],
        [style.shortened(entries[e][0].labels[entries[e][1]]) for e in kept],
        values[:, kept],
        effects[:, kept],
        [entries[e][0].levels is not None for e in kept],
        [f"the {most} most telling of {len(entries)}"] * (len(entries) > most),
    )


def profiles(model: Any, *, standardise: bool | None = None, ax: Axes | None = None) -> Axes:
    """The profile plot: a line for each component, through its means and its shares of levels.

    The 24 most telling are drawn. Of a column with two levels, only the second is.

    Parameters
    ----------
    model : estimator, Mixture or Description
        A fitted model, or the result of its `describe`, which may have further columns.
    standardise : bool, optional
        Whether to draw deviations from all rows, and not the data's own units. By default it does
        unless all columns are categorical.
    ax : Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> from bellmix import Mixture, plot
    >>> mixture = Mixture([0.7, 0.3], [[0, 0], [5, 3]], [[1, 1], [1, 2]], ["a", "b"])
    >>> plot.profiles(mixture, standardise=False).get_ylabel()
    'mean'
    """
    view = overview_of(model, PROFILE_ENTRIES)
    standardise = not all(view.are_shares) if standardise is None else standardise
    ax, places = style.axes_grid(ax, (1, 1), (7.2, 4.2))[0, 0], np.arange(len(view.labels))
    lines = [
        ax.plot(places, heights, color=style.colour(k), marker=style.marker(k), ms=5)[0]
        for k, heights in enumerate(view.effects if standardise else view.values)
    ]
    units = "share" if all(view.are_shares) else "mean or share" if any(view.are_shares) else "mean"
    style.label_axes(ax, "", _STANDARDISED if standardise else units)
    if standardise:
        ax.axhline(0, color=style.GREY, lw=0.8, ls=":", zorder=0)
    elif all(view.are_shares):
        ax.set_ylim(-0.03, 1.03)
    slanted = len(places) * max(map(len, view.labels)) > 64
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    ax.set_xticks(places, view.labels, **slant, **style.LITERAL)
    ax.set_xlim(-0.4, len(places) - 0.6)
    if len(lines) <= style.FEW_COMPONENTS:
        style.legend(ax, lines, view.names, loc="upper left", bbox_to_anchor=(1, 1))
    style.remark(ax, view.remarks)
    return ax


def heat_map(model: Any, *, ax: Axes | None = None) -> Axes:
    """A row for each column or level, coloured by how far each component lies from all rows.

    The 60 most telling are drawn. Up to 200 cells also show their figure, in the data's units.

    Parameters
    ----------
    model : estimator, Mixture or Description
        A fitted model, or the result of its `describe`, which may have further columns.
    ax : Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> from bellmix import Mixture, plot
    >>> mixture = Mixture([0.7, 0.3], [[0, 0], [5, 3]], [[1, 1], [1, 2]], ["a", "b"])
    >>> [label.get_text() for label in plot.heat_map(mixture).get_yticklabels()]
    ['a', 'b']
    """
    view = overview_of(model, _HEAT_ENTRIES)
    k, m = view.values.shape
    ax = style.axes_grid(ax, (1, 1), heat_map_size(m))[0, 0]
    # One far component must not wash out the others.
    reach = float(np.clip(np.nan_to_num(np.abs(view.effects)).max(), 0.5, 3))
    mesh = ax.pcolormesh(view.effects.T, cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.figure.colorbar(mesh, ax=ax, label=_STANDARDISED, aspect=30).outline.set_visible(False)
    numbered = k * m <= _NUMBERED_CELLS and k <= _NAMED_COMPONENTS
    for (c, j), value in np.ndenumerate(view.values) if numbered else ():
        figure = f"{value:.0%}" if view.are_shares[j] else text.number(float(value), digits=3)
        ink = "white" if abs(view.effects[c, j]) > 0.6 * reach else style.INK
        ax.text(c + 0.5, j + 0.5, figure, ha="center", va="center", fontsize="x-small", color=ink)
    step = -(-k // _NAMED_COMPONENTS)
    names = [name.replace(" (", "\n").removesuffix(")") for name in view.names]
    ax.set_xticks(np.arange(k)[::step] + 0.5, names[::step], **style.LITERAL)
    ax.set_yticks(np.arange(m) + 0.5, view.labels, **style.LITERAL)
    ax.set_ylim(m, 0)
    style.label_axes(ax, "component", "")
    style.remark(ax, view.remarks)
    return ax


def heat_map_size(n_entries: int) -> tuple[float, float]:
    return 7.2, max(3.2, 1.2 + 0.19 * min(n_entries, _HEAT_ENTRIES))
