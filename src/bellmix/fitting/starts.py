"""Starting moments: partitions of the rows under different notions of distance."""

from dataclasses import replace

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.core.gaussian import precisions_of, whiten
from bellmix.core.statistics import Moments
from bellmix.data.profile import Profile
from bellmix.data.rows import Rows
from bellmix.engine.passes import moments_of_groups
from bellmix.fitting.kmeans import breathe, lloyd_from_seeds
from bellmix.fitting.lloyd import Clusterings
from bellmix.kernels.annealing import anneal

_LLOYD_STEPS = 4
# Annealing starts at a temperature in this range, and cools to the last value.
SWEEPS, _HEAT, _COLD = 20, (1.0, 2.0), 0.3


def varied_starts(
    rows: Rows,
    profile: Profile,
    counts: list[int],
    repeats: int,
    full: bool,
    random: np.random.RandomState,
) -> Moments:
    """About `repeats` starts for each count of components, none of which depends on units.

    k-means runs on the scaled columns, on the whitened ones, and on single directions. The first
    start for each count is the best that it finds on the scaled columns.
    """
    rows = rows.completed(profile.centres)
    d, centred = rows.n_columns, rows.values - profile.centres
    scaled = centred / profile.scales
    shares = {"scaled": repeats}
    if d > 1 and repeats > 1:
        n_axes = min(2 * d, repeats // 3) if min(counts) <= 2 * d + 2 else 0
        n_whitened = (repeats - n_axes) // 2 if full else 0
        shares = {"scaled": repeats - n_axes - n_whitened, "whitened": n_whitened, "axes": n_axes}

    def cluster(view: Floats, copies: int, steps: int = _LLOYD_STEPS) -> Clusterings:
        return lloyd_from_seeds(replace(rows, values=view), counts * copies, random, 0, steps)

    found = [cluster(scaled, shares["scaled"])]
    leaders = found[0].inertias.reshape(-1, len(counts)).argmin(axis=0)
    polished = [
        breathe(replace(rows, values=scaled), found[0].take([copy * len(counts) + place]), random)
        for place, copy in enumerate(leaders)
        if counts[place] > 6 and (len(counts) == 1 or counts[place] > 9)
    ]
    found = polished + found
    if shares.get("whitened"):
        found.append(cluster(_whitened(rows, profile), shares["whitened"]))
    if shares.get("axes"):
        found += [
            cluster(axis[:, None], 1, 1) for axis in _directions(scaled, shares["axes"], random)
        ]
    layout = Layout(np.concatenate([part.layout.counts for part in found]))
    return moments_of_groups(rows, layout, np.concatenate([part.labels for part in found]), full)


def annealed(
    rows: Rows, labels: Ints, k: int, profile: Profile, n_chains: int, random: np.random.RandomState
) -> Moments:
    """Starts for full covariances, by heating one partition (n,) and cooling it again."""
    rows, layout = rows.completed(profile.centres), Layout([k])
    white = Rows(_whitened(rows, profile), incomplete=rows.incomplete)
    n, d = white.values.shape
    groups = moments_of_groups(white, layout, labels[None], True)
    factors, log_dets = whiten(groups.covariances * groups.sizes[:, None, None] + 1e-3 * np.eye(d))
    counts = np.arange(n + 2)
    size_terms = (1 + d / 2) * counts * np.log(np.maximum(counts, 1))
    noise, partitions = (
        random.gumbel(size=(SWEEPS, n, k)),
        np.tile(labels.astype(np.int64), (n_chains, 1)),
    )
    for partition, heat in zip(partitions, random.uniform(*_HEAT, n_chains), strict=True):
        state = (
            groups.sizes.round().astype(np.int64),
            groups.means.copy(),
            precisions_of(factors),
            -2 * log_dets,
        )
        cooling = (
            np.linspace(heat, _COLD, SWEEPS)[:, None, None] * noise[random.permutation(SWEEPS)]
        )
        anneal(
            white.values, partition, *state, size_terms, 2 * d + 3, cooling, np.empty((k, d + 2))
        )
    return moments_of_groups(rows, Layout([k] * n_chains), partitions, True)


def _whitened(rows: Rows, profile: Profile) -> Floats:
    return (rows.values - profile.centres) @ whiten(profile.covariance[None])[0][0].T


def _directions(scaled: Floats, count: int, random: np.random.RandomState) -> Floats:
    """Columns of the data (count, n), the least Gaussian first, then random blends of them."""
    clipped = np.clip(scaled, -4, 4)
    clipped = (clipped - clipped.mean(axis=0)) / (clipped.std(axis=0) + 1e-9)
    squares = clipped * clipped
    # Kurtosis less squared skewness is 1 for two points, and 3 for a Gaussian.
    bimodality = (squares * squares).mean(axis=0) - (squares * clipped).mean(axis=0) ** 2
    columns = scaled.T[
        np.argsort(np.round(np.where(bimodality > 0.5, bimodality, 9), 6), kind="stable")[:count]
    ]
    blends = random.standard_normal((count - len(columns), scaled.shape[1])) @ scaled.T
    return np.concatenate([columns, blends])
