"""Finding the best start for one structure and one number of components."""

from typing import NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.core.batch import Layout
from bellmix.em.step import Fits
from bellmix.families.statistics import Moments
from bellmix.families.structures import structure_named
from bellmix.search.attempts import attempt, until_confirmed
from bellmix.search.effort import effort_for, on_search_rows, step_work
from bellmix.search.improvement import improve
from bellmix.search.leaderboard import Leaderboard, Starts, entries_of, entry_of
from bellmix.search.problem import Problem
from bellmix.search.soundness import penalised_objectives
from bellmix.search.starts import start_where_dense, varied_starts
from bellmix.search.support import is_too_wide


class Optimum(NamedTuple):
    # On all rows, and not yet converged.
    fit: Fits
    # Whether only one run of a full search reached it.
    found_once: bool = False


def find_optimum(problem: Problem, k: int, structure: int, n_starts: int | None = None) -> Optimum:
    """Race varied starts, improve the winner by moves, and carry it to all rows."""
    em, plan, profile = problem.em, problem.plan, problem.profile
    if k == 1:
        size = np.array([em.rows.total_weight])
        start = Moments(Layout([1]), size, profile.centres[None], profile.covariance)
        return Optimum(em.begin(em.model.family.from_gaussian(start), np.array([structure])))
    small = on_search_rows(problem, k, tuning.SEARCH_ROWS)
    rows, entry = small.em.rows.sample(), entry_of(k, structure)
    effort = effort_for(em.rows.n_weighted, rows, k, plan)
    starts = _first_starts(small, k, n_starts or effort.starts)
    board, agreed, overlapping, noisy = attempt(small, effort, Starts.under(structure, starts))
    found_once = False
    if not (agreed or em.model.is_variational) and effort.breadth > 1:
        board, found_once = until_confirmed(small, effort, board, k, structure)
    best = board.best([entry])
    if not small.em.sampled or em.sampled or (agreed and not overlapping):
        return Optimum(em.resume(best, rows), found_once)
    n_larger = tuning.SECOND_SAMPLE * rows.n_rows
    if n_larger > em.rows.n_weighted / 2 and k * step_work(em.rows, plan) > tuning.SECOND_RACE_WORK:
        # A second race would be on about all rows, and cost several times the final run.
        return Optimum(em.resume(best, rows), found_once and not noisy)
    larger = on_search_rows(problem, k, n_larger)
    finalists = _race_again(larger, best, rows.total_weight, noisy)
    return Optimum(_best_on_all_rows(problem, finalists, larger), found_once and not noisy)


def _first_starts(problem: Problem, k: int, count: int) -> Moments:
    rows, starts = problem.em.rows, varied_starts(problem, [k], count)
    if problem.em.model.is_variational:
        return starts.join([starts, _with_spares(problem, k)])
    if k > tuning.UNPOLISHED_COUNT and not is_too_wide(rows, k):
        starts = starts.join([starts, start_where_dense(problem, k)])
    sticky = rows.n_rows < tuning.STICKY_ROWS_A_COLUMN * k * rows.n_columns
    return _through_simpler(problem, starts) if sticky and problem.plan.form.is_dense else starts


def _race_again(problem: Problem, favourite: Fits, sample_weight: float, noisy: bool) -> Fits:
    """A small sample's favourite and fresh starts, after a race on a larger one."""
    em, board = problem.em, Leaderboard(problem)
    k, entry = favourite.layout.largest, int(entries_of(favourite)[0])
    rivals = varied_starts(problem, [k], 1 if noisy else 2)
    rivals = rivals.take([0] if noisy else [0, len(rivals) - 1])
    wide = em.rows.n_columns > tuning.WIDE_COLUMNS
    if wide and problem.plan.form.is_dense and not em.model.is_variational:
        rivals = _through_simpler(problem, rivals)
    starts = rivals.join([favourite.moments.scaled(em.rows.total_weight / sample_weight), rivals])
    cycles = tuning.SHORT_RACE if wide else tuning.MEDIUM_RACE
    runs, scores = board.race(Starts.under(favourite.parameters.structures[0], starts), 2, cycles)
    if not noisy:
        return board.best([entry])
    # With this many parameters, noise can outbid a rare group, so all rows have the last word.
    improve(board, [entry], breadth=2, budget=1, patience=1)
    improved = board.scores[entry] > scores.max() + 1
    return Fits.join([runs, board.best([entry])]) if improved else runs


def _best_on_all_rows(problem: Problem, finalists: Fits, sample: Problem) -> Fits:
    em, profile, rows = problem.em, problem.profile, sample.em.rows
    finals = em.resume(finalists, rows)
    scores = penalised_objectives(em, finals, profile)
    # Until a step on all rows, each still carries the sample's noise, and not all equally.
    each = em.count_parameters(finals) / finals.layout.largest
    noise = each * em.rows.total_weight / rows.n_rows
    if len(close := np.flatnonzero(scores > scores.max() - noise)) > 1:
        finals = em.step(finals.take(close))
        scores = penalised_objectives(em, finals, profile)
    return finals.take([int(scores.argmax())])


def _through_simpler(problem: Problem, starts: Moments) -> Moments:
    """The starts, half of them after a short run with fewer parameters.

    With few rows for each parameter a full covariance fits any partition, and EM cannot leave it.
    """
    places = np.arange(0, len(starts), 2)
    simpler = np.resize([structure_named(code).number for code in ("EEE", "VVI")], len(places))
    eased = Starts(starts.take(places), simpler)
    runs = Leaderboard(problem).race(eased, keep=len(places), cycles=tuning.SHORT_RACE)[0]
    return starts.updated(places, runs.moments)


def _with_spares(problem: Problem, k: int) -> Moments:
    """Starts that use only some of the k components, which a prior would take long to empty."""
    spaced = np.geomspace(1, max(k - 1, 1), tuning.SPARE_COUNTS).round().astype(int)
    used = varied_starts(problem, sorted(set(spaced.tolist())), 2)
    layout = Layout(np.full(len(used), k))
    last = used.layout.counts[layout.owner] - 1
    sources = used.layout.offsets[layout.owner] + np.minimum(layout.within(), last)
    return used.take_components(sources, layout).scaled(layout.within() <= last)
