"""Taking one start to its end."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.em.convergence import converge, converge_plainly
from bellmix.em.step import Fits
from bellmix.families.statistics import Moments
from bellmix.families.structures import STRUCTURES
from bellmix.fit.progress import Progress
from bellmix.fit.result import mixture_of
from bellmix.fit.settings import Settings
from bellmix.fit.user_starts import GivenParameters, user_start
from bellmix.mixture import Mixture
from bellmix.search.optimum import find_optimum
from bellmix.search.problem import Problem
from bellmix.search.soundness import penalised_objectives
from bellmix.search.strengths import converged_with_prior

# A relative change of the moments below this is far less than one row changing sides.
_UNMOVED = 1e-5


class Run(NamedTuple):
    # With the prior and the floor that the run ended under.
    problem: Problem
    fit: Fits
    # The mean objective that went into each iteration.
    history: list[float]
    # Whether only one run of the search reached this optimum.
    found_once: bool = False


def finish(problem: Problem, settings: Settings, fit: Fits, progress: Progress) -> Run:
    """Run one model to convergence on all rows."""
    progress.stage("Converging")
    if fit.objectives[0] == -np.inf or problem.plan.max_iter == 0:
        return Run(problem, fit.but(remaining=np.full(1, np.inf)), [])
    if fit.layout.largest == 1 and problem.profile.steps.any():
        # A lone Gaussian cannot leave some rows to others and sit on the rest, so needs no step.
        model = replace(problem.em.model, family=problem.em.model.family.without_steps())
        problem, fit = problem.using(replace(problem.em, model=model)), fit.as_given()
    history: list[float] = []

    def run_to_the_end(problem: Problem, fit: Fits) -> Fits:
        em, plan, total = problem.em, problem.plan, problem.em.rows.total_weight
        name = plan.structures[STRUCTURES[fit.parameters.structures[0]]]
        history[:] = [float(fit.objectives[0]) / total]

        def watch(state: Fits) -> None:
            history.append(float(state.objectives[0]) / total)
            progress.iteration(history, partial(_mixture_so_far, problem, settings, state), name)

        if plan.tol is None:
            return converge(em, fit, plan.max_steps, watch)
        before = settings.previous_objective
        return converge_plainly(em, fit, plan.max_steps, watch, tol=plan.tol, before=before)

    problem, fit = converged_with_prior(problem, fit, run_to_the_end)
    return Run(problem, fit, history[:-1])


def run_from_search(
    problem: Problem, settings: Settings, k: int, structure: int, progress: Progress
) -> Run:
    """`n_init` adds a second search with that many starts, so that it can only gain."""
    runs = []
    for n_starts in [None, problem.plan.n_init] if problem.plan.n_init and k > 1 else [None]:
        optimum = find_optimum(problem, k, structure, n_starts)
        run = finish(problem, settings, optimum.fit, progress)
        runs.append(run._replace(found_once=optimum.found_once))
    first, last = runs[0], runs[-1]
    if first is last or last.fit.log_likelihoods[0] <= first.fit.log_likelihoods[0]:
        return first
    return max(runs, key=lambda run: penalised_objectives(problem.em, run.fit, problem.profile)[0])


def run_from_groups(
    problem: Problem, settings: Settings, groups: Moments, structure: int, progress: Progress
) -> Run:
    """On a wide table every row usually stays in its group, and one costly step is the end."""
    fit = problem.em.begin(groups, np.array([structure]))
    before, after, total = groups, fit.moments, problem.em.rows.total_weight
    unmoved = (
        fit.objectives[0] > -np.inf
        and STRUCTURES[structure].linear
        and np.allclose(before.sizes, after.sizes, rtol=_UNMOVED, atol=0)
        and (np.abs(before.means - after.means) <= _UNMOVED * problem.profile.scales).all()
    )
    if unmoved and problem.plan.max_steps and not fit.parameters.given[0]:
        return Run(problem, fit.but(remaining=np.zeros(1)), [float(fit.objectives[0]) / total])
    if problem.plan.tol is None:
        problem = replace(problem, plan=replace(problem.plan, tol=tuning.WIDE_GAIN_A_ROW))
    return finish(problem, settings, fit, progress)


def run_from_user_start(
    problem: Problem,
    settings: Settings,
    given: GivenParameters,
    k: int,
    structure: int,
    progress: Progress,
) -> Run:
    """The best run from the start that the user gave or named. Only named kinds repeat."""
    kind, plan = settings.init_params, problem.plan
    repeats = isinstance(kind, str) and kind != "auto" and not given.complete

    def score(run: Run) -> float:
        penalised = float(penalised_objectives(problem.em, run.fit, problem.profile)[0])
        # Under scikit-learn's stopping rule, runs are compared as it compares them.
        as_sklearn = plan.tol is not None and run.history and penalised > -np.inf
        return run.history[-1] if as_sklearn else penalised

    runs = (
        finish(problem, settings, user_start(problem, kind, given, k, structure), progress)
        for _ in range((plan.n_init or 1) if repeats else 1)
    )
    return max(runs, key=score)


def in_stable_order(problem: Problem, settings: Settings, fit: Fits) -> Fits:
    """By the mean of the first column, then of the next where those tie, then by weight.

    Categorical columns come after the others: the highest share of the first level is first.
    The user's start, known labels and a variational prior each set an order of their own.
    """
    em, parameters = problem.em, fit.parameters
    if not settings.searches or em.rows.sample().labels is not None or em.model.is_variational:
        return fit
    spreads = np.sqrt(parameters.covariances.diagonals()).min(axis=0)
    keys = np.round((parameters.means - problem.profile.centres) / spreads, 3)
    if parameters.shares is not None:
        keys = np.hstack([keys, -np.round(parameters.shares, 3)])
    return fit.take_components(np.lexsort((-parameters.weights, *keys.T[::-1])))


def _mixture_so_far(problem: Problem, settings: Settings, fit: Fits) -> Mixture:
    return mixture_of(problem.em, in_stable_order(problem, settings, fit).parameters)
