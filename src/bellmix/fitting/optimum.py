"""Finding the best start for one structure and one number of components."""

from dataclasses import replace

import numpy as np

from bellmix.core.arrays import Ints
from bellmix.core.batch import Layout
from bellmix.core.statistics import Moments
from bellmix.core.structures import STRUCTURES
from bellmix.data.profile import Profile
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.fitting.effort import effort_for, search_rows
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.search import Search, cell_of
from bellmix.fitting.settings import Plan
from bellmix.fitting.starts import varied_starts

_SAMPLE_ROWS = 3200


def searcher(
    em: EM, rows: Source, plan: Plan, profile: Profile, random: np.random.RandomState
) -> Search:
    """A search on some rows, with quick M-steps."""
    quick = replace(em, rows=rows, rule=replace(em.rule, exact=False))
    return Search(
        quick, profile, random, 12 if plan.max_iter is None else max(1, min(12, plan.max_iter // 3))
    )


def find_optimum(
    em: EM, pool: Rows, plan: Plan, profile: Profile, structure: int, random: np.random.RandomState
) -> tuple[Fits, bool]:
    """The best fit that the search finds, on all rows, and whether it was reached only once."""
    k, full = plan.counts[0], plan.full and pool.n_columns > 1
    if k == 1:
        start = Moments(
            Layout([1]),
            np.array([em.rows.total_weight]),
            profile.centres[None],
            profile.covariance[None],
        )
        return em.begin(em.prepare(start), np.array([structure])), False
    rows = search_rows(em, pool, profile, k, full, _SAMPLE_ROWS, random)
    effort = effort_for(em.rows.n_weighted, rows, k, full)
    search, cell = searcher(em, rows, plan, profile, random), cell_of(k, structure)
    starts = varied_starts(rows, profile, [k], plan.n_init or effort.starts, full, random)
    if em.has_prior:
        starts = Moments.join([starts, _with_spares(rows, profile, k, full, random)])
    plain = starts.take([0])
    structures = np.full(len(starts), structure)
    if full and rows.n_rows < 10 * k * rows.n_columns and not em.has_prior:
        starts = Moments.join([starts, _through_simpler(search, starts)])
        structures = np.full(len(starts), structure)
    search.offer(starts, structures, keep=2)
    # Starts that agree are a sign of an easy landscape.
    agreed = 3 * search.sightings(cell) >= len(starts)
    # Where many components overlap, a round can try only a few of the moves that might pay.
    overlapping = search.best[cell].ambiguities[0] > 0.02 * rows.total_weight
    patience = (1 if agreed else 4) + (k // 2 if overlapping and k > 3 else 0)
    if effort.breadth > 1:
        search.improve([cell], effort.breadth, effort.steps, patience)
    best, seen_once = search.best[cell], search.sightings(cell) < 2 and effort.breadth > 1
    if rows.n_weighted < em.rows.n_weighted and not agreed:
        # The sample's favourite may owe its lead to the sample, so the plain start runs beside it.
        final = searcher(em, em.rows, plan, profile, random)
        final.offer(
            scaled_to(Moments.join([best.moments, plain]), em.rows, rows), structures[:2], 2, 3
        )
        return em.advance(final.best[cell]), seen_once
    return em.advance(best, scaled_to(best.moments, em.rows, rows)), seen_once


def scaled_to(moments: Moments, rows: Source, sample: Source) -> Moments:
    return moments.but(sizes=moments.sizes * (rows.total_weight / sample.total_weight))


def _through_simpler(search: Search, starts: Moments) -> Moments:
    """The starts after a short run with fewer parameters.

    With few rows for each parameter a full covariance fits any partition, and EM cannot leave it.
    """
    codes = [structure.code for structure in STRUCTURES]
    structures: Ints = np.resize([codes.index("VVI"), codes.index("EEE")], len(starts))
    detour = replace(search, best={}, standings={}, endings=[])
    return detour.offer(starts, structures, keep=len(starts), cycles=2)[0].moments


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
