"""Telling real components from spurious ones, which buy likelihood with a few aligned rows."""

import math
from dataclasses import dataclass

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.gaussian import precisions_of, separations, whiten
from bellmix.core.statistics import diagonals, in_form
from bellmix.core.structures import STRUCTURES
from bellmix.data.profile import Profile
from bellmix.fitting.em import EM, Fits

# A component with fewer than this many times the rows it needs is suspect if it is also thin:
# narrower, in some direction, than this share of the typical variance.
_SUSPECT_ROWS, _THIN = 1.75, 0.01
# Nats a row for each column that the floor holds up: more than a spike gains from rounding.
_SPIKE_CHARGE = 0.2


@dataclass
class Soundness:
    """For each component: whether it is weak, and the nats that it cannot be credited with."""

    small: Flags
    collapsed: Flags
    charges: Floats


def observation_unit(em: EM) -> float:
    """The weight that counts as one observation: 1, unless the weights are mere proportions."""
    return min(1.0, em.rows.total_weight / em.rows.n_weighted)


def assess(em: EM, fits: Fits, profile: Profile) -> Soundness:
    """A weak component is credited only with what it would earn at a typical covariance.

    It also pays a price, which is high if it lies inside a larger one. So a component on an outlier
    or a distant clump keeps its place, and one along a chance alignment loses it.
    """
    layout, parameters, unit = fits.layout, fits.parameters, observation_unit(em)
    sizes, d = fits.moments.sizes, em.rows.n_columns
    needed = np.array([s.rows_needed(d) for s in STRUCTURES])[parameters.structures][layout.owner]
    small = sizes < needed * unit
    n_held = (parameters.held & ~profile.degenerate).sum(axis=1)
    charges = _SPIKE_CHARGE * sizes * np.minimum(n_held, 3)
    suspects = np.flatnonzero(sizes < _SUSPECT_ROWS * needed * unit)
    if len(suspects):
        factors, log_dets = whiten(parameters.covariances)
        typical, owners = _typical_covariances(em, fits, profile), layout.owner[suspects]
        typical_factors, typical_log_dets = whiten(typical)
        narrowness = np.einsum("kij,kij->k", precisions_of(factors[suspects]), typical[owners])
        # N_k times the Kullback-Leibler divergence from its own covariance to the typical one.
        trace = np.einsum(
            "kij,kij->k", precisions_of(typical_factors)[owners], parameters.covariances[suspects]
        )
        divergence = log_dets[suspects] - typical_log_dets[owners] + (np.minimum(trace, d) - d) / 2
        inside = lie_inside(em, fits, suspects, factors)
        thin = inside & (narrowness > d + 1 / _THIN)
        weak = small[suspects] | thin | (n_held[suspects] > 0)
        # In a sample, a rare group has far more rows behind it than its weight suggests.
        few = sizes[suspects] < needed[suspects] * unit * em.rows.pool().rarest
        chance = inside & (few | thin | (n_held[suspects] > 0))
        price = unit * np.where(chance, 2 * (1 + d) * _log_count(em), 1)
        charges[suspects] += weak * (sizes[suspects] * np.fmax(divergence, 0) + price)
        small[suspects] |= weak & (n_held[suspects] == 0)
    return Soundness(small, n_held > 0, charges)


def lie_inside(em: EM, fits: Fits, chosen: Ints, factors: Floats) -> Flags:
    """Whether each chosen mean is where a larger component has rows (Laurent and Massart 2000)."""
    d, log_n = em.rows.n_columns, _log_count(em)
    squares = separations(fits.layout, chosen, fits.moments.sizes, fits.parameters.means, factors)
    return squares < d + 2 * math.sqrt(d * log_n) + 2 * log_n


def _log_count(em: EM) -> float:
    return math.log(max(em.rows.total_weight / observation_unit(em), 2))


def standing(em: EM, fits: Fits, profile: Profile) -> Floats:
    """The objective less the charges: what the search ranks fits by."""
    if em.has_prior:
        return fits.objectives
    return np.fmax(fits.objectives - fits.layout.sum(assess(em, fits, profile).charges), -np.inf)


def _typical_covariances(em: EM, fits: Fits, profile: Profile) -> Floats:
    """The pooled covariance of each model, drawn towards its diagonal when rows are few."""
    pooled = fits.moments.but(covariances=fits.parameters.covariances).pooled()
    share = em.rows.n_columns / (em.rows.n_columns + em.rows.n_weighted)
    pooled = (1 - share) * pooled + share * in_form(diagonals(pooled)[:, None], fits.moments.full)
    return profile.floor.lift(pooled)[0]
