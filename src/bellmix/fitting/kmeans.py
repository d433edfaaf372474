"""Good k-means solutions: k-means++ seeds, Lloyd, then moves that relocate centres."""

import math
from dataclasses import replace

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.data.rows import Rows
from bellmix.data.sampling import focused_sample, uniform_sample
from bellmix.data.source import Source
from bellmix.engine.assignment import nearest_centres
from bellmix.engine.passes import overall_moments
from bellmix.fitting.lloyd import Clusterings, run_lloyd
from bellmix.kernels.seeding import add_seeds

# The most rows that seeds are drawn from.
SEEDING_ROWS = 100_000
_MAX_BREATHS = 20
_BREATH_STEPS = 10


def plus_plus(rows: Rows, counts: list[int], random: np.random.RandomState) -> Ints:
    """Row numbers of greedy k-means++ seeds, for each count in turn, end to end."""
    columns = np.array(rows.values.T, dtype=float, order="C")
    weights, work = rows.frequencies(), np.empty((4, rows.n_rows))
    seeds = np.empty(sum(counts), dtype=np.int64)
    for offset, count in zip(Layout(counts).offsets, counts, strict=False):
        trials = 2 + int(math.log(count))
        # The first seed takes one draw. In this order a seed gives what it does in scikit-learn.
        draws = random.random_sample(1 + (count - 1) * trials)
        draws = np.concatenate([draws[:1].repeat(trials - 1), draws]).reshape(count, trials)
        at_once = max(1, 200_000_000 // (columns.size * trials))  # Leaves room for Ctrl-C.
        for first in range(0, count, at_once):
            stop = min(first + at_once, count)
            add_seeds(columns, weights, draws, first, stop, work[0], work[1:], seeds[offset:])
    return seeds


def lloyd_from_seeds(
    rows: Rows, counts: list[int], random: np.random.RandomState, tolerance: float, max_steps: int
) -> Clusterings:
    centres = rows.values[plus_plus(rows, counts, random)].astype(float)
    return run_lloyd(rows, Layout(counts), centres, tolerance, max_steps)


def shift_tolerance(source: Source, tol: float) -> float:
    """scikit-learn's meaning of `tol` for k-means: a share of the columns' mean variance."""
    if tol == 0:
        return 0.0
    pool = source.pool()
    return tol * float(overall_moments(replace(pool, weights=None), False).covariances.mean())


def search_centres(
    rows: Rows, n_clusters: int, random: np.random.RandomState
) -> tuple[Floats, float]:
    """Centres near the best solution, and the variance inside their clusters.

    Many rows are searched by way of a sample.
    """
    sample, size = rows, max(20_000, 100 * n_clusters)
    if rows.n_weighted > 2 * size:
        rough = lloyd_from_seeds(
            uniform_sample(rows, size // 4, random), [n_clusters], random, 0, 3
        )

        def judge(part: Rows) -> tuple[Floats, Ints]:
            assignment = nearest_centres(part, rough.centres)
            return -assignment.uppers[0], assignment.labels[0]

        sample = focused_sample(rows, size, random, judge)
    n_starts = 12 if sample.n_rows * n_clusters < 5000 else 3 if n_clusters < 10 else 1
    best = lloyd_from_seeds(sample, [n_clusters] * n_starts, random, 0, _BREATH_STEPS).best()
    best = breathe(sample, best, random)
    return best.centres, best.inertias[0] / (sample.total_weight * rows.n_columns)


def breathe(rows: Rows, best: Clusterings, random: np.random.RandomState) -> Clusterings:
    """Breathing k-means (Fritzke 2020): add centres where the error is, then drop the least useful.

    Each breath that fails to lower the inertia is followed by a shallower one.
    """
    n_clusters, weights = len(best.centres), rows.frequencies()
    depth = min(max(5, n_clusters // 12), n_clusters // 2, rows.n_weighted - n_clusters)
    for _ in range(_MAX_BREATHS):
        variance = best.inertias[0] / (rows.total_weight * rows.n_columns)
        if depth <= 0 or variance == 0:
            break
        errors = weights * best.distances[0]
        worst = np.argsort(-np.bincount(best.labels[0], errors, n_clusters), kind="stable")[:depth]
        # Each new centre is a row of a bad cluster, drawn in proportion to its error.
        keys = errors / random.standard_exponential(rows.n_rows)
        added = [np.where(best.labels[0] == cluster, keys, -1).argmax() for cluster in worst]
        centres = np.concatenate([best.centres, rows.values[added]])
        grown = run_lloyd(
            rows, Layout([len(centres)]), centres, 1e-2 * variance, _BREATH_STEPS // 2
        )
        centres = _most_useful(rows, grown, n_clusters)
        trial = run_lloyd(rows, best.layout, centres, 1e-3 * variance, _BREATH_STEPS)
        if not trial.inertias[0] < best.inertias[0] * (1 - 1e-3):
            depth = depth // 2 if depth > 4 else depth - 1
        if trial.inertias[0] < best.inertias[0]:
            best = trial
    return best


def _most_useful(rows: Rows, grown: Clusterings, n_kept: int) -> Floats:
    """Drop the centres whose rows would lose least, never two neighbours together."""
    centres = grown.centres
    second = nearest_centres(rows, centres).lowers[0]
    losses = np.bincount(
        grown.labels[0], rows.frequencies() * (second**2 - grown.distances[0]), len(centres)
    )
    kept = np.ones(len(centres), dtype=bool)
    for _ in range(len(centres) - n_kept):
        dropped = np.flatnonzero(kept)[losses[kept].argmin()]
        kept[dropped] = False
        gaps = ((centres - centres[dropped]) ** 2).sum(axis=1)
        losses[np.where(kept, gaps, np.inf).argmin()] = np.inf
    return centres[kept]
