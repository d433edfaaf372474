"""Searching for dense covariances by way of low-rank ones.

With fewer rows than columns in a component, a dense covariance fits any partition, and costs d^3
at every step.
"""

from dataclasses import replace

from bellmix.data.rows import Rows
from bellmix.families.low_rank import LowRank
from bellmix.families.shrinkage import Shrinkage, Strengths
from bellmix.families.statistics import Moments
from bellmix.search.optimum import find_optimum
from bellmix.search.problem import Problem
from bellmix.search.ranks import FACTOR, regrouped, with_rank
from bellmix.search.support import is_too_wide


def sharing_strength(rows: Rows, k: int) -> float:
    """A prior under which k components all but share their diagonal.

    With one of its own, a broad component takes the odd rows of all the others.
    """
    return k * rows.total_weight


def groups_by_factors(problem: Problem) -> Moments | None:
    """The start for one dense model, if the table is too wide to search under that model."""
    em, plan, k = problem.em, problem.plan, problem.plan.counts[0]
    if plan.selecting or k == 1 or em.model.is_variational or problem.standard.errors is not None:
        return None
    if not (plan.form.is_dense and is_too_wide(em.rows, k)):
        return None
    rows = replace(problem.standard.completed(problem.profile.centres), incomplete=False)
    plan = replace(plan, structures={FACTOR: "factor"}, form=LowRank, rank=None)
    sharing = Shrinkage.everywhere(Strengths(sharing_strength(rows, k), 0))
    model = replace(em.model.freed(), prior=sharing)
    # A factor that the groups do not need lets one component stretch over two of them.
    factored = with_rank(replace(problem, em=replace(em, model=model, rows=rows), plan=plan), 0)
    found = find_optimum(factored, k, FACTOR.number, plan.n_init).fit
    return regrouped(em, factored.em, found).scaled(em.rows.total_weight / rows.total_weight)
