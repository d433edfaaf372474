"""Good k-means solutions: k-means++ seeds, Lloyd, then moves that relocate centres."""

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.data.rows import Rows
from bellmix.data.sampling import focused_sample, uniform_sample
from bellmix.kmeans.assignment import nearest_centres
from bellmix.kmeans.lloyd import Clusterings, run_lloyd
from bellmix.kmeans.seeding import lloyd_from_seeds


def search_centres(
    rows: Rows, n_clusters: int, random: np.random.RandomState, n_axes: int | None = None
) -> tuple[Floats, float]:
    """Centres near the best solution, and the variance inside their clusters.

    Many rows are searched by way of a sample. Seeds are judged on the first `n_axes` columns.
    """
    sample, size = rows, max(tuning.KMEANS_ROWS, tuning.KMEANS_ROWS_A_CLUSTER * n_clusters)
    if rows.n_weighted > 2 * size:
        rough = lloyd_from_seeds(
            uniform_sample(rows, size // 4, random),
            [n_clusters],
            random,
            0,
            tuning.START_LLOYD_STEPS,
        )

        def score(part: Rows) -> tuple[Floats, Ints]:
            assignment = nearest_centres(part, rough.centres)
            return -assignment.uppers[0], assignment.labels[0]

        sample = focused_sample(rows, size, random, score)
    n_starts = tuning.KMEANS_STARTS if n_clusters < tuning.MANY_CLUSTERS else 1
    if sample.n_rows * n_clusters < tuning.CHEAP_KMEANS_PAIRS:
        n_starts = tuning.CHEAP_KMEANS_STARTS
    counts = [n_clusters] * n_starts
    best = lloyd_from_seeds(sample, counts, random, 0, tuning.BREATH_STEPS, n_axes).best()
    best = breathe(sample, best, random)
    return best.centres, best.inertias[0] / (sample.total_weight * rows.n_columns)


def rough_centres(
    rows: Rows, n_clusters: int, random: np.random.RandomState, n_axes: int | None = None
) -> tuple[Floats, float]:
    """As `search_centres`, but only k-means++ seeds from a small sample."""
    size = max(tuning.SEARCH_ROWS, tuning.SEEDING_ROWS_A_CLUSTER * n_clusters)
    sample = uniform_sample(rows, size, random)
    seeded = lloyd_from_seeds(sample, [n_clusters], random, 0, 0, n_axes)
    return seeded.centres, seeded.inertias[0] / (sample.total_weight * rows.n_columns)


def breathe(rows: Rows, best: Clusterings, random: np.random.RandomState) -> Clusterings:
    """Breathing k-means (Fritzke 2020): add centres where the error is, then drop the least useful.

    Each breath that fails to lower the inertia is followed by a shallower one.
    """
    n_clusters, weights = len(best.centres), rows.frequencies()
    deepest = max(tuning.BREATH_DEPTH, n_clusters // tuning.CLUSTERS_A_BREATH)
    depth = min(deepest, n_clusters // 2, rows.n_weighted - n_clusters)
    affordable = tuning.BREATHING_WORK / (rows.values.size * n_clusters)
    for _ in range(int(np.clip(affordable, *tuning.BREATH_RANGE))):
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
            rows,
            Layout([len(centres)]),
            centres,
            tuning.INHALE_TOLERANCE * variance,
            tuning.BREATH_STEPS // 2,
        )
        centres = _most_useful(rows, grown, n_clusters)
        trial = run_lloyd(
            rows, best.layout, centres, tuning.BREATH_GAIN * variance, tuning.BREATH_STEPS
        )
        if not trial.inertias[0] < best.inertias[0] * (1 - tuning.BREATH_GAIN):
            depth = depth // 2 if depth >= tuning.BREATH_DEPTH else depth - 1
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
