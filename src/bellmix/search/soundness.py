"""Telling real components from spurious ones, which buy likelihood with a few aligned rows."""

import math
from dataclasses import dataclass

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import TINY, Flags, Floats, Ints
from bellmix.em.step import EM, Fits
from bellmix.families.gaussian.profile import Profile
from bellmix.families.low_rank import LowRank
from bellmix.families.matrices import Diagonal, Matrices
from bellmix.families.structures import STRUCTURES
from bellmix.search.spikes import find_spikes, separations


@dataclass
class Soundness:
    """For each component: whether it is weak, and the nats that it cannot be credited with."""

    small: Flags
    collapsed: Flags
    charges: Floats


def assess(em: EM, fits: Fits, profile: Profile) -> Soundness:
    """A weak component is credited only with what it would earn at a typical covariance.

    It also pays a price, which is high if it lies inside a larger one. So a component on an outlier
    or a distant clump keeps its place, and one along a chance alignment loses it.
    """
    fits = em.as_measured(fits)
    layout, sizes, unit, d = fits.layout, fits.moments.sizes, em.unit, em.rows.n_columns
    needed, covariances = rows_needed(em, fits) * unit, fits.parameters.covariances
    small, few = sizes < needed, sizes < tuning.SUSPECT_ROWS * needed
    factors, log_dets = covariances.whiten()
    collapsed, planar, amid, charges = find_spikes(fits, profile, factors)
    usual = layout.sum(sizes * log_dets) / np.maximum(layout.sum(sizes), TINY)
    compact = log_dets > usual[layout.owner] + tuning.COMPACT
    if len(suspects := np.flatnonzero(few | planar | compact)) == 0:
        return Soundness(small, collapsed, charges)

    typical, owners = _typical_covariances(em, fits, profile), layout.owner[suspects]
    typical_factors, typical_log_dets = typical.whiten()
    # The Kullback-Leibler divergence from its own covariance to the typical one.
    own_factors = factors[suspects].residuals()
    trace = typical_factors.gram()[owners].trace_with(covariances[suspects].residuals())
    divergence = (
        np.log(own_factors.diagonals()).sum(axis=1)
        - typical_log_dets[owners]
        + (np.minimum(trace, d) - d) / 2
    )
    inside = lie_inside(em, fits, suspects, factors) | amid[suspects]
    thin = inside & (own_factors.gram().trace_with(typical[owners]) > d + 1 / tuning.THIN)
    spiked = collapsed[suspects]
    weak = np.where(few[suspects], small[suspects] | thin | spiked, planar[suspects] & inside)
    # In a sample, a rare group has far more rows behind it than its weight suggests.
    rarest = em.rows.sample().frequencies().min() if em.sampled else 1
    chance = weak & inside & ((sizes < needed * rarest)[suspects] | thin | spiked)
    # What picking a plane costs under BIC. Any thin component pays that, and one by chance more.
    plane = (1 + d) * _log_count(em) / 2
    losses = sizes[suspects] * np.fmax(divergence, 0)
    in_full = losses + unit * np.where(chance | thin, tuning.CHANCE_PRICE * plane, 1)
    # The charge fades as rows grow, or a run that is still losing rows would pass for sound.
    fading = np.clip(2 - sizes / (tuning.SUSPECT_ROWS * needed), 0, 1)[suspects]
    charges[suspects] += np.where(weak, in_full, thin * np.maximum(unit * plane, fading * in_full))
    small[suspects] |= weak & ~spiked
    return Soundness(small, collapsed, charges)


def rows_needed(em: EM, fits: Fits) -> Floats:
    """For each component, the rows below which its own parameters cannot be trusted."""
    layout, structures, prior = fits.layout, fits.parameters.structures, em.model.prior
    needed = np.array([em.model.family.rows_needed(s) for s in STRUCTURES])[structures]
    if prior:
        # The prior stands in for the margin of rows, and for as many more as its strength.
        pooled, diagonal = prior.strengths(layout.counts, structures)
        lessened = np.clip(
            needed / 2 - (pooled + diagonal * (layout.counts == 1)) / em.unit,
            tuning.FEWEST_ROWS,
            None,
        )
        needed = np.where(pooled + diagonal > 0, np.minimum(needed, lessened), needed)
    return needed[layout.owner]


def have_too_many_factors(em: EM, fits: Fits) -> Flags:
    """For each model, whether its average component is so small that its factors span its rows.

    Its likelihood then grows with K, whatever the rows are.
    """
    covariances, counts = fits.parameters.covariances, fits.layout.counts
    rank = covariances.rank if isinstance(covariances, LowRank) else 0
    factored = np.array([s.factored for s in STRUCTURES])[fits.parameters.structures]
    n_rows = max(em.rows.n_weighted, em.rows.total_weight)
    return factored & (counts > 1) & (n_rows < 2 * (rank + 1) * counts)


def lie_inside(em: EM, fits: Fits, chosen: Ints, factors: Matrices) -> Flags:
    """Whether each chosen mean is where a larger component has rows (Laurent and Massart 2000)."""
    d, log_n = em.rows.n_columns, _log_count(em)
    squares = separations(fits, chosen, factors, fits.moments.sizes)
    return squares < d + 2 * math.sqrt(d * log_n) + 2 * log_n


def credited_likelihoods(em: EM, fits: Fits, profile: Profile) -> Floats:
    """The log-likelihood less the charges for weak components: what criteria are compared by."""
    charges = fits.layout.sum(assess(em, fits, profile).charges)
    return np.fmax(fits.log_likelihoods - charges, -np.inf)


def penalised_objectives(em: EM, fits: Fits, profile: Profile) -> Floats:
    """The same with the prior's log density: what runs of one candidate are ranked by."""
    if em.model.is_variational:
        return fits.objectives
    scores, prior = credited_likelihoods(em, fits, profile), em.model.prior
    if prior:
        scores -= prior.penalties(fits.moments, fits.parameters.structures, profile.floor)
    return scores


def _log_count(em: EM) -> float:
    return math.log(max(em.rows.total_weight / em.unit, 2))


def _typical_covariances(em: EM, fits: Fits, profile: Profile) -> Matrices:
    """The pooled covariance of each model, drawn towards its diagonal when rows are few."""
    pooled = fits.moments.but(covariances=fits.parameters.covariances.residuals()).pooled()
    share = em.rows.n_columns / (em.rows.n_columns + em.rows.n_weighted)
    return profile.floor.lift(pooled.scaled(1 - share) + Diagonal.of(pooled).scaled(share))[0]
