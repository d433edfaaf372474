"""Moves between numbers of components, made on the moments of a batch of parents."""

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import TINY, Floats, Ints
from bellmix.core.batch import Layout
from bellmix.data.rows import Rows
from bellmix.families.categorical.starts import split_levels
from bellmix.families.categorical.statistics import MixedMoments
from bellmix.families.gaussian.profile import Profile
from bellmix.families.matrices import BLAS_COLUMNS, Diagonal, Matrices
from bellmix.families.statistics import Moments

_PRINCIPAL, _BIRTH, _COLUMN, _CORE, _RANDOM = _ALL_KINDS = np.arange(5)
# The order in which a parent tries them.
_KINDS = np.array([_PRINCIPAL, _BIRTH, _PRINCIPAL, _COLUMN, _CORE, _BIRTH, _RANDOM, _PRINCIPAL])
# The mean of half a standard normal, sqrt(2 / pi).
_HALF_MEAN = 0.8


def split_moves(
    parents: Moments,
    n_each: int,
    sites: Rows,
    profile: Profile,
    random: np.random.RandomState,
    *,
    own_sites: bool = False,
    widths: Floats | None = None,
) -> tuple[Moments, Ints]:
    """`n_each` children with one more component for each parent, and each child's parent.

    A child splits a component (along its longest axis, a column or a random direction, or into a
    core and a halo), or has a new one born at one of the complete rows `sites`. With
    `own_sites` those are an equal run for each parent. `widths` has, for each site, the newborn's
    share of the pooled covariance.
    """
    origins = np.arange(len(parents)).repeat(n_each)
    turns = np.arange(len(origins)) % n_each
    kinds = _KINDS[turns % len(_KINDS)]
    # Components take turns at each kind of split; large, wide ones tend to come first.
    spreads = (parents.covariances.diagonals() / profile.scales**2).sum(axis=1)
    spreads -= parents.level_fit()
    urgency = parents.sizes * spreads * random.standard_exponential(len(spreads))
    queue = np.lexsort((-urgency, parents.layout.owner))
    earlier = (np.cumsum(kinds[:n_each, None] == _ALL_KINDS, axis=0) - 1)[turns, kinds]
    # The rarer kinds start at a random component, or they would only ever meet the first.
    firsts = random.randint(parents.layout.largest, size=(len(parents), len(_ALL_KINDS)))
    earlier = earlier + (kinds > _BIRTH) * firsts[origins, kinds]
    chosen = queue[parents.layout.offsets[origins] + earlier % parents.layout.counts[origins]]

    copies = parents.take(origins)
    places = copies.layout.offsets[:-1] + chosen - parents.layout.offsets[origins]
    repeats = np.ones(len(copies.sizes), dtype=np.int64)
    repeats[places] = 2
    layout = Layout(copies.layout.counts + 1)
    children = copies.take_components(np.arange(len(repeats)).repeat(repeats), layout)
    sizes, means, covariances = children.sizes, children.means, children.covariances
    old = places + np.arange(len(origins))
    new = old + 1

    shifts = _split_shifts(covariances[old], kinds, profile, random)
    core, born = kinds == _CORE, kinds == _BIRTH
    shifts[core | born] = 0
    means[old] -= shifts
    means[new] += shifts
    halves = covariances[old].without(shifts)
    covariances.values[old] = halves.scaled(np.where(core, 2 - tuning.CORE_VARIANCE, 1)).values
    covariances.values[new] = halves.scaled(np.where(core, tuning.CORE_VARIANCE, 1)).values
    sizes[old[~born]] = sizes[new[~born]] = sizes[old[~born]] / 2
    n_sites = sites.n_rows // len(parents) if own_sites else sites.n_rows
    turns = origins * n_sites + earlier % n_sites if own_sites else earlier + origins
    chosen = turns[born] % sites.n_rows
    homes, shares = (
        sites.take(chosen),
        tuning.NEWBORN_VARIANCE if widths is None else widths[chosen],
    )
    means[new[born]] = homes.values
    covariances.values[new[born]] = parents.pooled()[origins[born]].scaled(shares).values
    sizes[new[born]] /= tuning.NEWBORN_DIVISOR
    if isinstance(children, MixedMoments):
        split_levels(children.shares, old, born, homes, random)
    return children, origins


def _split_shifts(
    covariances: Matrices, kinds: Ints, profile: Profile, random: np.random.RandomState
) -> Floats:
    """Where the mean of each half lies when a Gaussian is cut through its centre."""
    n, d = len(covariances), covariances.n_columns
    if d == 0:
        return np.empty((n, 0))
    normals = principal = random.standard_normal((n, d)) / profile.scales
    for _ in range(tuning.POWER_STEPS):
        principal = covariances.times(principal) / profile.scales
        principal /= (np.abs(principal).max(axis=1, keepdims=True) + TINY) * profile.scales
    column = (np.arange(d) == random.randint(d, size=(n, 1))) / profile.scales
    normals = np.where((kinds == _PRINCIPAL)[:, None], principal, normals)
    normals = np.where((kinds == _COLUMN)[:, None], column, normals)
    pulls = covariances.times(normals)
    return _HALF_MEAN * pulls / np.sqrt(np.abs((pulls * normals).sum(axis=1, keepdims=True)) + TINY)


def merge_moves(
    parents: Moments, n_each: int, profile: Profile, random: np.random.RandomState
) -> tuple[Moments, Ints]:
    """Up to `n_each` children with one fewer component for each parent, and each child's parent.

    One child drops the smallest component. The others merge pairs that cost little.
    """
    layout = parents.layout
    left, right = cheapest_pairs(parents, profile)
    ranks = Layout(np.bincount(layout.owner[left], minlength=len(parents))).within()
    # The order is loosened, so that each round tries other pairs.
    order = np.lexsort((ranks * random.random_sample(len(ranks)) ** 2, layout.owner[left]))
    left, right = left[order], right[order]
    left, right = left[ranks < max(1, n_each - 1)], right[ranks < max(1, n_each - 1)]
    children, origins = merge_pairs(parents, left, right), layout.owner[left]
    if n_each == 1:
        return children, origins
    kept = np.ones(len(parents.sizes), dtype=bool)
    kept[np.lexsort((parents.sizes, layout.owner))[layout.offsets[:-1]]] = False
    without = parents.take_components(kept, Layout(layout.counts - 1))
    return parents.join([children, without]), np.concatenate([origins, np.arange(len(parents))])


def merge_pairs(parents: Moments, left: Ints, right: Ints) -> Moments:
    """For each pair of components, their model with the two as one."""
    origins = parents.layout.owner[left]
    copies = parents.take(origins)
    shifts = copies.layout.offsets[:-1] - parents.layout.offsets[origins]
    # Sort each pair's second member in behind its first, then merge those runs.
    keys = 2 * np.arange(len(copies.sizes))
    keys[right + shifts] = 2 * (left + shifts) + 1
    order = keys.argsort()
    runs = Layout(np.diff(np.flatnonzero(keys[order] % 2 == 0), append=len(keys)))
    return copies.take_components(order).merged(runs, Layout(copies.layout.counts - 1))


def merge_costs(moments: Moments, left: Ints, right: Ints, profile: Profile) -> Floats:
    """The classification log-likelihood that is lost by merging each pair of components."""
    members = np.stack([left, right], axis=1).ravel()
    pairs = Layout(np.full(len(left), 2))
    parts = moments.take_components(members, pairs)

    def fit(groups: Moments) -> Floats:
        log_dets = profile.floor.lift(groups.covariances)[0].whiten()[1]
        return groups.sizes * (
            np.nan_to_num(log_dets) + groups.level_fit() + np.log(groups.sizes + TINY)
        )

    return fit(moments)[members].reshape(-1, 2).sum(axis=1) - fit(parts.merged(pairs, pairs))


def cheapest_pairs(moments: Moments, profile: Profile) -> tuple[Ints, Ints]:
    """Each component with its two nearest siblings: distinct pairs, by model and then by cost."""
    layout = moments.layout
    if moments.covariances.n_columns > BLAS_COLUMNS:
        # The order only suggests what to try, which is not worth d^3 for each pair.
        moments = moments.but(covariances=Diagonal.of(moments.covariances))
    siblings, right = _nearby_siblings(moments, profile)
    left = siblings.owner
    variances = np.abs(moments.covariances.diagonals()) + profile.floor.variances
    gaps = moments.level_gaps(left, right) / 2
    for means, spread in zip(moments.means.T, variances.T, strict=True):
        gaps += (means[left] - means[right]) ** 2 / (spread[left] + spread[right])
    nearest = np.lexsort((gaps, left == right, left))[
        siblings.within() < np.minimum(2, siblings.counts - 1)[left]
    ]
    left, right = left[nearest], right[nearest]
    n = len(layout.owner)
    left, right = np.divmod(np.unique(np.minimum(left, right) * n + np.maximum(left, right)), n)
    order = np.lexsort((merge_costs(moments, left, right, profile), layout.owner[left]))
    return left[order], right[order]


def _nearby_siblings(moments: Moments, profile: Profile) -> tuple[Layout, Ints]:
    """A run of its model's components for each component, itself among them.

    Where they are many, the run is those nearest along the column in which the means vary most.
    """
    layout, owner = moments.layout, moments.layout.owner
    runs = Layout(np.minimum(layout.counts, tuning.SIBLINGS_COMPARED)[owner])
    order = np.arange(len(owner))
    if layout.largest > tuning.SIBLINGS_COMPARED and moments.means.size:
        column = (moments.means.std(axis=0) / profile.scales).argmax()
        order = np.lexsort((moments.means[:, column], owner))
    firsts = np.clip(
        order.argsort() - runs.counts // 2,
        layout.offsets[owner],
        layout.offsets[owner + 1] - runs.counts,
    )
    return runs, order[firsts[runs.owner] + runs.within()]
