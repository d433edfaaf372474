"""k-means++ seeds, and Lloyd's algorithm from them."""

import math
from dataclasses import replace

import numpy as np

from bellmix import kernels, tuning
from bellmix.core.arrays import Floats, Ints, for_kernel
from bellmix.core.batch import Layout
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.data.source import Source
from bellmix.families.gaussian.groups import overall_moments
from bellmix.families.matrices import Diagonal
from bellmix.kmeans.lloyd import Clusterings, run_lloyd

# The cells that one compiled call reads, which leaves room for Ctrl-C.
_CELLS_A_CALL = 200_000_000


def plus_plus(rows: Rows, counts: list[int], random: np.random.RandomState) -> Ints:
    """Row numbers of greedy k-means++ seeds, for each count in turn, end to end."""
    tiles, weights = _in_tiles(rows)
    seeds = np.empty(sum(counts), dtype=np.int64)
    for offset, count in zip(Layout(counts).offsets, counts, strict=False):
        trials = 2 + int(math.log(count))
        # The first seed takes one draw. In this order a seed gives what it does in scikit-learn.
        draws = random.random_sample(1 + (count - 1) * trials)
        draws = np.concatenate([draws[:1].repeat(trials - 1), draws]).reshape(count, trials)
        picks = np.empty(trials + -trials % kernels.seeding.AT_ONCE, dtype=np.int64)
        state = np.full(len(weights), np.inf), np.empty((len(picks), len(weights))), picks
        at_once = max(1, _CELLS_A_CALL // (tiles.size * trials))
        for first in range(0, count, at_once):
            stop = min(first + at_once, count)
            kernels.seeding.add_seeds(tiles, weights, draws, first, stop, *state, seeds[offset:])
    return seeds


def _in_tiles(rows: Rows) -> tuple[Floats, Floats]:
    """The rows as (vectors, d, lanes) and their weights, filled up with copies of no weight."""
    lanes, n = kernels.vectors.VECTOR_BYTES // 8, rows.n_rows
    places = np.arange(n + -n % lanes)
    tiles = rows.values[places % n].reshape(len(places) // lanes, lanes, rows.n_columns)
    return for_kernel(tiles.swapaxes(1, 2)), rows.frequencies()[places % n] * (places < n)


def lloyd_from_seeds(
    rows: Rows,
    counts: list[int],
    random: np.random.RandomState,
    tolerance: float,
    max_steps: int,
    n_columns: int | None = None,
) -> Clusterings:
    """Each seed costs several passes, so a large job draws them from a sample.

    They are judged on the first `n_columns` alone, if that is given.
    """
    affordable = int(tuning.SEEDING_WORK / (max(counts) * (n_columns or rows.n_columns)))
    size = max(affordable, tuning.SEEDING_ROWS_A_CLUSTER * max(counts))
    some = uniform_sample(rows, size, random) if size < rows.n_weighted else rows
    seeds = plus_plus(replace(some, values=some.values[:, :n_columns]), counts, random)
    centres = some.values[seeds].astype(float)
    return run_lloyd(rows, Layout(counts), centres, tolerance, max_steps)


def shift_tolerance(source: Source, tol: float) -> float:
    """scikit-learn's meaning of `tol` for k-means: a share of the columns' mean variance."""
    if tol == 0:
        return 0.0
    overall = overall_moments(replace(source.sample(), weights=None), Diagonal)
    return tol * float(overall.covariances.diagonals().mean())
