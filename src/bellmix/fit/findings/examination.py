"""All the findings of a fit, and those about how it ended and what it chose."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bellmix.core.text import number, plural
from bellmix.data.levels import all_names, gaussian_places
from bellmix.data.rows import Rows
from bellmix.em.step import EM, Fits
from bellmix.engine.passes import per_row
from bellmix.fit.findings.components import about_components
from bellmix.fit.findings.finding import Finding, grouped
from bellmix.fit.findings.redundancy import redundancies
from bellmix.fit.findings.table import about_the_table
from bellmix.search.candidates import CLOSE_CALL, Selection
from bellmix.search.problem import Problem

# The density is looked at in this many places between two means, for at most this many components.
_PLACES_A_PATH, _MOST_PATHS = 48, 64
# Components that share less than this of a row are told apart, whether by a valley or not.
_NO_OVERLAP = 1e-6


def examine(
    problem: Problem, fit: Fits, selection: Selection | None, *, found_once: bool
) -> list[Finding]:
    """The findings for one model."""
    findings = list(about_the_table(problem))
    # A true variance may be 0 where the errors explain the spread, which is no collapse.
    floored = problem.em.as_measured(fit).parameters.floored
    fit = fit.but(parameters=fit.parameters.but(floored=floored))
    if not problem.em.model.is_variational:
        findings += about_components(problem, fit)
        if fit.converged[0]:
            findings += redundancies(problem, fit)
            findings += _one_mode(problem.em, fit)
    findings += _unidentified(problem.em, fit)
    findings += _about_the_ending(problem, fit, found_once)
    findings += about_the_choice(selection) if selection else ()
    rows = problem.em.rows
    places = gaussian_places(rows.categorical, rows.n_columns)
    findings = [f if f.column is None else replace(f, column=places[f.column]) for f in findings]
    return grouped(findings, all_names(rows.names, rows.categorical))


def _unidentified(em: EM, fit: Fits) -> Iterator[Finding]:
    """Whether latent classes have more parameters than the table of answers has free cells."""
    if em.rows.n_columns or em.rows.count_labels()[0]:
        return
    free_cells = math.prod(len(column.levels) for column in em.rows.categorical) - 1
    if (count := int(em.count_parameters(fit)[0])) > free_cells:
        message = (
            f"The classes are not identified: they have {count} parameters, and the patterns of "
            f"answers can fix only {free_cells}. Quite different classes fit equally well. Use "
            "fewer components or more columns."
        )
        yield Finding("unidentified", None, message)


def _about_the_ending(problem: Problem, fit: Fits, found_once: bool) -> Iterator[Finding]:
    if fit.falls[0]:
        message = (
            f"An EM step lowered the log-likelihood by {number(fit.falls[0], digits=3)}, which it "
            "never should, so the fit stopped short of its optimum. This is a fault in bellmix or "
            "a loss of precision; please report it."
        )
        yield Finding("likelihood_fell", None, message)
    elif not fit.converged[0] and problem.plan.max_iter != 0:
        advice = "Use" if problem.plan.max_iter is None else "Raise max_iter or tol, or use"
        message = (
            f"EM did not converge in {plural(fit.steps[0], 'iteration')}, and may be well short of "
            f"its optimum. {advice} fewer components."
        )
        yield Finding("not_converged", None, message)
    if found_once:
        message = (
            "The search reached this optimum only once, so a better one may exist. "
            "Compare other seeds, or use fewer components or a simpler covariance_type."
        )
        yield Finding("seen_once", None, message)


def about_the_choice(selection: Selection) -> Iterator[Finding]:
    k = selection[0].n_components
    if (other := selection.other_count) and selection.lead_over(other) < CLOSE_CALL:
        message = (
            f"The number of components is too close to call: {other.n_components} scores almost as "
            f"well as {k}, only {selection.lead_over(other):.1f} points behind in "
            f"{selection.heading}. Look at both."
        )
        yield Finding("close_call", None, message)
    if selection.at_limit:
        message = (
            f"K = {k} is the most that was tried, so more components may fit better. Give "
            "n_components a higher range to see."
        )
        yield Finding("at_limit", None, message)


def _one_mode(em: EM, fit: Fits) -> Iterator[Finding]:
    """Whether the density has no valley on the way from its highest mean to any other."""
    means, overlap = fit.parameters.means, fit.ambiguities[0] / em.rows.total_weight
    if em.rows.categorical or not 1 < len(means) <= _MOST_PATHS or overlap < _NO_OVERLAP:
        return
    e_step = em.e_step(fit.parameters)

    def log_densities(points: np.ndarray) -> np.ndarray:
        # Marked as the rows are, so that no other form of the pass need be compiled.
        return per_row(
            Rows(points, incomplete=em.rows.sample().incomplete), e_step, "log_densities"
        )

    peak = means[log_densities(means).argmax()]
    paths = peak + np.linspace(0, 1, _PLACES_A_PATH)[:, None, None] * (means - peak)
    heights = log_densities(paths.reshape(-1, means.shape[1])).reshape(_PLACES_A_PATH, -1)
    rises = np.diff(heights, axis=0)
    has_fallen = np.logical_or.accumulate(rises < -1e-9)
    if not (has_fallen & (rises > 1e-9)).any():
        message = (
            "The model has only one mode, or peak: no valley parts the components, so they may "
            "describe the shape of one group rather than several groups."
        )
        yield Finding("one_mode", None, message)
