"""Plain EM from a simple start, as frames for the page's slider."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bellmix import plot
from bellmix.analysis.agreement import cross_table
from bellmix.analysis.steps import em_steps, simple_start
from bellmix.core import text
from bellmix.core.arrays import Floats, Ints
from bellmix.data.rows import Rows
from bellmix.fit.result import Result
from bellmix.mixture import Mixture
from bellmix.plot import layers, style
from bellmix.plot.plane import plane_of
from bellmix.plot.scene import Scene
from bellmix.report.budget import is_sampled, iteration_work
from bellmix.report.images import new_axes
from bellmix.report.overlay import backdrop, bells, ellipses, placed

_MOST_ITERATIONS, _FEWEST_ITERATIONS, _WORK = 300, 10, 4e8
_FEW_COLUMNS = 12
_CHART_SIZE = (4.6, 2.2)
# Every early iteration gets a frame, and then ever fewer as EM slows down.
_FRAMED = {*range(20), *np.geomspace(20, _MOST_ITERATIONS, 20).astype(int).tolist()}
_TOLERANCE = 1e-6
# Nats a row within which two fits are as good as each other.
_SAME = 0.002
_MOST_STARTS = 4


class Run(NamedTuple):
    # By iteration, those that get a frame: the mixture, and the N_k under it.
    framed: dict[int, tuple[Mixture, Floats]]
    # The log-likelihood at every iteration.
    climb: list[float]
    # "settled", "collapsed" or "moving".
    ending: str


def replay(fit: Result, scene: Scene, rows: Rows, seed: int) -> dict[str, Any]:
    """`rows` are what EM runs on, and `scene` what is drawn."""
    places, remark = _replayed_columns(fit, scene, rows), ""
    if len(places) < rows.n_columns:
        remark = (
            f" The replay uses only the {len(places)} most telling of {rows.n_columns} columns."
        )
        fit, scene, rows = _narrowed(fit, scene, rows, places)
    run = _longest_run(fit, rows, np.random.RandomState(seed))
    if len(climb := run.climb) == 1 and run.ending == "collapsed":
        return {"absent": "in plain EM a component collapses at once, on too few distinct rows"}
    order, agreement = _matching(fit.mixture, run.framed[len(climb) - 1][0], rows)
    total = rows.observed().total_weight
    picture, chart = new_axes(), plot.convergence(climb, ax=new_axes(_CHART_SIZE))
    plane = plane_of(scene) if rows.n_columns > 1 else None
    if plane:
        layers.frame_plane(picture, scene, plane)
    else:
        layers.frame_column(picture, scene, 0, "density")
        picture.set_ylim(0, 1.25 * layers.draw_bars(picture, scene, 0)[0])
    frames: list[dict[str, Any]] = []
    for iteration, (mixture, sizes) in run.framed.items():
        frame = ellipses(picture, plane, mixture, scene) if plane else bells(picture, mixture)
        frames.append(
            frame
            | {
                "iteration": iteration,
                "logLikelihood": f"{climb[iteration]:.2f}",
                "sizes": _size_cells(mixture, sizes, total, order),
                "cursor": placed(chart, np.array([iteration, climb[iteration]])).round().tolist(),
            }
        )
    points = placed(picture, plane.points).round().astype(int).tolist() if plane else []
    numbers = [*order.tolist(), -1]
    return {
        "absent": None,
        "labels": style.labels_of(fit.mixture),
        "total": f"{total:,.7g}",
        "picture": backdrop(picture),
        "chart": backdrop(chart),
        "caption": _caption(fit, rows, run, agreement) + remark,
        "data": {
            "frames": frames,
            "points": points,
            "radii": (np.sqrt(layers.point_areas(scene)) / 2).round(1).tolist() if plane else [],
            "numbers": numbers,
            "largestShare": max(float(line[2]) for frame in frames for line in frame["sizes"]),
            "colours": [style.colour(number) for number in numbers],
        },
    }


def _replayed_columns(fit: Result, scene: Scene, rows: Rows) -> list[int]:
    """Not constant ones, on which plain EM collapses; and only the best, if all would be slow."""
    varies = np.less(*rows.ranges())
    places = [j for j in scene.ranking if varies[j]] or scene.ranking
    slow = iteration_work(fit, rows.n_rows) > _WORK / _FEWEST_ITERATIONS
    return sorted(places[:_FEW_COLUMNS] if slow else places)


def _narrowed(
    fit: Result, scene: Scene, rows: Rows, places: list[int]
) -> tuple[Result, Scene, Rows]:
    names = tuple(scene.names[j] for j in places)
    mixture = fit.mixture.marginal(places).replace(columns=names)
    drawn, used = (
        replace(r, values=r.values[:, places], names=names) for r in (scene.sample, rows)
    )
    return replace(fit, mixture=mixture), Scene(mixture, drawn), used


def _longest_run(fit: Result, rows: Rows, random: np.random.RandomState) -> Run:
    """Plain EM has no guard against a collapse, so it gets a few starts to avoid one."""
    runs = [_run(fit, rows, random)]
    while runs[-1].ending == "collapsed" and len(runs) < _MOST_STARTS:
        runs.append(_run(fit, rows, random))
    return max(runs, key=lambda run: (run.ending != "collapsed", len(run.climb)))


def _run(fit: Result, rows: Rows, random: np.random.RandomState) -> Run:
    """It ends before a collapse. From there on a floor moves each step, which may then lose."""
    # Well spread seeds would land on the noise, if they could.
    k, grouped = fit.mixture.n_components, np.flatnonzero(fit.mixture.predict(rows) >= 0)
    seeds = rows.take(grouped) if len(grouped) > rows.n_rows / 2 > k else rows
    kind = "full" if fit.covariance_type == "factor" else fit.covariance_type
    start = simple_start(seeds, k, random, kind)
    if noise := fit.mixture.noise:
        start = start.replace(weights=0.9 * start.weights, noise=replace(noise, weight=0.1))
    count = np.clip(_WORK / iteration_work(fit, rows.n_rows), _FEWEST_ITERATIONS, _MOST_ITERATIONS)
    framed, climb = {}, []
    steps = em_steps(rows, start, covariance_type=kind, max_iter=int(count) + 1, tol=_TOLERANCE)
    for iteration, step in enumerate(steps):
        climb.append(step.log_likelihood)
        if iteration in _FRAMED:
            framed[iteration] = step.previous, step.effective_sizes
        # Just short of a collapse, rounding alone can make a step lose.
        if step.collapsed or not step.gain > 0:
            break
    framed[iteration] = step.previous, step.effective_sizes
    settled = abs(step.gain) < _TOLERANCE * rows.total_weight
    return Run(framed, climb, "collapsed" if step.collapsed else "settled" if settled else "moving")


def _size_cells(mixture: Mixture, sizes: Floats, total: float, order: Ints) -> list[list[str]]:
    """The weight, N_k and N_k / N of each of the report's components, and then of any noise."""
    pairs = [(mixture.weights[k], sizes[k]) for k in order.argsort()]
    if mixture.noise:
        pairs.append((mixture.noise.weight, max(total - sizes.sum(), 0)))
    decimals = 0 if total >= 1e5 else 1 if total >= 10 else 3
    return [[f"{w:.3f}", f"{size:,.{decimals}f}", f"{size / total:.3f}"] for w, size in pairs]


def _matching(reported: Mixture, replayed: Mixture, rows: Rows) -> tuple[Ints, float]:
    """Each replayed component's number in the report, and the share of rows labelled alike."""
    from scipy.optimize import linear_sum_assignment

    k = reported.n_components
    own, other = (mixture.predict(rows) % (k + 1) for mixture in (replayed, reported))
    table = cross_table(own, other, rows.weights, k + 1)
    order = linear_sum_assignment(table[:k, :k], maximize=True)[1]
    return order, float(table[np.arange(k + 1), [*order, k]].sum() / table.sum())


def _caption(fit: Result, rows: Rows, run: Run, agreement: float) -> str:
    climb = run.climb
    reported = float(rows.frequencies() @ fit.mixture.logpdf(rows))
    sampled = is_sampled(fit, rows)
    gap, slack = climb[-1] - reported, _SAME * rows.total_weight
    iterations = text.plural(len(climb) - 1, "iteration")
    # On a sample, EM gains about half a nat a parameter by fitting the sample's own accidents.
    if agreement >= 0.98 and -slack <= gap <= slack + sampled * fit.n_parameters:
        ending = f"After {iterations} it reaches the reported fit"
    elif run.ending == "collapsed":
        ending = (
            f"The replay stops after {iterations}, since a component is about to shrink onto a "
            "few rows or one value, which the reported fit guards against"
        )
    elif run.ending == "settled":
        ending = f"After {iterations} it settles elsewhere than the reported fit"
    else:
        ending = f"The replay stops after {iterations}, still moving and not at the reported fit"
    doubt = ""
    if gap > slack and not (sampled or fit.prior or fit.covariance_type == "factor"):
        doubt = " A higher score can mean a collapsed or tiny component, or else a better optimum."
    knowledge = ", with no known labels and nothing fixed" if fit.labelled_rows or fit.fixed else ""
    if fit.covariance_type == "factor":
        knowledge += ", with full covariances in place of factors"
    elif fit.prior:
        knowledge += ", without the reported fit's shrinkage"
    where = f" on a sample of {text.plural(rows.n_rows, 'row')}" if sampled else ""
    return (
        f"This is plain EM from one simple start{where}{knowledge}. {ending}: its log-likelihood "
        f"is {climb[-1]:.2f} against {reported:.2f}, and {agreement:.1%} of the labels agree."
        + doubt
    )
