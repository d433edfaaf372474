"""Starting moments: partitions of the rows under different notions of distance."""

from dataclasses import replace

import numpy as np

from bellmix import kernels, tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.data.rows import Rows
from bellmix.engine.threads import run_each
from bellmix.families.categorical.starts import indicator_points
from bellmix.families.gaussian.groups import moments_of_groups
from bellmix.families.gaussian.profile import Profile
from bellmix.families.matrices import Dense, Diagonal
from bellmix.families.statistics import Moments
from bellmix.kmeans.breathing import breathe
from bellmix.kmeans.lloyd import Clusterings, run_lloyd
from bellmix.kmeans.seeding import lloyd_from_seeds
from bellmix.search.problem import Problem
from bellmix.search.support import is_too_wide
from bellmix.search.wide_starts import wide_partitions


def varied_starts(problem: Problem, counts: list[int], repeats: int) -> Moments:
    """About `repeats` starts for each count of components, none of which depends on units.

    k-means runs on the columns scaled by their spread or by their range, on the whitened ones,
    and on single directions. Ranges keep a column that is nearly always 0 from outweighing the
    others. The first start for each count is on the columns scaled by their spread. Categorical
    columns join in for half of the starts.
    """
    rows = problem.em.rows.sample().completed(problem.profile.centres)
    found: list[Clusterings] = []
    n_mixed = (repeats + 1) // 2 if rows.n_columns else repeats
    if rows.categorical:
        found += _mixed_partitions(problem, rows, counts, n_mixed)
        repeats -= n_mixed
    if repeats:
        partitions = wide_partitions if is_too_wide(rows, max(counts)) else _partitions
        found += partitions(problem, rows.gaussian_part(), counts, repeats)
    layout = Layout(np.concatenate([part.layout.counts for part in found]))
    labels = np.concatenate([part.labels for part in found])
    return problem.em.model.family.moments_of_groups(rows, layout, labels)


def start_where_dense(problem: Problem, k: int) -> Moments:
    """The groups around k rows that are drawn at random.

    k-means spends its centres where rows are spread out, and a mixture where they are dense.
    """
    rows, random = problem.em.rows.sample().completed(problem.profile.centres), problem.random
    points = as_points(rows, problem.profile, random)
    seeds = points.values[random.choice(rows.n_rows, k, p=rows.frequencies() / rows.total_weight)]
    labels = run_lloyd(points, Layout([k]), seeds, 0, 1).labels
    return problem.em.model.family.moments_of_groups(rows, Layout([k]), labels)


def as_points(rows: Rows, profile: Profile, random: np.random.RandomState) -> Rows:
    """Complete rows with columns of either kind, as numbers that k-means can measure."""
    values = (rows.values - profile.centres) / profile.scales
    if rows.categorical:
        values = np.hstack([values, indicator_points(rows, random)])
    return replace(rows.gaussian_part(), values=values, incomplete=False)


def _mixed_partitions(
    problem: Problem, rows: Rows, counts: list[int], repeats: int
) -> list[Clusterings]:
    """On all columns together. Half stop at their seeds, which leaves them more varied."""
    points, n_rough = as_points(rows, problem.profile, problem.random), repeats // 2
    return [
        lloyd_from_seeds(points, counts * copies, problem.random, 0, steps)
        for copies, steps in [(repeats - n_rough, tuning.START_LLOYD_STEPS), (n_rough, 1)]
        if copies
    ]


def _partitions(problem: Problem, rows: Rows, counts: list[int], repeats: int) -> list[Clusterings]:
    profile, random = problem.profile, problem.random
    d, scaled = rows.n_columns, (rows.values - profile.centres) / profile.scales
    n_axes = n_whitened = 0
    if d > 1 and repeats > 1:
        # One direction can part only a few groups.
        n_axes = min(2 * d, repeats // 3) if min(counts) <= 2 * d + 2 else 0
        n_whitened = (repeats - n_axes) // 2 if problem.plan.form.is_dense else 0

    def cluster(view: Floats, copies: int, steps: int = tuning.START_LLOYD_STEPS) -> Clusterings:
        return lloyd_from_seeds(replace(rows, values=view), counts * copies, random, 0, steps)

    n_ranged = (repeats - n_axes - n_whitened) // 2 * (d > 1)
    plain = cluster(scaled, repeats - n_axes - n_whitened - n_ranged)
    leaders = plain.inertias.reshape(-1, len(counts)).argmin(axis=0)
    most_unpolished = tuning.UNPOLISHED_COUNT if len(counts) == 1 else tuning.AUTO_COUNTS
    found = [
        breathe(replace(rows, values=scaled), plain.take([copy * len(counts) + place]), random)
        for place, copy in enumerate(leaders)
        if counts[place] > most_unpolished
    ]
    found.append(plain)
    if n_ranged:
        found.append(cluster(scaled * (profile.scales / profile.spans), n_ranged))
    if n_whitened:
        found.append(cluster(_whitened(rows, profile), n_whitened))
    if n_axes:
        found += [cluster(axis[:, None], 1, 1) for axis in _directions(scaled, n_axes, random)]
    return found


def annealed_starts(problem: Problem, labels: Ints, k: int, n_chains: int) -> Moments:
    """Starts for full covariances, by heating one partition (n,) and cooling it again."""
    profile, random, sweeps = problem.profile, problem.random, tuning.ANNEALING_SWEEPS
    rows = problem.em.rows.sample().completed(profile.centres)
    white = Rows(_whitened(rows, profile), incomplete=rows.incomplete)
    n, d = white.values.shape
    groups = moments_of_groups(white, Layout([k]), labels[None], Dense)
    # The trace of ridge lets a group of dependent rows have an inverse.
    scatters = groups.covariances.scaled(groups.sizes) + Diagonal.holding(np.full((1, d), 1e-3))
    factors, log_dets = scatters.whiten()
    inverses, counts = factors.gram().values, np.arange(n + 2)
    size_terms = (1 + d / 2) * counts * np.log(np.maximum(counts, 1))
    noise = random.gumbel(size=(sweeps, n, k))
    partitions = np.tile(labels.astype(np.int64), (n_chains, 1))
    heats = random.uniform(*tuning.HEAT, n_chains)
    orders = [random.permutation(sweeps) for _ in range(n_chains)]

    def cool(chain: int) -> None:
        sizes = groups.sizes.round().astype(np.int64)
        state = (sizes, groups.means.copy(), inverses.copy(), -2 * log_dets)
        temperatures = np.linspace(heats[chain], tuning.COLD, sweeps)
        cooling = temperatures[:, None, None] * noise[orders[chain]]
        work = np.empty((k, d + 2))
        kernels.annealing.anneal(
            white.values, partitions[chain], *state, size_terms, fewest_annealed(d), cooling, work
        )

    run_each(cool, n_chains, rows.n_threads)
    return problem.em.model.family.moments_of_groups(rows, Layout([k] * n_chains), partitions)


def fewest_annealed(d: int) -> int:
    """Annealing keeps each group at one row more than a full covariance needs."""
    return 2 * (d + 1) + 1


def _whitened(rows: Rows, profile: Profile) -> Floats:
    return (rows.values - profile.centres) @ profile.covariance.whiten()[0].dense()[0].T


def _directions(scaled: Floats, count: int, random: np.random.RandomState) -> Floats:
    """Columns of the data (count, n), the least Gaussian first, then random blends of them."""
    clipped = np.clip(scaled, -tuning.CLIPPED_AT, tuning.CLIPPED_AT)
    clipped = (clipped - clipped.mean(axis=0)) / (clipped.std(axis=0) + 1e-9)
    squares = clipped * clipped
    # Kurtosis less squared skewness is 0 for a constant, 1 for two points, and 3 for a Gaussian.
    bimodality = (squares * squares).mean(axis=0) - (squares * clipped).mean(axis=0) ** 2
    order = np.argsort(np.round(np.where(bimodality > 0.5, bimodality, 9), 6), kind="stable")
    columns = scaled.T[order[:count]]
    blends = random.standard_normal((count - len(columns), scaled.shape[1])) @ scaled.T
    return np.concatenate([columns, blends])
