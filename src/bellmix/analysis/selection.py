"""Choosing the structure and the number of components.

All candidates run as one batch. Those within reach of the lead then start again from their
neighbours' solutions, and only the leaders get the full search and exact convergence.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bellmix.analysis.candidates import Candidate, Selection
from bellmix.analysis.holdout import cross_validate
from bellmix.core import criteria
from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.statistics import Moments
from bellmix.core.structures import STRUCTURES
from bellmix.data.profile import Profile
from bellmix.data.rows import Rows
from bellmix.fitting.convergence import MAX_STEPS, converge, leap
from bellmix.fitting.effort import effort_for, search_rows
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.loop import climb
from bellmix.fitting.moves import cheapest_pairs
from bellmix.fitting.optimum import scaled_to, searcher
from bellmix.fitting.search import OPTIMISM, Search, cells_of, ranks_within
from bellmix.fitting.settings import Plan
from bellmix.fitting.soundness import assess, observation_unit, standing
from bellmix.fitting.starts import varied_starts

_SAMPLE_ROWS = 4000
_ROUNDS, _LEADERS = 4, 4
# Cells of covariance in one batch of starts.
_BATCH_CELLS = 4_000_000


def explore(
    em: EM, pool: Rows, plan: Plan, profile: Profile, random: np.random.RandomState
) -> Fits:
    """The best start found for each candidate, evaluated on all rows."""
    full = plan.full and pool.n_columns > 1
    rows = search_rows(em, pool, profile, plan.counts[-1], full, _SAMPLE_ROWS, random)
    search = searcher(em, rows, plan, profile, random)
    structures = np.array([STRUCTURES.index(structure) for structure in plan.structures])
    counts, added, tried = list(plan.counts), plan.counts, structures
    while True:
        for starts, codes in _grid_starts(search, plan, added, tried, full):
            search.offer(starts, codes, cycles=2)
        _trade(search, plan, counts, structures, em.rows.total_weight)
        fits, losses = _table(search, plan, counts, em.rows.total_weight)
        if fits.layout.counts[losses.argmin()] < counts[-1] or counts[-1] >= plan.count_limit:
            break
        added = list(range(counts[-1] + 1, min(math.ceil(1.4 * counts[-1]), plan.count_limit) + 1))
        counts += added
        by_loss = fits.parameters.structures[losses.argsort()]
        tried = np.array(list(dict.fromkeys(by_loss.tolist()))[:3])
    leaders = cells_of(fits)[losses.argsort()[:_LEADERS]].tolist()
    effort = effort_for(em.rows.n_weighted, rows, int(fits.layout.counts[losses.argmin()]), full)
    if effort.breadth > 1:
        search.improve(leaders, effort.breadth, effort.steps, 2)
        _trade(search, plan, counts, structures, em.rows.total_weight)
    fits = _table(search, plan, counts, em.rows.total_weight)[0]
    quick = replace(search.em, rows=em.rows)
    return fits if rows is em.rows else quick.advance(fits, scaled_to(fits.moments, em.rows, rows))


def _grid_starts(
    search: Search, plan: Plan, counts: list[int], structures: Ints, full: bool
) -> list[tuple[Moments, Ints]]:
    rows = search.em.rows
    repeats = plan.n_init or (3 if len(structures) > 2 else 9)
    starts = varied_starts(rows, search.profile, counts, repeats, full, search.random)
    at_once = max(1, _BATCH_CELLS // starts.covariances.size)
    return [
        (Moments.join([starts] * len(group)), group.repeat(len(starts)))
        for group in np.split(structures, range(at_once, len(structures), at_once))
    ]


def _table(
    search: Search, plan: Plan, counts: list[int], total_weight: float
) -> tuple[Fits, Floats]:
    """The best fit in each cell, and its loss in nats on the rows searched."""
    cells = [cell for cell in search.best if cell // len(STRUCTURES) in counts]
    fits = Fits.join([search.best[cell] for cell in cells])
    standings = np.array([search.standings[cell] for cell in cells])
    # On a sample, a parameter has to pay for its noise there, and only its share of the price.
    share = min(search.em.rows.total_weight / total_weight, 1)
    price = (
        _price(plan, total_weight) * share + 1.5 * (1 - share)
        if share < 0.99
        else _price(plan, total_weight)
    )
    return fits, _losses(search.em, plan, fits, standings, price)


def _price(plan: Plan, total_weight: float) -> float:
    """What the criterion charges for a parameter, in nats. Cross-validation is close to AIC."""
    return math.log(max(total_weight, 1)) / 2 if plan.criterion in ("bic", "icl") else 1.0


def _losses(em: EM, plan: Plan, fits: Fits, standings: Floats, price: float) -> Floats:
    losses = price * em.count_parameters(fits) - standings
    return losses + fits.ambiguities if plan.criterion == "icl" else losses


def _trade(
    search: Search, plan: Plan, counts: list[int], structures: Ints, total_weight: float
) -> None:
    """Start the candidates near the lead from their neighbours, until that stops helping them."""
    traded: dict[int, float] = {}
    for _ in range(_ROUNDS):
        fits, losses = _table(search, plan, counts, total_weight)
        cells, sizes = cells_of(fits), fits.layout.counts
        # The leaders, with the best of each number of components near theirs.
        ranks, by_count = losses.argsort().argsort(), ranks_within(sizes, -losses)
        near = (ranks < 10) | ((by_count < 2) & (np.abs(sizes - sizes[losses.argmin()]) <= 2))
        fresh = np.array(
            [search.standings[c] > traded.get(c, -np.inf) + 0.5 for c in cells.tolist()]
        )
        places = np.flatnonzero(near & fresh)
        if len(places) == 0:
            return
        places = places[losses[places].argsort()]
        traded |= {cell: search.standings[cell] for cell in cells[places].tolist()}
        parents, own = fits.take(places), sizes[places]
        lenders = np.flatnonzero(by_count[places] < 2)
        starts = [
            (
                parents.moments.take(lenders.repeat(len(structures))),
                np.tile(structures, len(lenders)),
            )
        ]
        up, down = np.isin(own + 1, counts), np.isin(own - 1, counts)
        if up.any() or down.any():
            starts.append(search.neighbours(parents, up, down, 4))
        moments, codes = (
            Moments.join([m for m, _ in starts]),
            np.concatenate([c for _, c in starts]),
        )
        if len(codes):
            search.offer(moments, codes, cycles=4)


def choose(
    em: EM,
    pool: Rows,
    plan: Plan,
    profile: Profile,
    fits: Fits,
    random: np.random.RandomState,
    finish: Callable[[Fits], Fits],
) -> tuple[Fits, Selection]:
    """Run the candidates that could still win to their end, and rank them all.

    `finish` has the last word on the winner.
    """
    price, unit = _price(plan, em.rows.total_weight), observation_unit(em)
    quick, lead = replace(em, rule=replace(em.rule, exact=False)), np.inf

    def losses_of(state: Fits) -> Floats:
        return _losses(em, plan, state, standing(em, state, profile), price)

    def hopeless(state: Fits, _: Ints) -> Flags:
        nonlocal lead
        losses = losses_of(state)
        lead = min(lead, losses.min())
        return (losses - OPTIMISM * state.remaining > lead + 3 * unit) | (
            state.remaining < 0.003 * unit
        )

    limit = MAX_STEPS if plan.max_iter is None else plan.max_iter
    fits = fits.but(remaining=np.full(len(fits), np.inf))
    fits = climb(fits, lambda state: leap(quick, state, 1e-5 * unit), hopeless, min(limit // 3, 40))
    losses = losses_of(fits)
    fits = fits.updated(
        close := np.flatnonzero(losses <= losses.min() + 3 * unit),
        converge(em, fits.take(close), limit),
    )
    losses, reasons = losses_of(fits), _reasons(em, fits, profile)
    deviances = np.full(len(fits), np.nan)
    if plan.criterion == "cv":
        deviances = cross_validate(quick, pool, fits, random)
        losses = np.nan_to_num(
            deviances / 2 + fits.objectives - standing(em, fits, profile), nan=np.inf
        )
    barred = np.array([reason in (_SINGULAR, _DUPLICATE) for reason in reasons])
    # Ties, such as one Gaussian under several names, go to the earlier structure.
    order = np.lexsort(
        (fits.parameters.structures, np.round((losses - losses.min()) / unit, 4), barred)
    )
    winner, reasons[order[0]] = finish(fits.take(order[:1])), None
    fits = fits.updated(order[:1], winner)
    rows = _candidates(em, plan, fits, deviances, reasons)
    table = Selection(
        [], plan.criterion, winner.layout.largest == fits.layout.largest > fits.layout.counts.min()
    )
    table += [
        rows[order[0]],
        *sorted((rows[i] for i in order[1:]), key=lambda c: (bool(c.set_aside), table.value(c))),
    ]
    return winner, table


_SINGULAR, _DUPLICATE = "singular covariance", "duplicate components"


def _reasons(em: EM, fits: Fits, profile: Profile) -> list[str | None]:
    layout, soundness = fits.layout, assess(em, fits, profile)
    own = Moments(layout, fits.moments.sizes, fits.parameters.means, fits.parameters.covariances)
    left, right = cheapest_pairs(own, profile)
    spreads = np.sqrt(own.covariances.diagonal(0, 1, 2) if own.full else own.covariances[:, 0])
    same = (
        np.abs(own.means[left] - own.means[right]) + np.abs(spreads[left] - spreads[right])
        < 0.05 * spreads[left]
    )
    flags = {
        _SINGULAR: fits.objectives == -np.inf,
        _DUPLICATE: np.isin(np.arange(len(fits)), layout.owner[left[same.all(axis=1)]]),
        "a component collapsed": layout.max(soundness.collapsed),
        "a component has too few rows": layout.max(soundness.small),
    }
    return [next((why for why, flag in flags.items() if flag[m]), None) for m in range(len(fits))]


def _candidates(
    em: EM, plan: Plan, fits: Fits, deviances: Floats, reasons: list[str | None]
) -> list[Candidate]:
    values, counts, total = fits.objectives, em.count_parameters(fits), em.rows.total_weight
    columns = (
        [plan.structures[STRUCTURES[index]] for index in fits.parameters.structures],
        fits.layout.counts.tolist(),
        values.tolist(),
        counts.tolist(),
        criteria.bic(values, counts, total).tolist(),
        criteria.icl(values, counts, total, fits.ambiguities).tolist(),
        criteria.aic(values, counts).tolist(),
        [None if math.isnan(deviance) else deviance for deviance in deviances.tolist()],
        fits.layout.min(fits.moments.sizes).tolist(),
        reasons,
        (fits.remaining < 0.003 * observation_unit(em)).tolist(),
    )
    return [Candidate(*row) for row in zip(*columns, strict=True)]
