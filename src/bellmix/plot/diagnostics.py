"""Plots of a fit's own figures, which need no rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bellmix.core.arrays import Floats
from bellmix.core.errors import InputError
from bellmix.mixture.groups import membership
from bellmix.plot import style
from bellmix.plot.scene import mixture_in
from bellmix.search.candidates import Selection

_NAMED_STRUCTURES = 4
_LABELLED_BARS = 16
_EVEN_GAPS = 10


def criterion(model: Any, *, ax: Axes | None = None) -> Axes:
    """The criterion against K, with a line for each covariance structure.

    The best four structures are named. Candidates that were set aside are left out, and a line
    breaks where it has none. If only one K was tried, it shows how far each structure is behind.

    Parameters
    ----------
    model : estimator, or its `selection_`
        A fit that chose among candidates.
    ax : Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> from bellmix import GaussianMixture, Mixture, plot
    >>> X = Mixture([0.7, 0.3], [0, 6], [1, 1]).sample(200, 0)
    >>> ax = plot.criterion(GaussianMixture(range(1, 4), random_state=0).fit(X))
    """
    selection = model if isinstance(model, Selection) else getattr(model, "selection_", None)
    if not selection:
        raise InputError('no candidates were compared; fit with n_components="auto" or a range')
    ax, winner, lines = style.one_axes(ax), selection[0], _lines_of(selection)
    if all(candidate.n_components == winner.n_components for candidate in selection):
        return _draw_structures(ax, selection)
    handles = {}
    for rank, (name, points) in enumerate(lines.items()):
        look: dict[str, Any] = {"c": style.colour(rank), "marker": style.marker(rank), "ms": 4}
        if rank >= _NAMED_STRUCTURES:
            name, look = "others", {"c": style.PALE, "marker": ".", "ms": 3, "lw": 1}
        (handles[name],) = ax.plot(*_with_breaks(points), zorder=3 - rank / 20, **look)
    (handles["chosen"],) = ax.plot(
        winner.n_components, selection.value(winner), "o", ms=12, mfc="none", mec=style.INK
    )
    # A hopeless structure may run off the top, so that the close ones can be told apart.
    named = [value for points in list(lines.values())[:_NAMED_STRUCTURES] for _, value in points]
    if 0 < (reach := np.ptp(named)) < np.inf:
        ax.set_ylim(min(named) - 0.07 * reach, max(named) + 0.1 * reach)
    # A lone structure needs no name, and latent classes have none.
    names = list(handles) if len(lines) > 1 else ["chosen"]
    style.legend(ax, [handles[name] for name in names], names)
    style.label_axes(ax, "components, K", f"{selection.heading} (lower is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def named_structures(selection: Selection) -> list[str]:
    """Those whose names `criterion` shows."""
    one_count = len({candidate.n_components for candidate in selection}) == 1
    return list(_lines_of(selection))[: None if one_count else _NAMED_STRUCTURES]


def _lines_of(selection: Selection) -> dict[str, list[tuple[int, float]]]:
    """Each structure's K and criterion, from the best structure on."""
    lines: dict[str, list[tuple[int, float]]] = {}
    for candidate in selection:
        if not candidate.set_aside:
            point = candidate.n_components, selection.value(candidate)
            lines.setdefault(candidate.covariance_type, []).append(point)
    return lines


def _with_breaks(points: list[tuple[int, float]]) -> Floats:
    """(2, n), with NaN between any two whose K are not neighbours."""
    ordered = np.array(sorted(points), dtype=float)
    return np.insert(ordered, np.flatnonzero(np.diff(ordered[:, 0]) > 1) + 1, np.nan, axis=0).T


def _draw_structures(ax: Axes, selection: Selection) -> Axes:
    best, k = selection.value(selection[0]), selection[0].n_components
    gaps = {name: max(points[0][1] - best, 0) for name, points in _lines_of(selection).items()}
    places = np.arange(len(gaps))
    ax.hlines(places, 0, list(gaps.values()), color=style.PALE, lw=1)
    ax.plot(list(gaps.values()), places, "o", color=style.colour(0), ms=5)
    ax.plot(0, 0, "o", ms=12, mfc="none", mec=style.INK)
    for place, gap in list(enumerate(gaps.values()))[1:]:
        look: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": "x-small"}
        ax.annotate(f"{gap:,.1f}", (gap, place), (6, 0), **look)
    # On an even scale, a hopeless structure would squash the close ones together.
    ax.set_xscale("symlog", linthresh=_EVEN_GAPS)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_xlim(-0.9, max(_EVEN_GAPS, 4 * max(filter(np.isfinite, gaps.values()))))
    ax.set_yticks(places, list(gaps))
    ax.set_ylim(len(gaps) - 0.4, -0.7)
    style.label_axes(ax, f"{selection.heading} behind the best, with K = {k}", "covariance")
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective at each iteration.

    A default fit records only its short last run; `em_steps` shows a whole climb.

    Parameters
    ----------
    model : estimator or iterable
        A fitted model, the steps of `em_steps`, or log-likelihoods.
    ax : Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    Axes
        What was drawn on.

    Examples
    --------
    >>> from bellmix import Mixture, em_steps, plot
    >>> steps = em_steps([1, 2, 3, 11, 13], Mixture([0.5, 0.5], [0, 4], [9, 9]))
    >>> plot.convergence(steps).get_ylabel()
    'log-likelihood'
    """
    if hasattr(model, "lower_bounds_"):
        values, title = model.lower_bounds_, "objective, mean over rows"
    else:
        values, title = _log_likelihoods(model), "log-likelihood"
    ax = style.one_axes(ax)
    ax.plot(values, color=style.colour(0), marker="o" if len(values) <= 60 else "", ms=3)
    style.label_axes(ax, "iteration", title)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def weights(model: Any, sizes: Any = None, *, ax: Axes | None = None) -> Axes:
    """A bar for each component's or group's weight, marked with N_k.

    Parameters
    ----------
    model : estimator or Mixture
        A fitted model.
    sizes : array-like of shape (K,), optional
        The N_k. By default the estimator's own.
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
    >>> plot.weights(mixture, [140, 60]).get_xlabel()
    'weight'
    """
    mixture, ax = mixture_in(model), style.one_axes(ax)
    sizes = getattr(model, "effective_sizes_", None) if sizes is None else sizes
    labels = style.labels_of(mixture)
    shares = np.append(mixture.weights, [mixture.noise.weight] if mixture.noise else [])
    shares = shares @ membership(mixture)
    places = np.arange(len(labels))
    bars = ax.barh(places, shares, 0.7, color=[style.colour(k) for k in labels])
    style.label_axes(ax, "weight", "group" if mixture.groups else "component")
    # With many bars, only some have room for text.
    step = -(-len(labels) // _LABELLED_BARS)
    marks = [f"{share:.1%}" for share in shares]
    for k, size in enumerate(() if sizes is None else sizes):
        marks[k] += f"  $N_k$ = {size:,.{0 if size >= 1000 else 1}f}"
    if step == 1:
        ax.bar_label(bars, marks, padding=4, fontsize="small", parse_math=True)
    elif sizes is not None:
        total = np.sum(sizes[: mixture.n_groups]) / mixture.weights.sum()
        top = ax.secondary_xaxis("top", functions=(lambda w: w * total, lambda n: n / total))
        top.set_xlabel("$N_k$", parse_math=True)
        top.tick_params(labelsize="small")
    names = [style.name_of(mixture, k) for k in labels]
    ax.set_yticks(places[::step], names[::step], **style.LITERAL)
    ax.set_xlim(0, shares.max() * (1.7 if step == 1 else 1.05))
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(1.001, ax.get_xlim()[1])])
    spare = max(0, 3 - len(labels)) / 2
    ax.set_ylim(len(labels) - 0.4 + spare, -0.6 - spare)
    return ax


def _log_likelihoods(steps: Any) -> list[float]:
    """What went into each step, and what came out of the last."""
    if not np.iterable(steps):
        raise InputError(f"expected a fitted model or em_steps(X, start), not {steps!r:.60}")
    values, step = [], None
    for step in steps:
        values.append(getattr(step, "log_likelihood", step))
    return values + ([step.log_likelihood + step.gain] if step and hasattr(step, "gain") else [])
