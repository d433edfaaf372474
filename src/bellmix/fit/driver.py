"""`fit`: the one way in which the estimators and the commands fit a mixture."""

from dataclasses import replace

import numpy as np

from bellmix.core.errors import InputError
from bellmix.data.labels import labelled_like
from bellmix.data.sampling import standard_sample
from bellmix.data.source import Source
from bellmix.data.transforms import transformed
from bellmix.em.step import EM, Fits
from bellmix.families.gaussian.blur import allowing_for_errors, typical_error_variances
from bellmix.families.gaussian.profile import profile_columns
from bellmix.fit.findings import examine
from bellmix.fit.models import build_model
from bellmix.fit.progress import Progress
from bellmix.fit.result import Result
from bellmix.fit.runs import (
    Run,
    finish,
    in_stable_order,
    run_from_groups,
    run_from_search,
    run_from_user_start,
)
from bellmix.fit.settings import Settings, make_plan
from bellmix.fit.transforms import in_data_units, transforms_for
from bellmix.fit.user_starts import for_observed_rows, given_parameters
from bellmix.mixture import Mixture
from bellmix.search.locality import with_neighbours_together, with_nothing_skipped
from bellmix.search.problem import Problem
from bellmix.search.ranks import with_rank
from bellmix.search.selection import Contenders, rank_candidates, search_candidates
from bellmix.search.strengths import with_prior
from bellmix.search.wide import groups_by_factors


# Trial steps may overflow or go singular; they then lose, and are dropped.
@np.errstate(all="ignore")
def fit(
    source: Source,
    settings: Settings,
    random: np.random.RandomState,
    progress: Progress | None = None,
) -> Result:
    """Build the model, find the best start, run EM to its end, and judge the outcome."""
    progress = progress or Progress()
    if isinstance(start := settings.init_params, Mixture):
        source = labelled_like(source, start.component_names, start.n_components)
    raw, transforms = source, transforms_for(source, settings, fit)
    whole = transformed(transforms, raw)
    source = whole.observed()
    settings = for_observed_rows(settings, whole, source)
    plan = make_plan(settings, source)
    given = given_parameters(settings, plan, source)
    standard = standard_sample(source)
    if plan.rank != 0 and standard.errors is not None:
        raise InputError('errors cannot go with covariance_type "factor"; use "diag" or "full"')
    profile = allowing_for_errors(profile_columns(source, plan.form, standard), standard)
    model = replace(
        build_model(settings, plan, given, source, profile),
        transforms=transforms,
        error_variances=typical_error_variances(standard),
    )
    # A start with an entry for each row needs them in the user's order.
    rows = source if np.ndim(settings.init_params) else with_neighbours_together(source, plan)
    problem = Problem(EM(model, rows, progress.tick), plan, profile, random, standard)
    groups = groups_by_factors(problem) if settings.searches else None
    problem = with_prior(with_rank(problem), groups)

    def run_one(k: int, structure: int) -> Run:
        if groups:
            return run_from_groups(problem, settings, groups, structure, progress)
        if settings.searches:
            return run_from_search(problem, settings, k, structure, progress)
        return run_from_user_start(problem, settings, given, k, structure, progress)

    with progress:
        progress.stage("Searching")
        if plan.selecting:
            if settings.searches:
                contenders = search_candidates(problem)
            else:
                runs = [
                    run_one(k, number) for k in plan.counts for number in plan.structure_numbers
                ]
                contenders = Contenders.measured(Fits.join([run.fit for run in runs]))
            ranking = rank_candidates(problem, contenders, searched=settings.searches)
            run = finish(ranking.problem, settings, ranking.winner, progress)
            run = run._replace(fit=in_stable_order(run.problem, settings, run.fit))
            selection = ranking.table(run.problem, run.fit)
        else:
            run, selection = run_one(plan.counts[0], plan.structure_numbers[0]), None

    if run.fit.objectives[0] == -np.inf:
        raise InputError(
            "a component collapsed to a singular covariance, on repeated or too few rows or on "
            'dependent columns; leave reg_covar at "auto", raise it, or use fewer components'
        )
    problem = run.problem
    best = in_stable_order(problem, settings, with_nothing_skipped(problem.em, run.fit))
    findings = examine(problem, best, selection, found_once=run.found_once)
    return in_data_units(Result.of(problem, best, run.history, findings, selection, whole), raw)
