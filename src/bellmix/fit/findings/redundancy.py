"""Components that add no more than a split of one Gaussian would by chance."""

import math
from collections.abc import Iterator

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Flags, Ints
from bellmix.em.squarem import squarem_step
from bellmix.em.step import Fits
from bellmix.families.structures import STRUCTURES
from bellmix.fit.findings.components import EMPTY
from bellmix.fit.findings.finding import Finding
from bellmix.search.moves import cheapest_pairs, merge_costs, merge_pairs
from bellmix.search.problem import Problem
from bellmix.search.soundness import lie_inside
from bellmix.search.support import is_too_wide

_MOST_COMPONENTS = 512
# Each pair that is tried costs a pass, so a large table gets only one.
_PAIRS_TRIED, _LARGE_TABLE = 4, 50_000
# The halves of one Gaussian lie 2.7 of their own deviations apart, along the line between them.
_APART = 4


def redundancies(problem: Problem, fit: Fits) -> Iterator[Finding]:
    em, profile, k = problem.em, problem.profile, fit.layout.largest
    if em.model.fixed_parts(k) or em.rows.count_labels()[0] or not 1 < k <= _MOST_COMPONENTS:
        return
    if problem.plan.form.is_dense and is_too_wide(em.rows, k):
        # Such a covariance fits any rows that it is given, so no costly merge would tell.
        return
    structure, total = STRUCTURES[fit.parameters.structures[0]], em.rows.total_weight
    with_it, without = (sum(em.model.parameter_count(structure, n, total)) for n in (k, k - 1))
    spared = max(with_it - without, 1)
    by_bic = spared * math.log(total / em.unit) / 2
    chance = em.unit * min(tuning.NOISE_A_PARAMETER * (spared + 2), by_bic)
    seen = em.as_measured(fit)
    left, right = cheapest_pairs(seen.moments, profile)
    near = ~_well_apart(seen, left, right, em.unit)
    if not near.any():
        return
    left, right = left[near], right[near]
    sizes, factors = fit.moments.sizes, seen.parameters.covariances.whiten()[0]
    lesser = np.where(sizes[left] < sizes[right], left, right)
    suspect = (sizes[lesser] >= EMPTY * em.unit) & lie_inside(em, fit, lesser, factors)
    if suspect.any():
        suspect[suspect] = (
            merge_costs(seen.moments, left[suspect], right[suspect], profile) < chance
        )
    tried = np.flatnonzero(suspect)[: _PAIRS_TRIED if em.rows.n_rows < _LARGE_TABLE else 1]
    if len(tried) == 0:
        return
    left, right, quick = left[tried], right[tried], em.quick()
    starts = merge_pairs(fit.moments, left, right)
    merged = quick.begin(starts, fit.parameters.structures.repeat(len(left)))
    losses = fit.log_likelihoods[0] - merged.log_likelihoods
    if len(unsure := np.flatnonzero((losses > chance) & (losses < tuning.OPTIMISM * chance))):
        further = squarem_step(quick, merged.take(unsure), 0)
        losses[unsure] = fit.log_likelihoods[0] - further.log_likelihoods
    named: set[int] = set()
    for place in losses.argsort()[: (losses < chance).sum()]:
        larger, smaller = sorted((int(left[place]), int(right[place])), key=lambda c: -sizes[c])
        if smaller not in named:
            named |= {smaller, larger}
            message = (
                f"Component {smaller} is redundant with component {larger}: merging them loses "
                f"only {max(losses[place], 0):.1f} of log-likelihood and saves {spared} "
                'parameters. Use fewer components, or n_components="auto".'
            )
            yield Finding("redundant", smaller, message)


def _well_apart(fit: Fits, left: Ints, right: Ints, unit: float) -> Flags:
    """Whether each pair's means lie further apart than any cut of one Gaussian leaves them.

    With many columns the parameter count is huge, and says nothing of that.
    """
    moments = fit.moments
    pooled = (moments.covariances[left] + moments.covariances[right]).scaled(0.5)
    variances = fit.parameters.covariances.diagonals()
    gaps = moments.means[left] - moments.means[right]
    direction = 2 * gaps / (variances[left] + variances[right])
    # Each mean is off by chance in every column, which adds to the squared distance.
    luck = gaps.shape[1] * unit * (1 / moments.sizes[left] + 1 / moments.sizes[right])
    distances = (gaps * direction).sum(axis=1) - luck
    return distances > _APART * np.sqrt(np.abs((pooled.times(direction) * direction).sum(axis=1)))
