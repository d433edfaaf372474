"""From ranked fits to the table of candidates, with the reason for each that was set aside."""

import math
from dataclasses import dataclass

import numpy as np

from bellmix import tuning
from bellmix.core import criteria
from bellmix.core.arrays import Flags, Floats
from bellmix.em.step import Fits
from bellmix.families.structures import STRUCTURES
from bellmix.mixture.classification import MOST_CLASSES, classify
from bellmix.search.candidates import Candidate, Selection
from bellmix.search.moves import cheapest_pairs
from bellmix.search.problem import Problem
from bellmix.search.soundness import assess, have_too_many_factors

_DISCOUNTED = "it owes its lead to repeated or aligned values"


def bars(problem: Problem, fits: Fits, estimated: Flags) -> list[str | None]:
    """For each candidate, what keeps it from winning whatever its criterion, or None."""
    fits = problem.em.as_measured(fits)
    means = fits.parameters.means
    spreads = np.sqrt(np.abs(fits.parameters.covariances.diagonals()))
    left, right = cheapest_pairs(fits.moments, problem.profile)
    gaps = np.abs(means[left] - means[right]) + np.abs(spreads[left] - spreads[right])
    alike = fits.moments.level_gaps(left, right) < tuning.TWIN_GAP**2
    twins = left[alike & (gaps < tuning.TWIN_GAP * spreads[left]).all(axis=1)]
    flags = {
        "ruled out on a sample; estimated": estimated,
        "singular covariance": fits.objectives == -np.inf,
        "too few rows for its factors": have_too_many_factors(problem.em, fits),
        "duplicate components": np.isin(np.arange(len(fits)), fits.layout.owner[twins]),
        "a component is empty": fits.layout.min(fits.moments.sizes) < problem.em.unit / 2,
    }
    return [next((why for why, flag in flags.items() if flag[m]), None) for m in range(len(fits))]


@dataclass(frozen=True)
class Ranking:
    """Candidates with the winner first. `deviances` are those of cross-validation, or NaN."""

    problem: Problem
    fits: Fits
    deviances: Floats
    bars: list[str | None]

    @property
    def winner(self) -> Fits:
        return self.fits.take([0])

    def table(self, problem: Problem, finished: Fits) -> Selection:
        """With the winner's figures after its final run, which ended on `problem`."""
        em, plan, fits = problem.em, problem.plan, self.fits.updated(np.array([0]), finished)
        values, counts = fits.log_likelihoods, em.count_parameters(fits)
        total, smallest = em.rows.total_weight, fits.layout.min(fits.moments.sizes)
        tabled = (fits.parameters.structures == fits.parameters.structures[0]) & (values > -np.inf)
        tabled &= fits.layout.counts <= MOST_CLASSES
        classified = {
            place: classify(em.e_step(fits.parameters.take([place])), problem.standard)
            for place in np.flatnonzero(tabled).tolist()
        }
        columns = (
            [plan.structures[STRUCTURES[index]] for index in fits.parameters.structures],
            fits.layout.counts.tolist(),
            values.tolist(),
            counts.tolist(),
            criteria.bic(values, counts, total).tolist(),
            criteria.icl(values, counts, total, fits.ambiguities).tolist(),
            criteria.aic(values, counts).tolist(),
            [None if math.isnan(deviance) else deviance for deviance in self.deviances.tolist()],
            smallest.tolist(),
            [None, *self.bars[1:]],
            (fits.remaining < tuning.CANDIDATE_SETTLED * em.unit).tolist(),
            criteria.sabic(values, counts, total).tolist(),
            (smallest / total).tolist(),
            [classified[m].entropy if m in classified else None for m in range(len(fits))],
        )
        best, *others = (Candidate(*row) for row in zip(*columns, strict=True))
        at_limit = best.n_components == fits.layout.largest > fits.layout.counts.min()
        table = Selection([best], plan.criterion, bool(at_limit), plan.untried)
        table.classification = classified.get(0)
        shared, *faults = _faults(problem, fits)
        for place, (other, own) in enumerate(zip(others, faults, strict=True)):
            # A fault that the winner shares counts against another only if it explains its lead.
            leads = table.value(other) < table.value(best) - tuning.SAME_OPTIMUM
            reasons = [*own, _DISCOUNTED] if leads else [why for why in own if why not in shared]
            if reasons and not other.set_aside:
                others[place] = other._replace(set_aside=reasons[0])
        table += sorted(others, key=lambda other: (bool(other.set_aside), table.value(other)))
        return table


def _faults(problem: Problem, fits: Fits) -> list[list[str]]:
    soundness = assess(problem.em, fits, problem.profile)
    flags = {
        "a component collapsed": fits.layout.max(soundness.collapsed),
        "a component has too few rows": fits.layout.max(soundness.small),
    }
    return [[why for why, flag in flags.items() if flag[m]] for m in range(len(fits))]
