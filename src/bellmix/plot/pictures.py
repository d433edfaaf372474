"""Pictures of a mixture over its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bellmix.analysis.side_by_side import Comparison
from bellmix.mixture import Mixture
from bellmix.mixture.conditioning import Column, Columns, places_of
from bellmix.mixture.cutoffs import cutoffs_of
from bellmix.plot import layers, style
from bellmix.plot.cutoffs import draw_cutoffs, intervals_in
from bellmix.plot.plane import plane_of
from bellmix.plot.scene import Scene, mixture_in, share_of_rows

PAIRED_COLUMNS = 4
_SURE = 0.9


def histogram(
    model: Any,
    X: Any = None,
    column: Column | None = None,
    *,
    sample_weight: Any = None,
    intervals: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """One column's rows as bars, each component's curve, and their sum as a dashed line.

    If the model has only that column, its cut-offs are marked.

    Parameters
    ----------
    model : estimator or Mixture
        A fitted model.
    X : array-like of shape (n, d), optional
        The rows. Without them the mixture is drawn alone.
    column : str or int, optional
        By default, the one that separates the components best.
    sample_weight : array-like of shape (n,), optional
        The rows' frequencies.
    intervals : Bootstrap, optional
        The result of the model's `bootstrap`. Each cut-off's interval is then a labelled band.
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
    >>> X = mixture.sample(200, 0)
    >>> plot.histogram(mixture, X, "b").get_xlabel()
    'b'
    """
    scene = Scene.of(model, X, sample_weight)
    place = scene.ranking[0] if column is None else places_of(scene.mixture, [column])[0]
    ax = style.one_axes(ax)
    style.remark(ax, scene.remarks + _draw_histogram(ax, scene, place, scene.mixture))
    draw_cutoffs(ax, cutoffs_of(scene.whole, intervals_in(intervals, scene.whole)), labelled=True)
    return ax


def scatter(
    model: Any,
    X: Any = None,
    columns: Columns | None = None,
    *,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows by their most probable component, and ellipses that hold 95% of each.

    Parameters
    ----------
    model : estimator or Mixture
        A fitted model.
    X : array-like of shape (n, d), optional
        The rows. Without them the mixture is drawn alone.
    columns : two names or indices, optional
        By default, the projection of all the columns that separates the components best.
    sample_weight : array-like of shape (n,), optional
        The rows' frequencies.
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
    >>> X = mixture.sample(200, 0)
    >>> plot.scatter(mixture, X, ["b", "a"]).get_ylabel()
    'a'
    """
    scene = Scene.of(model, X, sample_weight)
    plane, ax = plane_of(scene, columns), style.one_axes(ax)
    style.remark(ax, scene.remarks + layers.frame_plane(ax, scene, plane))
    handles = layers.draw_ellipses(ax, plane, scene.mixture)
    if X is not None:
        handles |= layers.draw_points(ax, plane.points, scene.labels, layers.point_areas(scene))
    style.component_legend(ax, scene.mixture, handles)
    return ax


def pairs(
    model: Any,
    X: Any = None,
    columns: Columns | None = None,
    *,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """A histogram of each of m columns, and a scatter of each pair of them below.

    Parameters
    ----------
    model : estimator or Mixture
        A fitted model.
    X : array-like of shape (n, d), optional
        The rows. Without them the mixture is drawn alone.
    columns : list of names or indices, optional
        By default, the four that separate the components best.
    sample_weight : array-like of shape (n,), optional
        The rows' frequencies.
    ax : (m, m) Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    ndarray of Axes, of shape (m, m)
        What was drawn on.

    Examples
    --------
    >>> from bellmix import Mixture, plot
    >>> mixture = Mixture([0.7, 0.3], [[0, 0], [5, 3]], [[1, 1], [1, 2]], ["a", "b"])
    >>> X = mixture.sample(200, 0)
    >>> plot.pairs(mixture, X).shape
    (2, 2)
    """
    scene = Scene.of(model, X, sample_weight)
    mixture, best = scene.mixture, sorted(scene.ranking[:PAIRED_COLUMNS])
    places = places_of(mixture, best if columns is None else columns)
    m, titles = len(places), [style.shortened(scene.names[j], 19) for j in places]
    grid = style.axes_grid(ax, (m, m), (1 + 1.8 * m, 1 + 1.7 * m))
    for (i, j), panel in np.ndenumerate(grid):
        if j > i:
            panel.set_visible(False)
            continue
        if i == j:
            _draw_histogram(panel, scene, places[j], mixture, small=True)
            panel.set_yticks([])
        else:
            plane = plane_of(scene, [places[j], places[i]])
            layers.frame_plane(panel, scene, plane)
            layers.draw_ellipses(panel, plane, mixture, small=True)
            if X is not None:
                layers.draw_points(panel, plane.points, scene.labels, layers.point_areas(scene) / 2)
            panel.locator_params(axis="y", nbins=4)
        panel.locator_params(axis="x", nbins=4)
        style.label_axes(panel, titles[j] if i == m - 1 else "", titles[i] if i > j == 0 else "")
        for title in panel.xaxis.label, panel.yaxis.label:
            title.set_fontsize("small")
        panel.tick_params(labelbottom=i == m - 1, labelleft=j == 0)
    return grid


def uncertainty(
    model: Any,
    X: Any,
    columns: Columns | None = None,
    *,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A scatter whose marks grow with 1 - max_k r_ik; for one column, the curves r_k(x).

    Parameters
    ----------
    model : estimator or Mixture
        A fitted model.
    X : array-like of shape (n, d)
        The rows.
    columns : two names or indices, optional
        By default, the projection of all the columns that separates the components best.
    sample_weight : array-like of shape (n,), optional
        The rows' frequencies.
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
    >>> X = mixture.sample(200, 0)
    >>> plot.uncertainty(mixture, X).get_xlabel()
    'a'
    """
    scene, ax = Scene.of(model, X, sample_weight), style.one_axes(ax)
    mixture = scene.mixture
    doubt = 1 - scene.labeller.predict_proba(scene.whole_sample).max(axis=1)
    if mixture.n_features == 1:
        layers.frame_column(
            ax, scene, 0, f"probability of each {'group' if mixture.groups else 'component'}"
        )
        ax.set_ylim(0, 1.04)
        grid, remarks = layers.grid_across(ax, mixture), []
        handles = layers.draw_curves(ax, mixture, grid, mixture.predict_proba(grid))
        style.component_legend(ax, mixture, handles)
    else:
        plane = plane_of(scene, columns)
        remarks = layers.frame_plane(ax, scene, plane)
        areas = 3 + doubt * np.clip(1500 / max(doubt.sum(), 1), 30, 200)
        layers.draw_points(ax, plane.points, scene.labels, areas)
        layers.draw_ellipses(ax, plane, mixture, small=True)
    share = np.average(doubt > 1 - _SURE, weights=scene.sample.weights)
    unsure = f"{share_of_rows(share) if share else 'no rows'} under {_SURE:.0%} sure"
    sampled = scene.rows is not None and scene.rows.n_weighted > scene.sample.n_rows * 1.05
    style.remark(ax, [unsure + (", in a sample" if sampled else ""), *remarks])
    return ax


def beside_kmeans(
    model: Any,
    X: Any,
    columns: Columns | None = None,
    *,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """The mixture beside k-means, with rings round the rows that they label differently.

    Parameters
    ----------
    model : Comparison, estimator or Mixture
        The result of `compare_with_kmeans`, or a model to make one from.
    X : array-like of shape (n, d)
        The rows.
    columns : two names or indices, optional
        By default, the projection of all the columns that separates the components best.
    sample_weight : array-like of shape (n,), optional
        The rows' frequencies.
    ax : two Axes, optional
        Where to draw. By default on a new pyplot figure.

    Returns
    -------
    ndarray of two Axes
        The mixture's, and then that of k-means.

    Examples
    --------
    >>> from bellmix import Mixture, plot
    >>> mixture = Mixture([0.7, 0.3], [[0, 0], [5, 3]], [[1, 1], [1, 2]], ["a", "b"])
    >>> X = mixture.sample(200, 0)
    >>> left, right = plot.beside_kmeans(mixture, X)
    """
    if not isinstance(model, Comparison):
        from bellmix.analysis.comparison import compare_with_kmeans

        k, kind = mixture_in(model).n_components, getattr(model, "covariance_type_", "full")
        model = compare_with_kmeans(
            X, k, covariance_type=kind, sample_weight=sample_weight, start=mixture_in(model)
        )
    sides = {"Gaussian mixture": model.mixture.model, "k-means": model.kmeans.model}
    rows = model.mixture.model.check(X, sample_weight)
    if rows.incomplete:
        rows = replace(rows.take(model.rows), incomplete=False)
    scene = Scene(model.mixture.model, rows)
    plane = plane_of(scene, columns) if rows.n_columns > 1 else None
    axes = style.axes_grid(ax, (1, 2), (10, 4.2))[0]
    differ = scene.labels != model.kmeans.model.predict(scene.sample)
    for panel, (title, mixture) in zip(axes, sides.items(), strict=True):
        panel.set_title(title, loc="left", fontsize="medium", fontweight="bold")
        if plane is None:
            style.remark(panel, _draw_histogram(panel, scene, 0, mixture))
            draw_cutoffs(panel, cutoffs_of(mixture), labelled=False)
            continue
        style.remark(panel, layers.frame_plane(panel, scene, plane))
        areas = layers.point_areas(scene)
        layers.draw_points(panel, plane.points, mixture.predict(scene.sample), areas)
        rings = {"fc": "none", "ec": style.INK, "lw": 0.5, "rasterized": True}
        panel.scatter(*plane.points[differ].T, 3 * areas[differ], **rings)
        layers.draw_ellipses(panel, plane, mixture)
    return axes


def _draw_histogram(
    ax: Axes, scene: Scene, place: int, mixture: Mixture, small: bool = False
) -> list[str]:
    layers.frame_column(ax, scene, place, "density")
    (tallest, remarks), line = layers.draw_bars(ax, scene, place), mixture.marginal(place)
    curves = layers.draw_density(ax, line, tallest, small)
    if not small:
        style.component_legend(ax, mixture, curves)
    return remarks
