"""Finding the best start for one structure and one number of components."""

from dataclasses import replace

import numpy as np

from bellmix.core.batch import Layout
from bellmix.core.statistics import Moments
from bellmix.core.structures import structure_number
from bellmix.data.profile import Profile
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.fitting.effort import effort_for, search_rows
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.search import Search, cell_of, cells_of
from bellmix.fitting.settings import Plan
from bellmix.fitting.soundness import standing
from bellmix.fitting.starts import varied_starts

_SAMPLE_ROWS, _CYCLES = 3200, 12


def searcher(
    em: EM, rows: Source, plan: Plan, profile: Profile, random: np.random.RandomState
) -> Search:
    cycles = _CYCLES if plan.max_iter is None else max(1, min(_CYCLES, plan.max_iter // 3))
    return Search(
        replace(em.quick, rows=rows), profile, random, cycles, rows.n_weighted == em.rows.n_weighted
    )


def find_optimum(
    em: EM, plan: Plan, profile: Profile, structure: int, random: np.random.RandomState
) -> tuple[Fits, bool]:
    """The best fit that the search finds, on all rows, and whether it was reached only once."""
    k, full = plan.counts[0], plan.full and em.rows.n_columns > 1
    if k == 1:
        size = np.array([em.rows.total_weight])
        start = Moments(Layout([1]), size, profile.centres[None], profile.covariance[None])
        return em.begin(em.prepare(start), np.array([structure])), False
    rows = search_rows(em, profile, k, full, _SAMPLE_ROWS, random)
    effort = effort_for(em.rows.n_weighted, rows, k, full)
    search, cell = searcher(em, rows, plan, profile, random), cell_of(k, structure)
    starts = varied_starts(rows, profile, [k], plan.n_init or effort.starts, full, random)
    if em.has_prior:
        starts = Moments.join([starts, _with_spares(rows, profile, k, full, random)])
    elif full and rows.n_rows < 10 * k * rows.n_columns:
        starts = _through_simpler(search, starts)
    search.offer(starts, np.full(len(starts), structure), keep=2)

    # Starts that agree are a sign of an easy landscape. Where many components overlap, though,
    # a round can try only a few of the moves that might pay.
    agreed = 3 * search.sightings(cell) >= len(starts)
    overlapping = search.best([cell]).ambiguities[0] > 0.02 * rows.total_weight
    patience = (1 if agreed else 3) + (k // 2 if overlapping and k > 3 else 0)
    patience = patience if search.whole else (patience + 1) // 2
    # With many parameters a sample has optima of its own, which say little of all the rows.
    thin = not search.whole and em.count_parameters(search.best([cell]))[0] > 25 * k
    if effort.breadth > 1:
        budget = effort.steps // 5 if thin and overlapping else effort.steps
        search.improve([cell], effort.breadth, budget, 1 if thin else patience)
    best, seen_once = search.best([cell]), search.sightings(cell) < 2 and effort.breadth > 1
    if search.whole or (agreed and not overlapping):
        return em.resume(best, rows), seen_once and not thin
    more = search_rows(em, profile, k, full, 10 * rows.n_rows, random)
    finalists = _challenged(searcher(em, more, plan, profile, random), best, rows, thin)
    finals = em.resume(finalists, more)
    # Until a step on all rows, each still carries the sample's noise, and not all equally.
    standings = standing(em, finals, profile)
    noise = em.count_parameters(finals) / k * em.rows.total_weight / more.n_rows
    if len(close := np.flatnonzero(standings > standings.max() - noise)) > 1:
        finals = em.advance(finals.take(close))
        standings = standing(em, finals, profile)
    return finals.take([int(standings.argmax())]), seen_once and not thin


def _challenged(search: Search, favourite: Fits, sample: Rows, thin: bool) -> Fits:
    """A small sample's favourite and fresh starts, after a race on a larger one."""
    rows, k, cell = search.em.rows.pool(), favourite.layout.largest, int(cells_of(favourite)[0])
    full, structure = favourite.moments.full, favourite.parameters.structures
    rivals = varied_starts(rows, search.profile, [k], 1 if thin else 2, full, search.random)
    rivals = rivals.take([0] if thin else [0, len(rivals) - 1])
    if full and rows.n_columns > 12 and not search.em.has_prior:
        rivals = _through_simpler(search, rivals)
    starts = Moments.join(
        [favourite.moments.scaled(rows.total_weight / sample.total_weight), rivals]
    )
    runs, standings = search.offer(
        starts, structure.repeat(len(starts)), keep=2, cycles=2 if rows.n_columns > 12 else 5
    )
    if not thin:
        return search.best([cell])
    # With this many parameters, noise can outbid a rare group, so all rows have the last word.
    search.improve([cell], 2, 1, 1)
    return (
        Fits.join([runs, search.best([cell])])
        if search.standings[cell] > standings.max() + 1
        else runs
    )


def _through_simpler(search: Search, starts: Moments) -> Moments:
    """The starts, half of them after a short run with fewer parameters.

    With few rows for each parameter a full covariance fits any partition, and EM cannot leave it.
    """
    places = np.arange(0, len(starts), 2)
    structures = np.resize([structure_number("EEE"), structure_number("VVI")], len(places))
    eased = search.fresh().offer(starts.take(places), structures, keep=len(places), cycles=2)[0]
    return starts.updated(places, eased.moments)


def _with_spares(
    rows: Rows, profile: Profile, k: int, full: bool, random: np.random.RandomState
) -> Moments:
    """Starts that use only some of the k components, which a prior would take long to empty."""
    counts = sorted(set(np.geomspace(1, max(k - 1, 1), 12).round().astype(int).tolist()))
    used = varied_starts(rows, profile, counts, 2, full, random)
    layout = Layout(np.full(len(used), k))
    last = used.layout.counts[layout.owner] - 1
    sources = used.layout.offsets[layout.owner] + np.minimum(layout.within(), last)
    sizes = np.where(layout.within() <= last, used.sizes[sources], 0)
    return Moments(layout, sizes, used.means[sources], used.covariances[sources])
