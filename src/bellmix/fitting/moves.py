"""Moves between numbers of components, made on the moments of a batch of parents."""

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.core.gaussian import whiten
from bellmix.core.statistics import Moments, diagonals, outer
from bellmix.data.profile import Profile

_PRINCIPAL, _BIRTH, _COLUMN, _CORE, _RANDOM = range(5)
_KINDS = np.array([_PRINCIPAL, _BIRTH, _PRINCIPAL, _COLUMN, _CORE, _BIRTH, _RANDOM, _PRINCIPAL])


def grow(
    parents: Moments, n_each: int, sites: Floats, profile: Profile, random: np.random.RandomState
) -> tuple[Moments, Ints]:
    """`n_each` children with one more component for each parent, and each child's parent.

    A child splits a component (along its longest axis, a column or a random direction, or into a
    core and a halo), or has a new one born at one of `sites` (m, d).
    """
    origins = np.arange(len(parents)).repeat(n_each)
    turns = np.arange(len(origins)) % n_each
    kinds = _KINDS[turns % len(_KINDS)]
    # Components take turns at each kind of split; large, wide ones tend to come first.
    widths = (diagonals(parents.covariances) / profile.scales**2).sum(axis=1)
    urgency = parents.sizes * widths * random.standard_exponential(len(widths))
    queue = np.lexsort((-urgency, parents.layout.owner))
    earlier = (np.cumsum(kinds[:n_each, None] == np.arange(5), axis=0) - 1)[turns, kinds]
    earlier = (
        earlier
        + (kinds > _BIRTH)
        * random.randint(parents.layout.largest, size=len(parents) * 5).reshape(-1, 5)[
            origins, kinds
        ]
    )
    chosen = queue[parents.layout.offsets[origins] + earlier % parents.layout.counts[origins]]

    copies = parents.take(origins)
    places = copies.layout.offsets[:-1] + chosen - parents.layout.offsets[origins]
    repeats = np.ones(len(copies.sizes), dtype=np.int64)
    repeats[places] = 2
    sizes, means, covariances = (
        values.repeat(repeats, axis=0)
        for values in (copies.sizes, copies.means, copies.covariances)
    )
    old = places + np.arange(len(origins))
    new = old + 1

    shifts = _split_shifts(covariances[old], kinds, profile, random)
    core, born = kinds == _CORE, kinds == _BIRTH
    shifts[core | born] = 0
    means[old] -= shifts
    means[new] += shifts
    covariances[old] = covariances[new] = covariances[old] - outer(shifts, parents.full)
    covariances[old[core]] *= 1.6
    covariances[new[core]] *= 0.4
    sizes[old[~born]] = sizes[new[~born]] = sizes[old[~born]] / 2
    means[new[born]] = sites[(earlier + origins * 3)[born] % len(sites)]
    covariances[new[born]] = parents.pooled()[origins[born]] * 0.7
    sizes[new[born]] /= 20
    return Moments(Layout(copies.layout.counts + 1), sizes, means, covariances), origins


def _split_shifts(
    covariances: Floats, kinds: Ints, profile: Profile, random: np.random.RandomState
) -> Floats:
    """Where the mean of each half lies when a Gaussian is cut through its centre."""
    n, n_rows, d = covariances.shape

    def times(vectors: Floats) -> Floats:
        if n_rows == 1:
            return covariances[:, 0] * vectors
        return (covariances @ vectors[:, :, None])[:, :, 0]

    normals = principal = random.standard_normal((n, d)) / profile.scales
    for _ in range(6):
        principal = times(principal) / profile.scales
        principal /= (np.abs(principal).max(axis=1, keepdims=True) + 1e-300) * profile.scales
    column = (np.arange(d) == random.randint(d, size=(n, 1))) / profile.scales
    normals = np.where((kinds == _PRINCIPAL)[:, None], principal, normals)
    normals = np.where((kinds == _COLUMN)[:, None], column, normals)
    pulls = times(normals)
    return 0.8 * pulls / np.sqrt(np.abs((pulls * normals).sum(axis=1, keepdims=True)) + 1e-300)


def shrink(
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
    arrays = (parents.sizes[kept], parents.means[kept], parents.covariances[kept])
    without = Moments(Layout(layout.counts - 1), *arrays)
    return Moments.join([children, without]), np.concatenate([origins, np.arange(len(parents))])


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
    return copies.reordered(order).merged(runs, Layout(copies.layout.counts - 1))


def merge_costs(moments: Moments, left: Ints, right: Ints, profile: Profile) -> Floats:
    """The classification log-likelihood that is lost by merging each pair of components."""
    members = np.stack([left, right], axis=1).ravel()
    pairs = Layout(np.full(len(left), 2))
    parts = Moments(
        pairs, moments.sizes[members], moments.means[members], moments.covariances[members]
    )

    def fit(groups: Moments) -> Floats:
        log_dets = whiten(profile.floor.lift(groups.covariances)[0])[1]
        return groups.sizes * (np.nan_to_num(log_dets) + np.log(groups.sizes + 1e-300))

    return fit(moments)[members].reshape(-1, 2).sum(axis=1) - fit(parts.merged(pairs, pairs))


def cheapest_pairs(moments: Moments, profile: Profile) -> tuple[Ints, Ints]:
    """Each component with its two nearest siblings: distinct pairs, by model and then by cost."""
    layout = moments.layout
    siblings = Layout(layout.counts[layout.owner])
    left = siblings.owner
    right = layout.offsets[layout.owner[left]] + siblings.within()
    variances = np.abs(diagonals(moments.covariances)) + profile.floor.variances
    gaps = np.zeros(len(left))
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
