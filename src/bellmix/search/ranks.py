"""Choosing the number of common factors."""

import math
from dataclasses import replace

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import TINY, Floats
from bellmix.em.racing import race
from bellmix.em.step import EM, Fits
from bellmix.engine.passes import per_row
from bellmix.families.gaussian.family import GaussianFamily
from bellmix.families.low_rank import LowRank
from bellmix.families.matrices import Diagonal, Form
from bellmix.families.statistics import Moments
from bellmix.families.structures import structure_named
from bellmix.search.effort import on_search_rows
from bellmix.search.problem import Problem
from bellmix.search.starts import varied_starts
from bellmix.search.support import is_too_wide

FACTOR = structure_named("factor")


def with_rank(problem: Problem, least: int = 1) -> Problem:
    """With the rank that the user gave, or the one whose BIC is best on k-means partitions.

    A rank of 0, if `least` allows it, leaves diagonal covariances.
    """
    plan = problem.plan
    if plan.form is not LowRank:
        return problem
    rank = plan.rank or _best_rank(problem, least)
    return _with_form(problem, LowRank if rank else Diagonal, rank)


def _with_form(problem: Problem, form: Form, rank: int) -> Problem:
    em, profile = problem.em, problem.profile
    assert isinstance(em.model.family, GaussianFamily)
    family = replace(em.model.family, form=form, rank=rank)
    overall = Diagonal.of(profile.covariance)
    return replace(
        problem,
        em=replace(em, model=replace(em.model, family=family)),
        plan=replace(problem.plan, form=form, rank=rank),
        profile=replace(
            profile, covariance=LowRank.of(overall).with_rank(rank) if rank else overall
        ),
    )


def _best_rank(problem: Problem, least: int) -> int:
    """One rank serves every count: the rank of whichever count and rank have the best BIC."""
    counts, n_rows = problem.plan.counts, problem.em.rows.total_weight / problem.em.unit
    # With a seed of its own, so that the choice neither varies nor disturbs a named start.
    pilot = replace(_with_form(problem, Diagonal, 0), random=np.random.RandomState(0))
    pilot = on_search_rows(pilot, counts[-1], tuning.SEARCH_ROWS)
    rows = pilot.em.rows.sample().completed(problem.profile.centres)
    model = pilot.em.model.freed()
    pilot = pilot.using(replace(pilot.em, model=model, rows=replace(rows, incomplete=False)))
    choices: list[tuple[float, int]] = []
    for k in counts[:: -(-len(counts) // tuning.AUTO_COUNTS)]:
        # More components need no more factors each, give or take one.
        most = min([_most_factors(pilot, n_rows / k), *(rank + 1 for _, rank in choices)])
        ample = _with_form(pilot, LowRank, most)
        starts = varied_starts(ample, [k], 1 if k == 1 else 2)
        options = [
            _best_truncation(pilot, starts.take([m]), n_rows, least) for m in range(len(starts))
        ]
        loss, groups = min(options, key=lambda option: option[0])
        if k > 1 and not is_too_wide(rows, k):
            # Groups that k-means has mixed up need more factors than the real ones do.
            em = _with_form(pilot, LowRank, LowRank.of(groups.covariances).rank).em
            start = em.begin(groups, np.array([FACTOR.number]))
            fit = race(em, start, tuning.RACE_SETTLED, tuning.SHORT_RACE)
            loss, groups = _best_truncation(pilot, regrouped(ample.em, em, fit), n_rows, least)
        choices.append((loss, LowRank.of(groups.covariances).rank))
    return min(choices)[1]


def regrouped(wanted: EM, em: EM, fit: Fits) -> Moments:
    """The groups of one fit to complete rows in memory, as moments of the wanted family."""
    labels = np.maximum(per_row(em.rows, em.e_step(fit.parameters), "labels"), 0)
    return wanted.model.family.moments_of_groups(em.rows.sample(), fit.layout, labels[None])


def _most_factors(problem: Problem, rows_each: float) -> int:
    """Beyond Ledermann's bound, factors have more parameters than a full covariance."""
    d = problem.profile.n_varying
    bound = d + (1 - math.sqrt(8 * d + 1)) / 2
    return max(1, int(min(bound, rows_each / tuning.ROWS_A_FACTOR, tuning.MOST_FACTORS)))


def _best_truncation(
    problem: Problem, groups: Moments, n_rows: float, least: int
) -> tuple[float, Moments]:
    """Half of the least BIC among the groups' lower ranks, and the groups at that rank."""
    k, d, options = groups.layout.largest, problem.profile.n_varying, []
    for rank in range(LowRank.of(groups.covariances).rank, least - 1, -1):
        groups = groups.but(covariances=LowRank.of(groups.covariances).with_rank(rank))
        count = sum(FACTOR.count(k, d)) + FACTOR.count_loadings(k, d, rank)
        options.append((count * math.log(n_rows) / 2 - n_rows * _mean_fit(problem, groups), groups))
    return min(options, key=lambda option: option[0])


def _mean_fit(problem: Problem, groups: Moments) -> float:
    """About the log-likelihood of a row in its own group, up to a constant.

    The diagonal is pooled, or a small group would win by collapsing.
    """
    pooled = groups.residuals().pooled().diagonals()
    lifted = np.maximum(pooled, problem.profile.floor.at(groups.means))
    log_dets = groups.covariances.with_residuals(Diagonal.holding(lifted)).whiten()[1]
    shares: Floats = groups.sizes / groups.sizes.sum()
    return float(shares @ (log_dets - (pooled / lifted).sum(axis=1) / 2 + np.log(shares + TINY)))
